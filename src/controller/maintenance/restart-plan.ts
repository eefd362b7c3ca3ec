/** Plans the restart of protected VMs: where there is room, or else by moving other VMs, or else by suspending jobs. */
import { checkPlan } from '../../check/check-plan.ts';
import type { Vm, VmState } from '../../core/cluster.ts';
import { InputError } from '../../core/input-error.ts';
import type { Violation } from '../../core/plan.ts';
import { fewestEvictions } from '../../planner/fallbacks/evictions.ts';
import type { PlanResult } from '../../planner/options.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { compile } from '../../rules/compile.ts';
import type { Planner, Proposal } from '../decide/plan-with-fallbacks.ts';
import { fits, isFreeOfRules } from '../decide/policy-context.ts';
import { pinnedAsBystander } from '../decide/snapshot-builder.ts';
import { type SchedulingSnapshot, taskOf } from '../decide/snapshot.ts';
import { withMarkedHeld } from '../vms/needs-approval.ts';
import { withLeeway } from './overload.ts';

const NO_ROOM = 'no host has room for it within the rules';

/** N+1 keeps room for this very moment. What `running` asks for is left to the policy's round. */
const bindsRestarts = (rule: Rule): boolean => !('nPlusOne' in rule) && !('running' in rule);

const mapVms = (snapshot: SchedulingSnapshot, change: (vm: Vm) => Vm): SchedulingSnapshot => ({
  ...snapshot,
  cluster: { ...snapshot.cluster, vms: snapshot.cluster.vms.map(change) },
});

const wanting = (snapshot: SchedulingSnapshot, vms: readonly Vm[]): SchedulingSnapshot => ({
  ...snapshot,
  operator: { ...snapshot.operator, vms: Object.fromEntries(vms.map(({ name }) => [name, 'running'])) },
});

const sleeping = (jobs: readonly { name: string }[]): [string, VmState][] => jobs.map(({ name }) => [name, 'sleeping']);

function brokenRules(snapshot: SchedulingSnapshot): Violation[] {
  if (isFreeOfRules(snapshot, {}, new Map())) return [];
  const { cluster, goal } = taskOf(snapshot, {}, new Map());
  const problem = compile(cluster, goal, 'cost', { live: true });
  return checkPlan({ ...problem, resources: [] }, { actions: [], barriers: [] });
}

export interface Admission {
  /** It also places the `reserved` VMs that come before those that it is for. */
  readonly proposal?: Proposal;
  /** Why each VM that was passed over cannot start. */
  readonly stuck: ReadonlyMap<string, string>;
}

export class RestartPlanner {
  private readonly planner: Planner;
  /** The cluster with every VM free that can migrate live, with those that need no approval, and with none. */
  private readonly withApproval: SchedulingSnapshot;
  private readonly movable: SchedulingSnapshot;
  private readonly unmoved: SchedulingSnapshot;

  /** Overloads and broken rules that were there before hold up no restart, and get no worse. */
  constructor(planner: Planner, snapshot: SchedulingSnapshot) {
    const operator = { ...snapshot.operator, rules: snapshot.operator.rules!.filter(bindsRestarts) };
    const lenient = { ...snapshot, operator, cluster: withLeeway(snapshot.cluster, 1) };
    const base = { ...lenient, unresolvedViolations: brokenRules(lenient) };
    this.planner = planner;
    this.withApproval = mapVms(base, (vm) => ((vm.migrationMethod ?? 'live') === 'live' ? vm : pinnedAsBystander(vm)));
    this.movable = { ...base, cluster: withMarkedHeld(this.withApproval.cluster, false) };
    this.unmoved = mapVms(base, (vm) => ({ ...vm, migratable: false }));
  }

