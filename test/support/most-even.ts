// The least unevenness that a tiny cluster can reach, by trying every order of moves. It shares no code with the product.
import { plainSemantics, type World } from './plain-world.ts';

const sum = (amounts: number[]) => amounts.reduce((a, b) => a + b, 0);

/** The deviation of memory use plus that of CPU use. `hostOf` gives a VM's host, if it runs. */
export function plainUnevenness(hosts, vms, hostOf = (vm) => vm.host) {
  const deviation = (key) => {
    const uses = hosts.map(
      (host) => (100 * sum(vms.map((vm) => (hostOf(vm) === host.name ? vm[key] : 0)))) / host[key],
    );
    return Math.sqrt(sum(uses.map((use) => (use - sum(uses) / uses.length) ** 2)) / uses.length);
  };
  return deviation('memoryMiB') + deviation('cpu');
}

/** The least score, or Infinity if the goal is out of reach. No host is switched unless a rule says so. */
export function mostEven(cluster, goal, maxMoves: number) {
  const { first, actors, after, meetsGoal, penalty } = plainSemantics(cluster, goal, {
    strictCpu: true,
    maxMigrations: 2,
  });
  const drained = goal.rules.flatMap((rule) => rule.drain ?? []);
  const goingOff = goal.rules.flatMap((rule) => rule.offline ?? []);
  const seen = new Set<string>();
  let least = Infinity;
  const visit = (world: World) => {
    const key = JSON.stringify(world);
    if (seen.has(key) || sum(Object.values(world.vms).map((vm) => vm.migrations)) > maxMoves) return;
    seen.add(key);
    if (meetsGoal(world)) {
      const open = cluster.hosts.filter(({ name }) => world.online[name] && !drained.includes(name));
      const hostOf = ({ name }) => world.vms[name].state === 'running' && world.vms[name].place;
      least = Math.min(
        least,
        Math.round(100 * plainUnevenness(open, cluster.vms, hostOf) + 1e-6) + 100 * penalty(world),
      );
    }
    for (const moves of actors.flatMap((choices) => choices(world, [])))
      if (moves[0].host === undefined || goingOff.includes(moves[0].host)) visit(after(world, moves));
  };
  visit(first);
  return least;
}
