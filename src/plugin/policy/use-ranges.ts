import { balancedHosts, gaugesOf, usesOf, type Balance } from '../../core/balance.ts';
import type { Cluster } from '../../core/cluster.ts';
import { finalHosts } from '../../core/score.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { compile } from '../../rules/compile.ts';

/** How far apart the hosts are in their use of one thing that is balanced. */
export interface UseRange {
  readonly name: string;
  readonly weight: number;
  /** How many hosts it is measured on. */
  readonly hosts: number;
  /** The use of the idlest and of the busiest of them, as shares. */
  readonly lowest: number;
  readonly highest: number;
}

/** Measures as the `balance` objective does: on the hosts that are online, and that the rules leave open. */
export function useRanges(cluster: Cluster, rules: readonly Rule[], weights?: Balance['weights']): UseRange[] {
  const problem = compile(cluster, { rules, balance: { weights } }, 'balance', { live: true });
  const [counted, hosts] = [balancedHosts(problem, []), finalHosts(problem, [])];
  return gaugesOf(problem).map((gauge) => {
    const uses = usesOf(gauge, hosts)
      .filter((_, host) => counted[host] === 1 && gauge.capacity[host] > 0)
      .sort();
    const [lowest, highest] = [0, -1].map((at) => (uses.at(at) ?? 0) / 100);
    return { name: gauge.name, weight: gauge.weight, hosts: uses.length, lowest, highest };
  });
}
