import { getOrCreate } from '../../core/collections.ts';
import type { State } from '../state/state.ts';

/** The jobs that run or sleep, by id. Most of a long queue does neither, and costs nothing here. */
export type StartedJobs = ReadonlyMap<number, 'running' | 'sleeping'>;

/** From the VMs' places, which change with each action, so it is right in the middle of a long plan too. */
export function startedJobsOf(state: State): () => StartedJobs {
  return state.derive(
    'vms',
    (vms) => {
      const placed = new Map<string, { running: number; sleeping: number }>();
      for (const { job, place } of vms.values())
        if (place) getOrCreate(placed, job, () => ({ running: 0, sleeping: 0 }))[place.state]++;
      const started = new Map<number, 'running' | 'sleeping'>();
      for (const [name, { running, sleeping }] of placed) {
        const job = state.table('jobs').get(name);
        if (!job) continue;
        if (sleeping > 0) started.set(job.id, 'sleeping');
        else if (running === job.members.length || state.table('runs').get(name)?.state === 'running')
          started.set(job.id, 'running');
      }
      return started;
    },
    'runs',
    'jobs',
  );
}
