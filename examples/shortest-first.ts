import { definePolicy, type PolicyJob, remainingSeconds, runInOrder, z } from 'vmshift/policy';

/** Runs the jobs with the least time left, and suspends the others. */
export default definePolicy({
  name: 'shortest-first',
  options: {
    /** A running job keeps its place unless another would end this much sooner. */
    marginSeconds: z.number().min(0).default(600),
  },
  decide(context) {
    const { jobs, options } = context;
    const rank = (job: PolicyJob): number =>
      Math.min(remainingSeconds(job), 1e9) - (job.state === 'running' ? options.marginSeconds : 0);
    const order = jobs.toSorted((a, b) => rank(a) - rank(b));
    return runInOrder(context, order);
  },
});
