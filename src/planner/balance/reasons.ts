import { gaugesOf, usesOf } from '../../core/balance.ts';
import type { Problem } from '../../core/problem.ts';
import { finalHosts } from '../../core/score.ts';

/** Gives the reason for a move between two hosts: what the first has most more of, as things stand before the plan. */
export function balanceReasons(problem: Problem): (from: number, to: number) => string | undefined {
  const { hosts } = problem.cluster;
  const before = finalHosts(problem, []);
  const gauges = gaugesOf(problem).map((gauge) => ({ gauge, uses: usesOf(gauge, before) }));
  return (from, to) => {
    const lead = ({ gauge, uses }: (typeof gauges)[number]): number => gauge.weight * (uses[from] - uses[to]);
    const widest = gauges.filter((each) => lead(each) > 0).sort((a, b) => lead(b) - lead(a))[0];
    if (!widest) return undefined;
    const { gauge, uses } = widest;
    const [source, target] = [from, to].map((host) => hosts[host].name);
    if (gauge.name === 'vms') {
      const [more, fewer] = [from, to].map((host) => Math.round((uses[host] * gauge.capacity[host]) / 100));
      return `balance: ${source} runs ${more} ${more === 1 ? 'VM' : 'VMs'} and ${target} runs ${fewer}`;
    }
    const [busy, idle] = [from, to].map((host) => Math.round(uses[host]));
    if (gauge.name === 'vcpus')
      return `balance: ${source} has ${busy / 100} vCPUs for each core and ${target} has ${idle / 100}`;
    return `balance: ${source} is at ${busy}% ${gauge.name === 'cpu' ? 'CPU' : gauge.name} and ${target} at ${idle}%`;
  };
}
