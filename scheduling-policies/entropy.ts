import { definePolicy, type PolicyJob, runInOrder, z } from '../src/plugin/policy/index.ts';

/**
 * Entropy's dynamic consolidation. It goes through the queue by priority, and runs each job that fits by its present
 * CPU demand, not its reservation. A running job that no longer fits is suspended, and later jobs may overtake.
 */
export default definePolicy({
  name: 'entropy',
  options: {
    /** Among equal priorities, `queue` is oldest first. `smallest` shortens the mean completion time. */
    order: z.enum(['queue', 'smallest']).default('queue'),
    /** With `smallest`, a job that is this old goes by its age again, so that small jobs cannot starve it. */
    patienceSeconds: z.number().min(0).default(3600),
  },
  decide(context) {
    const { jobs, nowSeconds, options } = context;
    // Memory is the one resource that idle VMs do not give back, so a job's size is its memory times its time left.
    const size = (job: PolicyJob): number => {
      if (options.order === 'queue' || nowSeconds - job.submittedAtSeconds >= options.patienceSeconds) return 0;
      const secondsLeft = Math.max(1, (job.estimateSeconds ?? options.patienceSeconds) - job.ranSeconds);
      return secondsLeft * job.vms.reduce((sum, vm) => sum + vm.memoryMiB, 0);
    };
    return runInOrder(
      context,
      jobs.toSorted((a, b) => b.priority - a.priority || size(a) - size(b)),
    );
  },
});
