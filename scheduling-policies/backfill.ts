import {
  type Decision,
  definePolicy,
  type PolicyJob,
  remainingSeconds,
  startUntilBlocked,
  vcpusToStart,
  want,
  z,
} from '../src/plugin/policy/index.ts';

/**
 * EASY backfilling, with static allocation. The first job that has to wait gets a reservation, at the time when the
 * estimates say that there will be room. A later job starts now only if it cannot delay that.
 */
export default definePolicy({
  name: 'backfill',
  options: {
    /** How many jobs behind the first are considered. */
    lookahead: z.int().min(0).default(1000),
  },
  decide(context) {
    const { starting, head, behind, reasons, otherReason } = startUntilBlocked(context);
    const decisionOf = (run: PolicyJob[], ended: PolicyJob[] = []): Decision => ({
      jobs: { ...want('running', run), ...want('terminated', ended) },
      reserve: 'vcpus',
    });
    const fits = (run: PolicyJob[], ended?: PolicyJob[]): boolean => context.fits(decisionOf(run, ended));

    if (head && behind.length > 0) {
      const active = [...context.jobs.filter((job) => job.state === 'running' && !job.frozen), ...starting];
      const endedIn = (seconds: number): PolicyJob[] => active.filter((job) => remainingSeconds(job) <= seconds);
      const ends = active.map(remainingSeconds).sort((a, b) => a - b);
      const reservedIn = ends.find((seconds) => fits([...starting, head], endedIn(seconds))) ?? Infinity;
      if (reservedIn < Infinity) reasons[head.name] = `it has a reservation in about ${Math.ceil(reservedIn)} s`;

      // Counting cores answers for most of a long queue.
      const spareCores = (): number[] =>
        [decisionOf(starting), decisionOf([...starting, head], endedIn(reservedIn))].map(
          (each) => context.spare(each).cpu,
        );
      let [spareNow, spareThen] = spareCores();
      for (const job of behind.slice(0, context.options.lookahead)) {
        if (spareNow < 1 || context.hasAskedEnough()) break;
        const vcpus = vcpusToStart(job);
        if (vcpus > spareNow) continue;
        // Without estimates there is no telling what ends in time, so the job must leave the reserved room alone.
        const endsInTime = reservedIn < Infinity && remainingSeconds(job) <= reservedIn;
        const leavesRoom = endsInTime || (vcpus <= spareThen && fits([...starting, job, head], endedIn(reservedIn)));
        if (!leavesRoom) reasons[job.name] = `starting it could delay ${head.name}`;
        else if (fits([...starting, job])) {
          starting.push(job);
          if (endsInTime) active.push(job);
          [spareNow, spareThen] = spareCores();
        }
      }
    }
    return { jobs: want('running', starting), reserve: 'vcpus', reasons, otherReason };
  },
});
