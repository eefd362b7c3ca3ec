import { parentPort, workerData } from 'node:worker_threads';
import { capacity } from '../../planner/capacity/capacity.ts';
import { loadRuleModules } from '../../plugin/rule/load.ts';
import type { CapacityTask } from './capacity.ts';
import type { CapacityView } from './schemas.ts';

const { cluster, rules, modules } = workerData as CapacityTask;
await loadRuleModules(modules);
const { size, more, hosts } = capacity(cluster, { rules }, { live: true });

parentPort!.postMessage({
  size,
  more,
  unsurvivable: hosts.flatMap(({ name, survivable, reason }) => (survivable ? [] : { host: name, reason: reason! })),
} satisfies CapacityView);
