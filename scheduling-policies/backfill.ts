import {
  definePolicy,
  type PolicyJob,
  remainingSeconds,
  startUntilBlocked,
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
    const { starting, head, behind, reasons } = startUntilBlocked(context);
    const fits = (run: PolicyJob[], ended: PolicyJob[] = []): boolean =>
      context.fits({ jobs: { ...want('running', run), ...want('terminated', ended) }, reserve: 'vcpus' });

    if (head && behind.length > 0) {
      const active = [...context.jobs.filter((job) => job.state === 'running' && !job.frozen), ...starting];
      const endedIn = (seconds: number): PolicyJob[] => active.filter((job) => remainingSeconds(job) <= seconds);
      const ends = active.map(remainingSeconds).sort((a, b) => a - b);
      const reservedIn = ends.find((seconds) => fits([...starting, head], endedIn(seconds))) ?? Infinity;
      if (reservedIn < Infinity) reasons[head.name] = `it has a reservation in about ${Math.ceil(reservedIn)} s`;

      for (const job of behind.slice(0, context.options.lookahead)) {
        if (context.hasAskedEnough()) break;
        if (!fits([...starting, job])) continue;
        // Without estimates there is no telling what ends in time, so the job must leave the reserved room alone.
        const endsInTime = reservedIn < Infinity && remainingSeconds(job) <= reservedIn;
        if (endsInTime || fits([...starting, job, head], endedIn(reservedIn))) {
          starting.push(job);
          if (endsInTime) active.push(job);
        } else reasons[job.name] = `starting it could delay ${head.name}`;
      }
    }
    return { jobs: want('running', starting), reserve: 'vcpus', reasons };
  },
});
