import type { Vm } from '../../core/cluster.ts';
import type { Action } from '../../core/plan.ts';
import { haPriorityOf } from '../../core/protection.ts';
import { brief } from '../../rules/input/fault.ts';
import { coalesce, timeOf } from '../clock.ts';
import type { Context } from '../context.ts';
import { besideOperations } from '../decide/beside-operations.ts';
import type { Planner, Proposal } from '../decide/plan-with-fallbacks.ts';
import { withLabels } from '../decide/reasons.ts';
import { draftOf } from '../decide/replanning.ts';
import { type OperationRow, replaceableRows, vmOf, whyQueued } from '../dispatch/operations.ts';
import type { FixedStep } from '../dispatch/projection.ts';
import type { Observation } from '../observe/observation.ts';
import type { VmChange } from '../observe/vm-history.ts';
import type { AutostartKeeper } from './autostart.ts';
import type { Protection } from './protection.ts';
import type { RequestParts } from './requests.ts';
import { raiseRestartAlarms } from './restart-alarms.ts';
import { inPriorityOrder, withoutStartsOf } from './restart-order.ts';
import { RestartPlanner } from './restart-plan.ts';

/** A VM that must wait is planned for again this often, and whenever room comes free. */
const RETRY_MS = 60_000;
/** Starts that have failed are tried anew after a time that doubles from the first of these to the second. */
const FIRST_RENEWAL_MS = 60_000;
const LONGEST_RENEWAL_MS = 600_000;
/** A restart needs a plan soon more than it needs a cheap one. */
const LONGEST_SEARCH_MS = 1500;
/** This many plans that others have overtaken, or starts of one VM that the recheck has turned down, are enough. */
const MOST_TRIES = 3;

export interface RestartParts extends RequestParts {
  readonly protection: Protection;
  readonly autostart: AutostartKeeper;
}

/** Why a protected VM is down, and whether that needs a person. */
export interface Wait {
  readonly why: string;
  readonly isStuck: boolean;
}

/** What has failed since `sinceMs` is avoided, for a time. `vms` were lost by then. */
interface Attempt {
  readonly sinceMs: number;
  readonly forMs: number;
  readonly vms: ReadonlySet<string>;
}

/** Restarts the protected VMs that were lost, highest priority first. */
export class Restarts {
  /** Plans for those that are not on their way yet. */
  readonly review: () => Promise<void> = coalesce(() => this.reconcile());
  private readonly context: Context;
  private readonly parts: RestartParts;
  private stuck: ReadonlyMap<string, string> = new Map();
  private fruitless?: { readonly signature: string; readonly atMs: number };
  private attempt?: Attempt;
  private readonly staleStarts = new Map<string, string[]>();

  constructor(context: Context, parts: RestartParts) {
    this.context = context;
    this.parts = parts;
    context.events.on('operationEnded', ({ action, plan }) => {
      if (plan.record.origin !== 'restart' || action.kind !== 'start' || action.status !== 'stale') return;
      this.staleStarts.set(action.vm, [...(this.staleStarts.get(action.vm) ?? []), action.message!]);
    });
    context.events.on('planEnded', ({ record }) => record.origin === 'restart' && this.noteRoomFreed());
  }

  /** When a round is next needed. */
  get dueAtMs(): number {
    const { protection } = this.parts;
    const retryAtMs = this.context.clock.nowMs() + RETRY_MS;
    return Math.min(...protection.lost().map(({ name }) => protection.pausedUntilMs(name) ?? retryAtMs));
  }

  noteRoomFreed(): void {
    this.fruitless = undefined;
  }

  /** Call it after each observation, before anything is dispatched. Only a controller restarts VMs, and no command. */
  takeIn(observation: Observation, changes: readonly VmChange[]): void {
    if (!this.context.setup().policy) return;
    this.parts.protection.update(observation);
    this.parts.autostart.review(observation);
    this.withdrawUnwanted();
    this.raiseAlarms();
    // The round under way may take long, and the next reports any error.
    if (changes.some(({ kind }) => kind === 'lost')) this.review().catch(() => {});
  }

  /** For each protected VM that is to be restarted, and whose start has not been sent. */
  waits(): Map<string, Wait> {
    const { protection, table } = this.parts;
    const lost = protection.lost();
    const rows = lost.length > 0 ? table.openRows().filter(({ action }) => action.kind === 'start') : [];
    const starts = new Map(rows.map((row) => [vmOf(row.action), row]));
    const waitOf = (vm: string, row?: OperationRow): Wait => {
      if (row?.plan.isApproved) return { why: whyQueued(row) ?? 'it is starting', isStuck: false };
      if (row) return { why: `plan ${row.plan.record.id} awaits approval`, isStuck: true };
      const untilMs = protection.pausedUntilMs(vm);
      if (untilMs !== undefined)
        return { why: `it keeps crashing, and rests until ${timeOf(untilMs)}`, isStuck: false };
      return { why: this.stuck.get(vm) ?? 'its restart is being planned', isStuck: this.stuck.has(vm) };
    };
    return new Map(lost.map(({ name }) => [name, waitOf(name, starts.get(name))]));
  }

