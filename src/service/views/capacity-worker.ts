import { parentPort } from 'node:worker_threads';
import { balancedHosts, gaugesOf, unevennessOf, usesOf } from '../../core/balance.ts';
import type { Problem } from '../../core/problem.ts';
import { finalHosts } from '../../core/score.ts';
import { capacity } from '../../planner/capacity/capacity.ts';
import { loadRuleModules } from '../../plugin/rule/load.ts';
import { compile } from '../../rules/compile.ts';
import type { CapacityTask } from './capacity.ts';
import type { CapacityView } from './schemas.ts';

function balanceOf(problem: Problem): Pick<CapacityView, 'unevenness' | 'uses'> {
  const [hosts, counted] = [finalHosts(problem, []), balancedHosts(problem, [])];
  const uses = gaugesOf(problem).map((gauge) => {
    const sorted = usesOf(gauge, hosts)
      .filter((_, host) => counted[host] === 1)
      .sort();
    return { resource: gauge.name, least: sorted.at(0) ?? 0, most: sorted.at(-1) ?? 0 };
  });
  return { unevenness: unevennessOf(problem, hosts, counted), uses };
}

async function survey({ cluster, rules, modules }: CapacityTask): Promise<CapacityView> {
  await loadRuleModules(modules);
  const { size, more, hosts } = capacity(cluster, { rules }, { live: true });
  const unsurvivable = hosts.flatMap(({ name, survivable, reason }) =>
    survivable ? [] : { host: name, reason: reason! },
  );
  return { size, more, unsurvivable, ...balanceOf(compile(cluster, { rules }, 'cost', { live: true })) };
}

// A failure ends the thread, which is how its caller hears of it.
parentPort!.on('message', (task: CapacityTask) => void survey(task).then((view) => parentPort!.postMessage(view)));
