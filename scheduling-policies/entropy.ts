import { type Decision, definePolicy, hostLoads, type PolicyJob, runInOrder, z } from '../src/plugin/policy/index.ts';

/** What it is worth, in seconds of a plan's cost, not to send a VM back to the host that it last left. */
const RETURN_WEIGHT = 120;

export interface Trail {
  readonly host: string;
  readonly left?: string;
}

/** Follows each running VM from host to host. */
function againstReturns(jobs: readonly PolicyJob[], trails: Map<string, Trail>): NonNullable<Decision['preferences']> {
  const before = new Map(trails);
  trails.clear();
  for (const { name, state, host } of jobs.flatMap((job) => (job.state === 'running' ? job.vms : []))) {
    const trail = before.get(name);
    if (state === 'running') trails.set(name, trail?.host === host ? trail! : { host: host!, left: trail?.host });
  }
  return [...trails].flatMap(([vm, { left }]) =>
    left === undefined ? [] : { vms: [vm], hosts: [left], avoid: true, weight: RETURN_WEIGHT },
  );
}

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
  initialState: () => new Map<string, Trail>(),
  decide(context) {
    const { jobs, nowSeconds, options } = context;
    // Memory is the one resource that idle VMs do not give back, so a job's size is its memory times its time left.
    const size = (job: PolicyJob): number => {
      if (options.order === 'queue' || nowSeconds - job.submittedAtSeconds >= options.patienceSeconds) return 0;
      const secondsLeft = Math.max(1, (job.estimateSeconds ?? options.patienceSeconds) - job.ranSeconds);
      return secondsLeft * job.vms.reduce((sum, vm) => sum + vm.memoryMiB, 0);
    };
    const order = jobs.toSorted((a, b) => b.priority - a.priority || size(a) - size(b));
    const decision = runInOrder(context, order);
    const preferences = againstReturns(jobs, context.state);
    // Preferences alone would have the planner called in every round.
    const mayMove =
      jobs.some(({ name, state }) => (decision.jobs?.[name] ?? state) !== state) ||
      hostLoads(context.cluster).some(({ host, cpu }) => cpu > host.cpu);
    return mayMove && preferences.length > 0 ? { ...decision, preferences } : decision;
  },
});