  /** Nothing for a VM that is not protected. */
  viewOf(vm: Vm): { priority: number; waitsBecause?: string } | undefined {
    const priority = this.parts.protection.priorityOf(vm);
    if (priority === undefined) return undefined;
    const isLost = this.context.state.table('lostVms').has(vm.name);
    return { priority, waitsBecause: isLost ? this.waits().get(vm.name)?.why : undefined };
  }

  private raiseAlarms(): void {
    raiseRestartAlarms(this.context, this.parts.protection, this.parts.observer.latest!, this.waits());
  }

  /** An operator may have dismissed a VM, or ended its protection, while its start was queued. */
  private withdrawUnwanted(): void {
    const { table, approval, protection } = this.parts;
    for (const plan of table.plans.values()) {
      if (plan.record.origin !== 'restart') continue;
      const lost = new Set(protection.lost().map(({ name }) => name));
      const rows = replaceableRows(plan);
      const unwanted = rows.find(({ action }) => action.kind === 'start' && !lost.has(action.vm));
      if (!unwanted) continue;
      const why = `${vmOf(unwanted.action)} is no longer to be restarted`;
      approval.withdrawRows(plan, rows, why);
      this.noteRoomFreed();
      this.context.wake();
    }
  }

  private async reconcile(): Promise<void> {
    const { protection, approval, authority, scheduler, mayBegin } = this.parts;
    const lost = protection.lost();
    if (lost.length === 0) {
      [this.attempt, this.fruitless, this.stuck] = [undefined, undefined, new Map()];
      return approval.advise('restart', undefined);
    }
    const [mode, nowMs] = [this.context.mode(), this.context.clock.nowMs()];
    const { sinceMs } = this.renewedAttempt(lost, nowMs);
    const facts = lost.map((vm) => [
      vm.name,
      vm.state,
      vm.frozen,
      vm.ha,
      vm.autostart,
      protection.pausedUntilMs(vm.name),
    ]);
    const signature = JSON.stringify([facts, mode, mayBegin(), sinceMs]);
    if (signature === this.fruitless?.signature && nowMs < this.fruitless.atMs + RETRY_MS) return;
    const memo = (this.fruitless = { signature, atMs: nowMs });
    const stuck = new Map<string, string>();
    scheduler.hurry();
    try {
      if (mode === 'observe' || mayBegin()) await this.restart(sinceMs, stuck);
    } catch (error) {
      if (this.fruitless === memo) this.fruitless = undefined;
      throw error;
    }
    const obstacle = mode === 'observe' ? 'the mode is observe' : (authority.obstacle ?? this.context.state.problem);
    for (const { name } of obstacle === undefined ? [] : lost)
      if (!stuck.has(name)) stuck.set(name, `the controller cannot act: ${obstacle}`);
    this.stuck = stuck;
    this.raiseAlarms();
  }

  private renewedAttempt(lost: readonly Vm[], nowMs: number): Attempt {
    const last = this.attempt;
    const isNew = !last || lost.some(({ name }) => !last.vms.has(name));
    if (!isNew && nowMs < last.sinceMs + last.forMs) return last;
    this.staleStarts.clear();
    const forMs = isNew ? FIRST_RENEWAL_MS : Math.min(LONGEST_RENEWAL_MS, 2 * last.forMs);
    return (this.attempt = { sinceMs: nowMs - 1, forMs, vms: new Set(lost.map(({ name }) => name)) });
  }

  /** Enters plans until each VM has one, or has its reason in `stuck`. */
  private async restart(sinceMs: number, stuck: Map<string, string>): Promise<void> {
    const { observer, table, protection, approval, mayBegin } = this.parts;
    const { clock } = this.context;
    const planned = new Set<string>();
    for (let tries = 1; ;) {
      const [mode, sinceId] = [this.context.mode(), table.history.newestId];
      // Room that a restart awaits approval for is not given to one of a lower priority.
      const others = table.openRows(({ isApproved, record }) => !isApproved && record.origin !== 'restart');
      const fixed = table.fixedSteps(true, new Set(others));
      const { planner, queue } = this.prepare(fixed, sinceMs, stuck);
      // A start that has already come to nothing is for the next round, which the loop paces.
      if (queue.some(({ name }) => planned.has(name))) return this.noteRoomFreed();
      const reserved = new Set(queue.map(({ name }) => name).filter((vm) => protection.pausedUntilMs(vm)));
      const lateAtMs = clock.nowMs() + LONGEST_SEARCH_MS;
      const admission = await planner?.admit(queue, reserved, () => clock.nowMs() >= lateAtMs);
      for (const [vm, why] of admission?.stuck ?? []) stuck.set(vm, why);
      const proposal = admission?.proposal && this.finished(admission.proposal, reserved, fixed);
      // The recheck would go by the monitor's guess at the demand of a VM that does not run.
      const draft = proposal && { ...draftOf(proposal, 'restart'), allowsCpuOverload: true };
      if (mode === 'observe') return approval.advise('restart', draft);
      if (!draft || !mayBegin()) return;

      const starts = draft.actions.flatMap((action) => (action.kind === 'start' ? action.vm : []));
      const lost = new Set(protection.lost().map(({ name }) => name));
      if (mode !== this.context.mode() || observer.problem !== undefined || !starts.every((vm) => lost.has(vm)))
        return (this.noteRoomFreed(), this.context.wake());
      if (approval.isOvertaken(draft, sinceId) && tries++ < MOST_TRIES) continue;
      for (const vm of starts) planned.add(vm);
      // A start alone is what the operator asked for with `ha`, and what the VM's autostart would have done unasked.
      const isApproved = mode === 'auto' || starts.length === draft.actions.length;
      approval.submit({ draft, proposal, beside: fixed }, isApproved ? 'auto' : undefined);
    }
  }

