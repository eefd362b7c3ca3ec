import { definePolicy, type PolicyJob, runInOrder, z } from '../src/plugin/policy/index.ts';

/**
 * Preemptive priorities. A job's rank is its priority, raised by the time that it has waited and lowered by its
 * owner's share of recent use. The best-ranked jobs that fit run, and the others are suspended.
 */
export default definePolicy({
  name: 'priority',
  options: {
    /** Points gained for each hour spent not running. */
    ageingPerHour: z.number().min(0).default(1),
    /** Points lost by an owner who accounts for all recent use. */
    fairShare: z.number().min(0).default(2),
    /** Use counts for half after this long. */
    halfLifeSeconds: z.number().positive().default(86_400),
    /** Points by which a job must outrank a running one to preempt it. */
    margin: z.number().min(0).default(0.9),
  },
  initialState: () => ({ coreSeconds: new Map<string | undefined, number>(), atSeconds: 0 }),
  decide(context) {
    const { jobs, nowSeconds, options, state } = context;
    const { coreSeconds } = state;
    for (const [owner, used] of coreSeconds) {
      const left = used * 0.5 ** (Math.max(0, nowSeconds - state.atSeconds) / options.halfLifeSeconds);
      if (left < 1) coreSeconds.delete(owner);
      else coreSeconds.set(owner, left);
    }
    for (const job of jobs.filter(({ state }) => state === 'running')) {
      const seconds = Math.max(0, nowSeconds - Math.max(state.atSeconds, job.sinceSeconds));
      const cores = job.vms.reduce((sum, vm) => sum + vm.vcpus, 0);
      coreSeconds.set(job.owner, (coreSeconds.get(job.owner) ?? 0) + cores * seconds);
    }
    state.atSeconds = nowSeconds;

    // An hour of the whole cluster is the least that shares are taken of, or the first minute of use would be all of it.
    const anHour = 3600 * context.cluster.hosts.reduce((sum, host) => sum + host.cpu, 0);
    const total = Math.max(
      1,
      anHour,
      [...coreSeconds.values()].reduce((sum, used) => sum + used, 0),
    );
    const rank = (job: PolicyJob): number =>
      job.priority +
      (options.ageingPerHour * (nowSeconds - job.submittedAtSeconds - job.ranSeconds)) / 3600 -
      (options.fairShare * (coreSeconds.get(job.owner) ?? 0)) / total +
      (job.state === 'running' ? options.margin : 0);
    const ranked = jobs.map((job) => ({ job, rank: rank(job) })).sort((a, b) => b.rank - a.rank);
    return runInOrder(
      context,
      ranked.map(({ job }) => job),
      { reserve: 'vcpus' },
    );
  },
});
