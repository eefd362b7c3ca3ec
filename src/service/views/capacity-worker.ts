import { parentPort } from 'node:worker_threads';
import { capacity } from '../../planner/capacity/capacity.ts';
import { loadRuleModules } from '../../plugin/rule/load.ts';
import type { CapacityTask } from './capacity.ts';
import type { CapacityView } from './schemas.ts';

async function survey({ cluster, rules, modules }: CapacityTask): Promise<CapacityView> {
  await loadRuleModules(modules);
  const { size, more, hosts } = capacity(cluster, { rules }, { live: true });
  const unsurvivable = hosts.flatMap(({ name, survivable, reason }) =>
    survivable ? [] : { host: name, reason: reason! },
  );
  return { size, more, unsurvivable };
}

// A failure ends the thread, which is how its caller hears of it.
parentPort!.on('message', (task: CapacityTask) => void survey(task).then((view) => parentPort!.postMessage(view)));
