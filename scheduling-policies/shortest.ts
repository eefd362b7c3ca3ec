import { definePolicy, type PolicyJob, vcpusToStart, want, z } from '../src/plugin/policy/index.ts';

/** Suspensions are weighed for only so many waiting jobs in a round. */
const MOST_PREEMPTORS = 20;

/**
 * Short jobs first, with a core for each vCPU. A running job is suspended only for one that is far more urgent, and a job
 * grows more urgent as it waits, so that none starves.
 */
export default definePolicy({
  name: 'shortest',
  options: {
    /** How many times as urgent a job must be as those that are suspended for it. */
    margin: z.number().min(1).default(10),
    /** What a suspend and a resume take together. No job counts as shorter, and none is suspended sooner after it began to run. */
    switchSeconds: z.number().positive().default(60),
    /** A job that has yet to run is tried as if it were no longer than this, since many end long before their estimate. */
    trialSeconds: z.number().positive().default(300),
    /** After waiting this long, a job counts as four times as urgent. */
    patienceSeconds: z.number().positive().default(3600),
  },
  decide(context) {
    const { jobs, nowSeconds, options } = context;
    const { margin, switchSeconds, trialSeconds, patienceSeconds } = options;
    const secondsLeft = ({ estimateSeconds = Infinity, ranSeconds }: PolicyJob): number =>
      Math.max(switchSeconds, Math.min(estimateSeconds - ranSeconds, trialSeconds + ranSeconds));
    // Each second of waiting costs a job in inverse proportion to its length, and running it takes its cores for the time left.
    const urgencyOf = (job: PolicyJob): number => {
      const waited = Math.max(0, nowSeconds - job.submittedAtSeconds - job.ranSeconds);
      const left = secondsLeft(job);
      const vcpus = job.vms.reduce((sum, vm) => sum + vm.vcpus, 0);
      return (1 + waited / patienceSeconds) ** 2 / ((job.ranSeconds + left) * left * Math.sqrt(vcpus));
    };
    const ranked = jobs
      .filter(({ frozen }) => !frozen)
      .map((job) => ({ job, urgency: urgencyOf(job) }))
      .sort((a, b) => b.job.priority - a.job.priority || b.urgency - a.urgency);
    const isSettled = (job: PolicyJob): boolean =>
      nowSeconds - job.sinceSeconds >= switchSeconds && secondsLeft(job) > switchSeconds;
    let yielding = ranked.filter(({ job }) => job.state === 'running' && isSettled(job)).reverse();

    let chosen = want('running', []);
    const decisionOf = (
      job: PolicyJob | undefined,
      victims: readonly PolicyJob[] = [],
    ): Parameters<typeof context.fits>[0] => ({
      jobs: { ...chosen, ...want('sleeping', victims), ...want('running', job ? [job] : []) },
      reserve: 'vcpus',
    });
    const fits = (job: PolicyJob, victims?: readonly PolicyJob[]): boolean => context.fits(decisionOf(job, victims));
    let spare = context.spare(decisionOf(undefined)).cpu;
    let preemptors = 0;
    for (const { job, urgency } of ranked) {
      if (context.hasAskedEnough()) break;
      if (job.state === 'running') continue;
      let victims: PolicyJob[] = [];
      if (vcpusToStart(job) > spare || !fits(job)) {
        if (preemptors++ >= MOST_PREEMPTORS) continue;
        const lesser = yielding.filter(
          (other) => other.job.priority <= job.priority && other.urgency * margin < urgency,
        );
        victims = lesser.map((other) => other.job);
        if (victims.length === 0 || !fits(job, victims)) continue;
        // The most urgent of them are spared first.
        for (const spared of victims.toReversed()) {
          const fewer = victims.filter((other) => other !== spared);
          if (fits(job, fewer)) victims = fewer;
        }
      }
      chosen = decisionOf(job, victims).jobs!;
      yielding = yielding.filter((other) => !victims.includes(other.job));
      spare = context.spare(decisionOf(undefined)).cpu;
    }
    // Running jobs lose urgency as they outlast their trial, with no event to say so.
    const youngest = jobs.reduce(
      (least, job) => (job.state === 'running' ? Math.min(least, job.ranSeconds) : least),
      Infinity,
    );
    const isAnyWaiting = ranked.some(({ job }) => job.state !== 'running' && chosen[job.name] !== 'running');
    const wakeInSeconds = isAnyWaiting ? Math.min(patienceSeconds, Math.max(switchSeconds, youngest / 2)) : undefined;
    return { jobs: chosen, reserve: 'vcpus', otherReason: 'more urgent jobs have the room', wakeInSeconds };
  },
});
