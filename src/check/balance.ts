/** The checker's own reading of the `balance` objective, from a replayed plan. */
import type { Replay } from './replay.ts';
import { allows } from './placement.ts';

export function checkMaxMoves(replay: Replay): void {
  const { objective, balance } = replay.problem;
  if (objective !== 'balance' || balance?.maxMoves === undefined) return;
  const { maxMoves } = balance;
  const extra = replay.steps.filter(({ kind }) => kind === 'migrate').at(maxMoves);
  if (extra) replay.blame(extra, `maxMoves(${maxMoves})`, `is one migration more than the ${maxMoves} allowed`);
}

function deviation(values: readonly number[]): number {
  let [mean, squares] = [0, 0];
  values.forEach((value, index) => {
    const step = value - mean;
    mean += step / (index + 1);
    squares += step * (value - mean);
  });
  return values.length > 0 ? Math.sqrt(squares / values.length) : 0;
}

/** How unevenly the hosts that are open at the end of a plan are used, before it and after it, in points. */
export function measureUnevenness(replay: Replay): { before: number; after: number } {
  const { cluster, resources, primitives, balance } = replay.problem;
  const closures = primitives.filter((each) => each.kind === 'allowedHosts').filter(({ vms }) => vms === 'all');
  const admitting = [...cluster.hosts.keys()].filter((host) => closures.every((rule) => allows(rule, host)));
  const open = admitting.filter((host) => replay.lastPower(host) === 'online');
  const onlineNow = admitting.filter((host) => cluster.hosts[host].state === 'online').length;
  const averageVms = Math.max(1, replay.firstHost.filter((host) => host >= 0).length / Math.max(1, onlineNow));
  const names = resources.map(({ name }) => name);
  const usual = names.filter((name) => ['cpu', 'memory'].includes(name));
  const weights = balance?.weights
    ? Object.entries(balance.weights)
    : (usual.length > 0 ? usual : names).map((name) => [name, 1] as const);

  const measure = (hostOf: Int32Array): number => {
    let total = 0;
    for (const [name, weight] of weights) {
      const resource = resources.find((each) => each.name === name);
      const loads = new Float64Array(cluster.hosts.length);
      hostOf.forEach((host, vm) => {
        if (host >= 0) loads[host] += resource?.next[vm] ?? (name === 'vcpus' ? cluster.vms[vm].vcpus : 1);
      });
      const shares = open.flatMap((host) => {
        const { cores, cpu } = cluster.hosts[host];
        const capacity = resource?.capacity[host] ?? (name === 'vcpus' ? (cores ?? Math.ceil(cpu)) : averageVms);
        return capacity > 0 ? loads[host] / capacity : [];
      });
      total += 100 * weight * deviation(shares);
    }
    return Math.round(100 * total + 1e-6) / 100;
  };
  return { before: measure(replay.firstHost), after: measure(replay.lastHost) };
}
