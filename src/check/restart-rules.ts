import { append, memoize, sumOf } from '../core/collections.ts';
import type { Disjoint, Limit, SameGroup } from '../core/primitives.ts';
import { NOWHERE } from '../core/problem.ts';
import type { PackingTask } from './packing.ts';
import { groupOf, hostsOf } from './placement.ts';
import type { Replay } from './replay.ts';

/** The VMs that end on a host. */
export function guestsOf(replay: Replay, host: number): number[] {
  return replay.visitorsOf([host]).filter((vm) => replay.lastHost[vm] === host);
}

/**
 * For hosts that fail, the test that their VMs restart without breaking a rule over several VMs or several hosts.
 * Nothing if there is no such rule.
 */
export function restartRules(replay: Replay): ((failed: readonly number[]) => PackingTask['together']) | undefined {
  const { lastHost, problem } = replay;
  const ownRules = new Map<number, (Disjoint | SameGroup)[]>();
  /** The rules that concern any VM that comes to a host. */
  const hostRules = new Map<number, (Disjoint | Limit)[]>();
  const exclusive = new Map<number, Disjoint[]>();
  for (const each of problem.primitives) {
    if (each.kind === 'limit' && each.hosts.length > 1) for (const host of each.hosts) append(hostRules, host, each);
    if (each.kind === 'sameGroup') for (const vm of each.vms) append(ownRules, vm, each);
    if (each.kind !== 'disjoint') continue;
    for (const vm of each.sets.flat()) append(ownRules, vm, each);
    if (!each.againstOthers) continue;
    for (const vm of each.sets.flat()) append(exclusive, vm, each);
    const groups = new Set(each.sets.flat().map((vm) => groupOf(each.groups, lastHost[vm])));
    groups.delete(-1);
    for (const group of groups) for (const host of hostsOf(each.groups, group)) append(hostRules, host, each);
  }
  if (ownRules.size + hostRules.size === 0) return undefined;
  const sidesOf = memoize(({ sets }: Disjoint) => new Map(sets.flatMap((set, side) => set.map((vm) => [vm, side]))));
  const insideOf = memoize(({ hosts }: Limit) => new Set(hosts));
  const weightOn = (host: number, { weights }: Limit): number =>
    sumOf(guestsOf(replay, host), (vm) => weights.next[vm]);
  const loadOf = memoize((limit: Limit) => sumOf(limit.hosts, (host) => weightOn(host, limit)));

  return (failed) => {
    const admits = (vm: number, host: number, placed: ReadonlyMap<number, number>): boolean => {
      const keeps = (rule: Disjoint | SameGroup | Limit): boolean => {
        if (rule.kind === 'limit') {
          const { next } = rule.weights;
          const lost = sumOf(failed, (at) => (insideOf(rule).has(at) ? weightOn(at, rule) : 0));
          const added = sumOf(placed, ([other, at]) => (insideOf(rule).has(at) ? next[other] : 0));
          return next[vm] === 0 || loadOf(rule) - lost + added + next[vm] <= rule.max;
        }
        const group = groupOf(rule.groups, host);
        if (rule.kind === 'sameGroup') {
          const hostOf = (other: number): number =>
            failed.includes(lastHost[other]) ? (placed.get(other) ?? NOWHERE) : lastHost[other];
          const mate = rule.vms.find((other) => hostOf(other) !== NOWHERE);
          return group !== -1 && (mate === undefined || groupOf(rule.groups, hostOf(mate)) === group);
        }
        if (group === -1) return true;
        const sideOf = (other: number): number | undefined =>
          sidesOf(rule).get(other) ?? (rule.againstOthers ? -1 : undefined);
        const isRival = (other: number): boolean => (sideOf(other) ?? sideOf(vm)) !== sideOf(vm);
        return (
          [...placed].every(([other, at]) => groupOf(rule.groups, at) !== group || !isRival(other)) &&
          hostsOf(rule.groups, group).every((at) => failed.includes(at) || !guestsOf(replay, at).some(isRival))
        );
      };
      const brought = exclusive.size > 0 ? [...placed.keys()].flatMap((other) => exclusive.get(other) ?? []) : [];
      return [ownRules.get(vm), hostRules.get(host), brought].every((rules) => rules?.every(keeps) ?? true);
    };
    return { concerns: (vm) => ownRules.has(vm) || hostRules.size > 0, admits };
  };
}
