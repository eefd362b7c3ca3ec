import { describeNames } from '../../check/describe.ts';
import { breachesOf } from '../../core/breaches.ts';
import { append, sumOf } from '../../core/collections.ts';
import { isSoftRule, ofKind } from '../../core/primitives.ts';
import type { Problem, Step } from '../../core/problem.ts';
import { finalHosts } from '../../core/score.ts';
import { balanceReasons } from '../balance/reasons.ts';
import { obligationsOf } from '../bounds/obligations.ts';
import { domainsOf } from '../problem/domains.ts';

/** For each VM that takes part in a breach, a soft rule that the plan leaves less bent than it was. */
function mendedRules(problem: Problem, steps: readonly Step[]): Map<number, string> {
  const rules = ofKind(problem, 'soft').filter(isSoftRule);
  if (rules.length === 0) return new Map();
  const ends = [finalHosts(problem, []), finalHosts(problem, steps)];
  return new Map(
    rules.flatMap((primitive) => {
      const [before, after] = ends.map((hosts) => breachesOf(primitive, hosts));
      if (sumOf(after, ({ count }) => count) >= sumOf(before, ({ count }) => count)) return [];
      const vms =
        primitive.kind === 'bendable' && primitive.wish.kind === 'sameGroup'
          ? primitive.wish.vms
          : before.flatMap((breach) => breach.vms);
      return vms.map((vm) => [vm, primitive.rule] as const);
    }),
  );
}

/** Why each of a plan's steps is there. `steps` are listed by start time. */
export function reasonsFor(problem: Problem, steps: readonly Step[]): string[] {
  const { hosts, vms } = problem.cluster;
  const { evacuees, faults } = obligationsOf(problem);
  const { wantedOn, wantedOff } = domainsOf(problem);
  const faultOf = new Map(
    faults.flatMap((fault) =>
      fault.vms
        .filter((vm) => fault.excesses?.some(({ weights }) => weights[vm] > 0) ?? true)
        .map((vm) => [vm, fault] as const),
    ),
  );
  const ofVm = new Map<number, Step[]>();
  const into = new Map<number, Step[]>();
  const poweredOff = new Set<number>();
  for (const step of steps) {
    if (step.kind === 'powerOff') poweredOff.add(step.to);
    if (step.vm < 0) continue;
    append(ofVm, step.vm, step);
    append(into, step.to, step);
  }
  const wishes = new Map<number, string>();
  for (const each of ofKind(problem, 'soft')) {
    if (each.kind === 'preference' && !each.isRule) for (const vm of each.vms) wishes.set(vm, each.rule);
    else if (each.kind === 'traffic') for (const { a, b } of each.pairs) wishes.set(a, each.rule).set(b, each.rule);
  }
  const mends = mendedRules(problem, steps);
  const ruleOfKind = (kind: 'failover' | 'poweredLimit'): string | undefined => ofKind(problem, kind).at(0)?.rule;
  const guests = (host: number, besides = -1): string =>
    describeNames([
      ...new Set((into.get(host) ?? []).filter(({ vm }) => vm !== besides).map(({ vm }) => vms[vm].name)),
    ]);

  const whyBalance = problem.objective === 'balance' ? balanceReasons(problem) : undefined;
  const whyLeave = ({ vm, from }: Step): string => {
    const fault = faultOf.get(vm);
    const host = hosts[from].name;
    if (evacuees.has(vm)) return evacuees.get(vm)!;
    if (fault) return fault.host === undefined ? fault.rules[0] : `${host} exceeds ${fault.rules.join(' and ')}`;
    if (mends.has(vm) && !poweredOff.has(from)) return mends.get(vm)!;
    if (poweredOff.has(from)) return `${host} is to be powered off`;
    const evens = whyBalance?.(from, ofVm.get(vm)!.at(-1)!.to);
    if (evens) return evens;
    if (into.get(from)?.some((step) => step.vm !== vm)) return `makes way on ${host} for ${guests(from, vm)}`;
    return (
      wishes.get(vm) ??
      (whyBalance && 'balance: part of a more even arrangement') ??
      ruleOfKind('failover') ??
      'lets other VMs keep their rules'
    );
  };

  return steps.map((step) => {
    const { kind, vm, to } = step;
    if (kind === 'powerOff') return wantedOff.get(to) ?? ruleOfKind('poweredLimit') ?? 'no longer needed';
    if (kind === 'powerOn') {
      return (
        wantedOn.get(to) ?? (into.has(to) ? `to take ${guests(to)}` : (ruleOfKind('failover') ?? 'holds an image'))
      );
    }
    if (kind !== 'migrate') return problem.wantedBy.get(vm) ?? `wanted ${problem.wanted[vm]}`;
    const own = ofVm.get(vm)!;
    if (step !== own[0]) return `leaves the pivot ${hosts[step.from].name}`;
    return own.length > 1 ? `${whyLeave(step)}; ${hosts[to].name} is a pivot` : whyLeave(step);
  });
}
