/** A command about a few VMs moves others only to make room, and is not held up by faults that it has no part in. */
import { checkPlan } from '../../check/check-plan.ts';
import type { Cluster, Vm } from '../../core/cluster.ts';
import type { Primitive } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { compile } from '../../rules/compile.ts';
import type { Planner } from '../decide/plan-with-fallbacks.ts';
import { drainExcept, type PlanningTask } from '../decide/snapshot.ts';

export interface Subjects {
  /** The VMs that the command is about. */
  readonly vms: ReadonlySet<string>;
  /** True if it must place them, and so mend any rule of theirs that is broken. */
  readonly areArriving: boolean;
  readonly makesRoom: boolean;
}

/** `why` says what pins a running VM, or nothing to leave it free. */
export function withPins(cluster: Cluster, why: (vm: Vm) => string | undefined): Cluster {
  const vms = cluster.vms.map((vm) => {
    const pinnedBy = vm.state === 'running' && vm.migratable !== false ? why(vm) : undefined;
    return pinnedBy === undefined ? vm : { ...vm, migratable: false, pinnedBy };
  });
  return { ...cluster, vms };
}

function membersOf(primitive: Primitive): readonly number[] {
  if (primitive.kind === 'disjoint') return primitive.sets.flat();
  return 'vms' in primitive && primitive.vms !== 'all' ? primitive.vms : [];
}

function guardedHostsOf(primitive: Primitive): readonly number[] {
  const closes = primitive.kind === 'allowedHosts' && primitive.vms === 'all' && primitive.exclude;
  return closes || primitive.kind === 'limit' ? primitive.hosts : [];
}

/** The primitives of the rules that are broken as the cluster stands. */
function brokenPrimitives(problem: Problem): Primitive[] {
  const unchanged = { ...problem, wanted: problem.cluster.vms.map(({ state }) => state), resources: [] };
  const broken = new Set(checkPlan(unchanged, { actions: [], barriers: [] }).map(({ rule }) => rule));
  return problem.primitives.filter(({ rule }) => broken.has(rule));
}

/**
 * A rule that is broken already gives way to terms under which it can get no worse: its VMs stay, and nothing arrives
 * on the hosts that it guards. `own` are the command's rules, which always hold.
 */
function aroundBrokenRules({ cluster, goal }: PlanningTask, own: ReadonlySet<Rule>, subjects: Subjects): PlanningTask {
  const brokenBy = (rules: readonly Rule[]): Primitive[] =>
    brokenPrimitives(compile(cluster, { rules }, 'cost', { live: true }));
  const rules = goal.rules ?? [];
  if (brokenBy(rules.filter((rule) => !own.has(rule))).length === 0) return { cluster, goal };
  const pins = new Map<string, string>();
  const closed = new Set<string>();
  const kept = rules.filter((rule) => {
    const primitives = own.has(rule) ? [] : brokenBy([rule]);
    if (primitives.length === 0) return true;
    const members = primitives.flatMap(membersOf).map((vm) => cluster.vms[vm].name);
    if (subjects.areArriving && members.some((vm) => subjects.vms.has(vm))) return true;
    for (const vm of members) pins.set(vm, `${primitives[0].rule}, which is broken already`);
    for (const host of primitives.flatMap(guardedHostsOf)) closed.add(cluster.hosts[host].name);
    return false;
  });
  const tenants = cluster.vms.filter(({ host }) => closed.has(host!)).map(({ name }) => name);
  if (closed.size > 0) kept.push(drainExcept([...closed], tenants));
  return { cluster: withPins(cluster, ({ name }) => pins.get(name)), goal: { ...goal, rules: kept } };
}

export function disturbingLeast(planner: Planner, own: ReadonlySet<Rule>, subjects: Subjects): Planner {
  return async (whole, wholeGoal, options) => {
    const { cluster, goal } = aroundBrokenRules({ cluster: whole, goal: wholeGoal }, own, subjects);
    const alone = withPins(cluster, ({ name }) => (subjects.vms.has(name) ? undefined : 'it was not asked to move'));
    if (!subjects.makesRoom) return planner(alone, goal, options);
    const direct = await planner(alone, goal, { ...options, bestEffort: false });
    return direct.outcome === 'planned' || options.signal?.aborted ? direct : planner(cluster, goal, options);
  };
}