  /**
   * The next plan for a queue that has the highest priority first: for as many from its head as have room now, or else
   * for one that room is made for. A `reserved` VM is not to start yet, and only keeps its room from those after it.
   * VMs that are placed together pack better, so the plan goes on past one that cannot start, until `isLate`.
   */
  async admit(
    queue: readonly Vm[],
    reserved: ReadonlySet<string> = new Set(),
    isLate = (): boolean => false,
  ): Promise<Admission> {
    const stuck = new Map<string, string>();
    const admitted: Vm[] = [];
    let best: Proposal | undefined;
    const startsAny = (): boolean => admitted.some(({ name }) => !reserved.has(name));
    const goesOn = async (batch: readonly Vm[]): Promise<boolean> => {
      let found = await this.attempt(this.unmoved, [...admitted, ...batch]);
      const hasRoom = typeof found !== 'string';
      if (!hasRoom) {
        const half = Math.ceil(batch.length / 2);
        if (batch.length > 1) return (await goesOn(batch.slice(0, half))) && goesOn(batch.slice(half));
        if (reserved.has(batch[0].name)) return true;
        if (startsAny() && isLate()) return false;
        found = await this.makeRoom([...admitted, ...batch]);
        // Those that have room must not wait for these moves, or for their approval.
        if (typeof found !== 'string' && startsAny()) return false;
      }
      if (typeof found === 'string') return (stuck.set(batch[0].name, found), true);
      best = found;
      admitted.push(...batch);
      return hasRoom;
    };
    const end = queue.findLastIndex(({ name }) => !reserved.has(name)) + 1;
    if (end > 0) await goesOn(queue.slice(0, end));
    return { proposal: startsAny() ? best : undefined, stuck };
  }

  /** Waiting for a person is the last resort. */
  private async makeRoom(vms: readonly Vm[]): Promise<Proposal | string> {
    const unasked = await this.makeRoomUnasked(vms);
    if (typeof unasked !== 'string' || this.movable.cluster === this.withApproval.cluster) return unasked;
    return this.attempt(this.withApproval, vms);
  }

  /** The jobs of the lowest priority make way first. */
  private async makeRoomUnasked(vms: readonly Vm[]): Promise<Proposal | string> {
    const moved = await this.attempt(this.movable, vms);
    const jobs = this.movable.jobs.filter(({ state, frozen }) => state === 'running' && frozen === undefined);
    if (typeof moved !== 'string' || jobs.length === 0) return moved;
    const wanted = wanting(this.movable, vms);
    const isEnough = (some: readonly { name: string }[]): boolean => {
      try {
        return some.length > 0 && fits(wanted, { jobs: Object.fromEntries(sleeping(some)) });
      } catch (error) {
        if (error instanceof InputError) return false;
        throw error;
      }
    };
    const evicted = fewestEvictions(
      jobs.sort((a, b) => b.priority - a.priority),
      isEnough,
    );
    return evicted ? this.attempt(this.movable, vms, evicted) : moved;
  }

  /** A plan that starts them all, or why there is none for the last of them. */
  private async attempt(
    snapshot: SchedulingSnapshot,
    vms: readonly Vm[],
    evicted: readonly { name: string }[] = [],
  ): Promise<Proposal | string> {
    const task = taskOf(wanting(snapshot, vms), {}, new Map(sleeping(evicted)));
    const broken = new Set(snapshot.unresolvedViolations.map(({ rule }) => rule));
    let result: PlanResult;
    try {
      result = await this.planner(task.cluster, task.goal, { live: true, bestEffort: broken.size > 0 });
    } catch (error) {
      if (error instanceof InputError) return error.message;
      throw error;
    }
    if (result.outcome === 'planned') return { ...task, plan: result.plan };
    const { plan, explanation } = result;
    const names = new Set(vms.map(({ name }) => name));
    const isOld = ({ rule, vms: atFault }: Violation): boolean =>
      broken.has(rule) && !atFault.some((vm) => names.has(vm));
    const starts = plan?.actions.filter((action) => action.kind === 'start' && names.has(action.vm));
    if (plan?.unmet.every(isOld) && starts!.length === names.size) return { ...task, plan };
    return broken.size === 0 || explanation.vms.includes(vms.at(-1)!.name) ? explanation.summary : NO_ROOM;
  }
}
