import { because, definePolicy, runInOrder, z } from '../src/plugin/policy/index.ts';

/** Gang scheduling: jobs take turns in time slices, all the VMs of a job together. The longest wait goes first. */
export default definePolicy({
  name: 'gang',
  options: {
    /** Keep it well above the time that a suspend and a resume take. */
    sliceSeconds: z.number().positive().default(900),
  },
  initialState: (): { sliceEndsAt?: number } => ({}),
  decide(context) {
    const { jobs, nowSeconds, options, state } = context;
    const running = jobs.filter((job) => job.state === 'running').sort((a, b) => b.sinceSeconds - a.sinceSeconds);
    const queue = jobs.filter((job) => job.state !== 'running').sort((a, b) => a.sinceSeconds - b.sinceSeconds);

    // A slice is timed from the end of its switch, so that even a slow switch leaves time to compute.
    const switchEndsAt = jobs.reduce((latest, job) => Math.max(latest, job.sinceSeconds), nowSeconds);
    const sliceEndsAt = state.sliceEndsAt ?? switchEndsAt + options.sliceSeconds;
    const turnOver = nowSeconds >= sliceEndsAt;
    const isTimed = !turnOver && queue.length > 0 && (state.sliceEndsAt !== undefined || switchEndsAt === nowSeconds);
    state.sliceEndsAt = isTimed ? sliceEndsAt : undefined;

    return {
      ...runInOrder(context, turnOver ? [...queue, ...running] : [...running, ...queue], { reserve: 'vcpus' }),
      reasons: because('it waits for its time slice', jobs),
      wakeInSeconds: queue.length === 0 ? undefined : Math.max(0, (state.sliceEndsAt ?? switchEndsAt) - nowSeconds),
    };
  },
});
