import { append, memoize } from '../core/collections.ts';
import { hostsIn } from '../core/partitions.ts';
import {
  isSpread,
  type AllowedHosts,
  type Disjoint,
  type Partition,
  type Pinned,
  type SameGroup,
} from '../core/primitives.ts';
import { NOWHERE } from '../core/problem.ts';
import type { Audit } from './audit.ts';
import type { Played, Replay } from './replay.ts';

/** A list this short is searched faster than a set of it is built. */
const SHORT_LIST = 16;
const setOf = memoize((hosts: readonly number[]) => new Set(hosts));

export function allows({ hosts, exclude }: AllowedHosts, host: number): boolean {
  return (hosts.length <= SHORT_LIST ? hosts.includes(host) : setOf(hosts).has(host)) !== exclude;
}

export function groupOf(groups: Partition | undefined, host: number): number {
  return groups && host !== NOWHERE ? groups[host] : host;
}

export function hostsOf(groups: Partition | undefined, group: number): readonly number[] {
  return groups ? hostsIn(groups, group) : [group];
}

function whereLeft(replay: Replay, vm: number): string {
  return `${replay.vmName(vm)} on ${replay.placeName(replay.lastHost[vm])}`;
}

export function checkAllowedHosts(replay: Replay, primitive: AllowedHosts): void {
  const { rule, vms, hosts, exclude, arrivalsOnly } = primitive;
  const everyVm = (): Iterable<number> => (exclude ? replay.visitorsOf(hosts) : replay.lastHost.keys());
  for (const vm of vms === 'all' ? everyVm() : vms) {
    const steps = replay.stepsOf(vm);
    for (const step of steps) {
      if (step.enters === NOWHERE || allows(primitive, step.enters)) continue;
      replay.blame(step, rule, `is not allowed on ${replay.placeName(step.enters)}`);
    }
    const host = replay.lastHost[vm];
    if (arrivalsOnly || steps.length > 0 || host === NOWHERE || allows(primitive, host)) continue;
    replay.report(
      'end',
      rule,
      `${replay.vmName(vm)} is left on ${replay.placeName(host)}, where it may not run`,
      [vm],
      [host],
    );
  }
}

export function checkPinned(replay: Replay, { rule, vms, frozen }: Pinned): void {
  for (const vm of vms) {
    for (const step of replay.stepsOf(vm)) {
      if (frozen) replay.blame(step, rule, 'touches a frozen VM');
      else if (step.kind === 'migrate') replay.blame(step, rule, 'moves a pinned VM');
    }
  }
}

export function checkSameGroup(replay: Replay, { rule, vms, groups, continuous }: SameGroup): void {
  const { firstHost, lastHost } = replay;
  const running = vms.filter((vm) => lastHost[vm] !== NOWHERE);
  const lastGroup = running.length > 0 ? groupOf(groups, lastHost[running[0]]) : undefined;
  const stray = running.find((vm) => lastGroup === -1 || groupOf(groups, lastHost[vm]) !== lastGroup);
  if (stray !== undefined) {
    const message =
      lastGroup === -1
        ? `the plan leaves ${whereLeft(replay, stray)}, outside every allowed group of hosts`
        : `the plan leaves ${whereLeft(replay, running[0])} and ${whereLeft(replay, stray)}, which must be together`;
    replay.report(
      'end',
      rule,
      message,
      running,
      running.map((vm) => lastHost[vm]),
    );
  }
  if (!continuous) return;
  const arrivals: Played[] = [];
  for (const vm of vms) for (const step of replay.stepsOf(vm)) if (step.enters !== NOWHERE) arrivals.push(step);
  if (arrivals.length === 0) return;
  const founders = vms.filter((vm) => firstHost[vm] !== NOWHERE);
  const runsAlone = founders.length === 1 && replay.problem.wanted[founders[0]] === 'running';
  const firstGroups = new Set(runsAlone ? [] : founders.map((vm) => groupOf(groups, firstHost[vm])));
  let home = stray === undefined && lastGroup !== undefined ? lastGroup : groupOf(groups, arrivals[0].enters);
  if (firstGroups.size === 1 && !firstGroups.has(-1)) [home] = firstGroups;
  for (const step of arrivals) {
    if (home !== -1 && groupOf(groups, step.enters) === home) continue;
    replay.blame(step, rule, 'goes outside the hosts on which these VMs must stay together');
  }
}

/** One VM's unbroken time in a group of hosts. With no `arrival` it is there from the start; no `departure`, to the end. */
interface Stay {
  readonly vm: number;
  readonly arrival?: Played;
  departure?: Played;
}

