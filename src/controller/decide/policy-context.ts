import { getOrCreate, memoize, sumOf } from '../../core/collections.ts';
import { isScoped } from '../../core/groups.ts';
import { Random } from '../../core/random.ts';
import type { Signals } from '../../core/signals.ts';
import { type Effort, quickPlan } from '../../planner/quick-plan.ts';
import { hostLoads } from '../../plugin/policy/host-loads.ts';
import type { Decision, PolicyContext } from '../../plugin/policy/policy.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { withPaperOverloadsAccepted } from './paper-overload.ts';
import { Room } from './room.ts';
import { jobsByName, operatorRules, type SchedulingSnapshot, switchesOf, taskOf } from './snapshot.ts';

/** About two seconds of search. It is work and not time, so that a simulation repeats. */
const TRIES_PER_ROUND = 600_000;

/** Rules that delay actions and exclude no placement. */
export const onlyPaces = (rule: Rule): boolean => 'maxMigrations' in rule;

export function contextOf(
  snapshot: SchedulingSnapshot,
  state: unknown,
  seed?: number,
  signals: Signals = {},
): PolicyContext<Record<string, never>> {
  const { nowSeconds, cluster, jobs, terms } = snapshot;
  const own = [...terms].flatMap(([name, { rules = [] }]) =>
    jobsByName(snapshot).get(name)?.state === 'running' ? rules : [],
  );
  const effort = { tries: 0, enough: TRIES_PER_ROUND };
  return {
    nowSeconds,
    cluster,
    jobs,
    rules: [...operatorRules(snapshot), ...own],
    resting: new Set(snapshot.resting),
    earlier: {},
    random: new Random(seed ?? Math.round(nowSeconds * 1000)),
    signals,
    options: {},
    state,
    fits: (decision) => fits(snapshot, decision, effort),
    spare: (decision) => spareAfter(tolerant(snapshot), decision),
    estimateCost(decision) {
      const cost = costOf(tolerant(snapshot), decision, effort);
      const lenient = cost === Infinity && withPaperOverloadsAccepted(snapshot);
      return lenient ? costOf(tolerant(lenient), decision, effort) : cost;
    },
    hasAskedEnough: () => effort.tries > TRIES_PER_ROUND,
  };
}

/** A host that is over its memory only on paper is no reason for a job not to fit where it is. */
const changesAmounts = ({ operator: { rules = [], vms } }: SchedulingSnapshot): boolean =>
  vms !== undefined || rules.some((rule) => 'overbook' in rule || 'preserve' in rule);

function spareAfter(snapshot: SchedulingSnapshot, decision: Decision): ReturnType<PolicyContext['spare']> {
  if (changesAmounts(snapshot)) return { cpu: Infinity, memoryMiB: Infinity };
  const reserve = decision.reserve === 'vcpus' ? 'vcpus' : undefined;
  return roomOf(snapshot, reserve).spareAfter(switchesOf(snapshot, decision).wanted);
}

export function fits(snapshot: SchedulingSnapshot, decision: Decision, effort?: Effort): boolean {
  const lenient = withPaperOverloadsAccepted(snapshot);
  return (lenient !== undefined && fitsIn(lenient, decision, effort)) || fitsIn(snapshot, decision, effort);
}

function fitsIn(exact: SchedulingSnapshot, decision: Decision, effort?: Effort): boolean {
  const snapshot = tolerant(exact);
  const { wanted, blocked } = switchesOf(snapshot, decision);
  if (blocked.size > 0) return false;
  if (typeof decision.reserve !== 'object' && !changesAmounts(snapshot)) {
    const room = roomOf(snapshot, decision.reserve);
    if (!room.hasEnoughInAll(wanted)) return false;
    if (isFreeOfRules(snapshot, decision, wanted) && room.placeWithoutMoving(wanted)) return true;
  }
  return costOf(snapshot, decision, effort) < Infinity;
}

const hasHostTakenBack = memoize(({ cluster }: SchedulingSnapshot) => cluster.hosts.some(({ takenBack }) => takenBack));

export function isFreeOfRules(
  snapshot: SchedulingSnapshot,
  decision: Decision,
  wanted: ReadonlyMap<string, string>,
): boolean {
  if (decision.rules?.length || !(snapshot.operator.rules ?? []).every(onlyPaces)) return false;
  if (hasHostTakenBack(snapshot)) return false;
  for (const [name, terms] of snapshot.terms) {
    const runs = (wanted.get(name) ?? jobsByName(snapshot).get(name)?.state) === 'running';
    if (runs && (isScoped(terms) || terms.rules?.length)) return false;
  }
  return true;
}

const rooms = memoize<SchedulingSnapshot, Map<string | undefined, Room>>(() => new Map());

export function roomOf(snapshot: SchedulingSnapshot, reserve?: 'vcpus'): Room {
  return getOrCreate(rooms(snapshot), reserve, () => new Room(snapshot, reserve));
}

function costOf(snapshot: SchedulingSnapshot, decision: Decision, effort?: Effort): number {
  const { wanted, blocked } = switchesOf(snapshot, decision);
  if (blocked.size > 0) return Infinity;
  const { cluster, goal } = taskOf(snapshot, decision, wanted);
  return quickPlan(cluster, goal, { live: true }, effort)?.cost ?? Infinity;
}

/**
 * One fault that nothing can mend, such as a pinned VM on a drained host, must not make every job seem not to fit.
 * So the VMs at fault are taken for a part of their hosts. An overload by jobs stays in view: suspending mends it.
 */
const tolerant = memoize((snapshot: SchedulingSnapshot): SchedulingSnapshot => {
  const { cluster, unresolvedViolations, operator } = snapshot;
  if (unresolvedViolations.length === 0) return snapshot;
  const free = new Set(snapshot.jobs.flatMap((job) => (job.frozen ? [] : job.vms.map((vm) => vm.name))));
  const stuck = new Set(
    unresolvedViolations.flatMap(({ rule, vms }) =>
      rule.startsWith('capacity(') ? vms.filter((vm) => !free.has(vm)) : vms,
    ),
  );
  const hosts = hostLoads(cluster).map(({ host, vms }) => {
    const fixed = vms.filter((vm) => stuck.has(vm.name));
    if (fixed.length === 0) return host;
    return {
      ...host,
      cores: host.cores ?? Math.ceil(host.cpu),
      cpu: Math.max(0, host.cpu - sumOf(fixed, (vm) => vm.cpu)),
      memoryMiB: Math.max(0, host.memoryMiB - sumOf(fixed, (vm) => vm.memoryMiB)),
    };
  });
  const vms = cluster.vms.filter((vm) => vm.state !== 'running' || !stuck.has(vm.name));
  const powerIsStuck = (rule: Rule): boolean =>
    ['online', 'offline'].some(
      (key) => key in rule && unresolvedViolations.some((fault) => fault.rule.startsWith(`${key}(`)),
    );
  const rules = operator.rules?.filter((rule) => !powerIsStuck(rule));
  return { ...snapshot, cluster: { ...cluster, hosts, vms }, operator: { ...operator, rules } };
});