  /** The VMs that are left to plan for, as the planner is to see them. */
  private prepare(
    fixed: readonly FixedStep[],
    sinceMs: number,
    stuck: Map<string, string>,
  ): { planner?: RestartPlanner; queue: Vm[] } {
    const { observer, builder, protection } = this.parts;
    const { timeLimitMs, planLifetimeMs, wishes } = this.context.setup();
    const starting = new Set(fixed.flatMap(({ step }) => (step.kind === 'start' ? step.vm : [])));
    const lost = protection.lost();
    const left = lost.filter(({ name }) => !starting.has(name) && !stuck.has(name));
    if (left.length === 0) return { queue: [] };
    const view = { sinceMs, hosts: [], heedsRejections: true };
    // A simulation has nobody to ask for approval, and so gives a plan no time to wait.
    const { snapshot, avoidance } = builder.build(observer.latest!, fixed, view, planLifetimeMs > 0);
    const demands = new Map(lost.map((vm) => [vm.name, protection.demandOf(vm)]));
    const vms = snapshot.cluster.vms.map((vm) => (demands.has(vm.name) ? { ...vm, cpu: demands.get(vm.name)! } : vm));
    const byName = new Map(vms.map((vm) => [vm.name, vm]));
    const queue = left.flatMap(({ name }) => {
      const vm = byName.get(name)!;
      const why = vm.frozen ?? this.whyHeld(name);
      if (why !== undefined) stuck.set(name, why);
      return why === undefined && vm.state === 'waiting' ? vm : [];
    });

    const labels = new Map(avoidance.bans.map(({ rule, reason }) => [rule, reason]));
    const bonds = queue.flatMap(({ name, restartBlockedBy, autostart }) => {
      const host = protection.lostOn(name);
      // A host that has just rebooted may be about to autostart it.
      const bond = autostart === 'on' ? 'its autostart' : restartBlockedBy;
      if (bond === undefined || host === undefined) return [];
      const rule = { fence: { vms: name, hosts: host } };
      labels.set(rule, `what ties it to ${host} (${bond})`);
      return rule;
    });
    // A simulation's planner is bounded by work.
    const maxTimeMs = timeLimitMs < Infinity ? Math.min(timeLimitMs, LONGEST_SEARCH_MS) : timeLimitMs;
    const search: Planner = (cluster, goal, options) => this.context.planner(cluster, goal, { ...options, maxTimeMs });
    const labelled = withLabels(search, (rule) => labels.get(rule));
    const planner = new RestartPlanner(
      besideOperations(labelled, fixed, observer.latest!, () => []),
      {
        ...snapshot,
        cluster: { ...snapshot.cluster, vms },
        operator: { rules: [...snapshot.operator.rules!, ...bonds], preferences: wishes?.preferences },
      },
    );
    return { planner, queue };
  }

  private whyHeld(vm: string): string | undefined {
    const host = this.parts.protection.strandedOn(vm);
    if (host !== undefined) return `${host} was removed from the configuration, and may still be running it`;
    return this.staleStarts.get(vm)?.[MOST_TRIES - 1];
  }

  /** In order of priority, and with an operator's reasons. */
  private finished(proposal: Proposal, reserved: ReadonlySet<string>, fixed: readonly FixedStep[]): Proposal {
    const { vms } = this.parts.observer.latest!;
    const lostVms = this.context.state.table('lostVms');
    const priorityOf = (vm: string): number | undefined => haPriorityOf(vms.get(vm) ?? {});
    const plan = inPriorityOrder(withoutStartsOf(proposal.plan, reserved), fixed, priorityOf);
    const restarted = brief(plan.actions.flatMap((action) => (action.kind === 'start' ? action.vm : [])));
    const jobs = new Map(proposal.cluster.vms.map(({ name, job }) => [name, job]));
    const reasonOf = (action: Action): string => {
      if (action.kind === 'start')
        return `${lostVms.get(action.vm)}, and is protected (priority ${priorityOf(action.vm)})`;
      if (action.kind === 'suspend')
        return `job ${jobs.get(action.vm)} is suspended to make room to restart ${restarted}`;
      return `makes room to restart ${restarted}`;
    };
    return {
      ...proposal,
      plan: { ...plan, actions: plan.actions.map((each) => ({ ...each, reason: reasonOf(each) })) },
    };
  }
}