function eachStay(
  replay: Replay,
  groups: Partition | undefined,
  vm: number,
  visit: (group: number, stay: Stay) => void,
): void {
  let group = groupOf(groups, replay.firstHost[vm]);
  let stay: Stay = { vm };
  if (group !== -1) visit(group, stay);
  for (const step of replay.stepsOf(vm)) {
    if (groupOf(groups, step.enters) === group) continue;
    stay.departure = step;
    group = groupOf(groups, step.enters);
    stay = { vm, arrival: step };
    if (group !== -1) visit(group, stay);
  }
}

/** For each group, the number of the last set that was seen there. Sets are numbered on from one rule to the next. */
const visitsOf = memoize(({ problem }: Replay) => ({ lastSet: new Int32Array(problem.cluster.hosts.length), sets: 0 }));

/** The commonest case by far, answered without building anything: no group ever holds VMs of two of the sets. */
function keepToOwnGroups(replay: Replay, { sets, groups }: Disjoint): boolean {
  const visits = visitsOf(replay);
  const { lastSet } = visits;
  const ofOtherRules = visits.sets;
  const isOwn = (host: number): boolean => {
    const group = groupOf(groups, host);
    if (group === -1) return true;
    const isFree = lastSet[group] <= ofOtherRules || lastSet[group] === visits.sets;
    lastSet[group] = visits.sets;
    return isFree;
  };
  for (let set = 0; set < sets.length; set++) {
    visits.sets++;
    for (let member = 0; member < sets[set].length; member++) {
      const vm = sets[set][member];
      if (!isOwn(replay.firstHost[vm])) return false;
      const steps = replay.stepsOf(vm);
      for (let step = 0; step < steps.length; step++) if (!isOwn(steps[step].enters)) return false;
    }
  }
  return true;
}

export function checkDisjoint(audit: Audit, primitive: Disjoint): void {
  const { replay } = audit;
  const { rule, sets, groups, againstOthers, continuous } = primitive;
  if (!againstOthers && keepToOwnGroups(replay, primitive)) return;
  const staysByGroup = new Map<number, Map<number, Stay[]>>();
  sets.forEach((set, setIndex) => {
    for (const vm of set) {
      eachStay(replay, groups, vm, (group, stay) => {
        if (!staysByGroup.has(group)) staysByGroup.set(group, new Map());
        append(staysByGroup.get(group)!, setIndex, stay);
      });
    }
  });
  const crowdAtStart = (host: number): number =>
    [...(staysByGroup.get(groupOf(groups, host))?.values() ?? [])].filter(([first]) => !first.arrival).length;
  const listed = againstOthers ? new Set(sets.flat()) : undefined;
  for (const [group, staysBySet] of staysByGroup) {
    for (const vm of listed ? replay.visitorsOf(hostsOf(groups, group)) : []) {
      if (!listed!.has(vm)) eachStay(replay, groups, vm, (at, stay) => at === group && append(staysBySet, -1, stay));
    }
    if (staysBySet.size < 2) continue;
    const sides = [...staysBySet.values()];
    const left = sides.map((stays) => stays.filter((stay) => !stay.departure).map((stay) => stay.vm));
    const [one, other] = left.filter((vms) => vms.length > 0);
    // A plan that cannot part them all may still thin a crowd, by sending a VM where there will be fewer.
    const thinsCrowd = ({ kind, leaves }: Played): boolean =>
      other !== undefined && kind === 'migrate' && isSpread(primitive) && sides.length < crowdAtStart(leaves);
    if (continuous) checkNeverMeet(audit, rule, sides, thinsCrowd);
    if (!other) continue;
    const message = `the plan leaves ${whereLeft(replay, one[0])} and ${whereLeft(replay, other[0])}, which must be apart`;
    const vms = left.flat();
    replay.report(
      'end',
      rule,
      message,
      vms,
      vms.map((vm) => replay.lastHost[vm]),
    );
  }
}

/** Two stays cannot overlap exactly when one is sure to be over before the other begins. */
function checkNeverMeet(
  audit: Audit,
  rule: string,
  sides: readonly (readonly Stay[])[],
  isExcused: (arrival: Played) => boolean,
): void {
  const { replay } = audit;
  const isOverBefore = ({ departure }: Stay, { arrival }: Stay): boolean =>
    departure !== undefined && arrival !== undefined && audit.precedes(departure, arrival);
  for (const side of sides) {
    for (const stay of side) {
      const { arrival } = stay;
      if (!arrival || isExcused(arrival)) continue;
      // Of two arrivals that clash, the later is blamed.
      const clashes = (other: Stay): boolean =>
        (other.arrival?.start ?? 0) <= arrival.start && !isOverBefore(other, stay);
      for (const otherSide of sides) {
        const other = otherSide === side ? undefined : otherSide.find(clashes);
        if (!other) continue;
        if (other.departure) audit.requireOrder(other.departure, arrival, rule);
        else replay.blame(arrival, rule, `joins ${replay.vmName(other.vm)}, from which it must stay apart`, [other.vm]);
        break;
      }
    }
  }
}
