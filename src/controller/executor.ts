import type { Vm } from '../core/cluster.ts';
import { memoize } from '../core/collections.ts';
import type { Action, ActionGraph, Join } from '../core/plan.ts';
import type { ActionResult, ExecuteOptions, Execution } from './execution.ts';
import { observeWithDeadline } from './observer.ts';
import { Operator } from './operator.ts';
import type { FreshState } from './recheck.ts';

type Suspend = Extract<Action, { kind: 'suspend' }>;
type Resume = Extract<Action, { kind: 'resume' }>;
type Verdict = Omit<ActionResult, 'action' | 'endedAtMs'>;

/**
 * Carries out a plan. Each action starts once those it depends on are done and a fresh observation shows that it is
 * still safe. A failure stops only its dependants. Resolves when nothing is under way any more.
 */
export function execute(plan: ActionGraph, options: ExecuteOptions): Promise<Execution> {
  return new Run(plan, options).finish();
}

class Run {
  private readonly plan: ActionGraph;
  private readonly options: ExecuteOptions;
  private readonly operator: Operator;
  private readonly planned = new Map<string, Vm>();
  private readonly results = new Map<string, Promise<ActionResult>>();
  /** For each resume, the resumes that are unpaused with it. */
  private readonly resumedWith = new Map<string, readonly Resume[]>();
  private readonly unpausings = new Map<readonly Resume[], Promise<boolean>>();
  /** For each host, the memory of the VMs sent there. */
  private readonly arrivals = new Map<string, Map<string, number>>();
  /** VMs that may be paused because of this execution. */
  private readonly paused = new Set<string>();
  private readonly joins: ReadonlyMap<string, Join>;
  private readonly awaitJoin = memoize(({ id, actions }: Join) => this.awaitDependencies({ id, after: actions }));

  constructor(plan: ActionGraph, options: ExecuteOptions) {
    this.joins = new Map(plan.joins?.map((join) => [join.id, join]));
    this.plan = plan;
    this.options = options;
    this.operator = new Operator(options);
    for (const vm of options.cluster?.vms ?? []) if (vm.state === 'waiting') this.planned.set(vm.name, vm);
  }

  async finish(): Promise<Execution> {
    const results = await Promise.all(this.launch());
    await Promise.all(this.unpausings.values());
    const reading = await observeWithDeadline(this.options.monitor, this.operator.clock);
    const { refusal } = this.operator;
    let status: Execution['status'] = 'failed';
    if (refusal !== undefined) status = 'refused';
    else if (this.paused.size === 0 && results.every((result) => result.status === 'done')) status = 'done';
    else if (this.options.signal?.aborted) status = 'stopped';
    return { status, refusal, results, leftPaused: [...this.paused], cluster: reading.ok ? reading.value : undefined };
  }

  private launch(): Promise<ActionResult>[] {
    const { actions, barriers } = this.plan;
    const byId = new Map(barriers.length ? actions.map((action) => [action.id, action]) : []);
    const groups = new Map<string, Action[]>();
    for (const barrier of barriers) {
      const members = barrier.actions.map((id) => byId.get(id)!);
      for (const id of barrier.actions) groups.set(id, members);
    }
    const pausings = new Map<Action[], Promise<Verdict | undefined>>();
    const all = actions.map((action) => {
      const group = groups.get(action.id);
      if (action.kind === 'resume') this.resumedWith.set(action.id, (group ?? [action]) as Resume[]);
      if (action.kind === 'suspend' && group && !pausings.has(group)) {
        pausings.set(group, this.pauseJob(group as Suspend[]));
      }
      const result = this.run(action, group && pausings.get(group));
      this.results.set(action.id, result);
      return result;
    });
    for (const resumes of new Set(this.resumedWith.values())) this.unpausings.set(resumes, this.unpauseJob(resumes));
    return all;
  }

  private async run(action: Action, pausing?: Promise<Verdict | undefined>): Promise<ActionResult> {
    const blocked = await (pausing ?? this.awaitDependencies(action));
    // A paused job is saved even after a stop signal: its suspension is one operation, and is under way.
    const verdict = blocked ?? (await (pausing ? this.send(action) : this.recheckAndSend(action)));
    if (action.kind === 'suspend' && this.paused.has(action.vm)) {
      if (verdict.status === 'done') this.paused.delete(action.vm);
      else await this.unpause(action.vm, action.from, action);
    }
    const result = { action, ...verdict, endedAtMs: this.operator.clock.nowMs() };
    this.options.onEvent?.({ type: 'ended', result });
    return result;
  }

  private async awaitDependencies({ id: waiter, after }: Pick<Action, 'id' | 'after'>): Promise<Verdict | undefined> {
    for (const id of after) {
      const join = this.joins.get(id);
      if (join) {
        const blocked = await this.awaitJoin(join);
        if (blocked) return blocked;
        continue;
      }
      const result = await this.results.get(id);
      if (!result) throw new Error(`Action ${waiter} is listed before ${id}, which it depends on.`);
      if (result.status !== 'done') return this.halted() ?? { status: 'skipped', message: `${id} was not done` };
    }
    for (const id of after) {
      const resumes = this.resumedWith.get(id);
      if (resumes?.[0].id !== id || !resumes.every((resume) => after.includes(resume.id))) continue;
      if (!(await this.unpausings.get(resumes))) return { status: 'skipped', message: `${id} was not unpaused` };
    }
    return this.halted();
  }

  private halted(): Verdict | undefined {
    const { refusal } = this.operator;
    if (refusal !== undefined) return { status: 'skipped', message: `refused: ${refusal}` };
    return this.options.signal?.aborted ? { status: 'skipped', message: 'stopped on request' } : undefined;
  }

  private recheck(action: Action, state: FreshState | string): Verdict | undefined {
    if (typeof state === 'string') return { status: 'stale', message: state };
    const message =
      'vm' in action
        ? state.obstacleTo(
            action,
            this.planned.get(action.vm),
            'to' in action ? this.arrivals.get(action.to) : undefined,
          )
        : state.obstacleTo(action, undefined, this.arrivals.get(action.host));
    return this.halted() ?? (message === undefined ? undefined : { status: 'stale', message });
  }

  private async recheckAndSend(action: Action): Promise<Verdict> {
    const state = await this.operator.observe();
    const blocked = this.recheck(action, state);
    if (blocked || typeof state === 'string') return blocked!;
    if (action.kind === 'start' || action.kind === 'migrate' || action.kind === 'resume') {
      const { memoryMiB } = state.vms.get(action.vm) ?? this.planned.get(action.vm)!;
      const arrivals = this.arrivals.get(action.to) ?? new Map<string, number>();
      this.arrivals.set(action.to, arrivals.set(action.vm, memoryMiB));
    }
    return this.send(action);
  }

  private async send(action: Action): Promise<Verdict> {
    let startedAtMs: number | undefined;
    const outcome = await this.operator.perform(action, action, () => {
      startedAtMs = this.operator.clock.nowMs();
      if (action.kind === 'resume') this.paused.add(action.vm);
      this.options.onEvent?.({ type: 'started', action });
    });
    if (!outcome.ok) {
      const { message, permanent } = outcome;
      return { status: startedAtMs === undefined ? 'skipped' : 'failed', message, permanent, startedAtMs };
    }
    if ('from' in action && action.from !== undefined && action.kind !== 'resume') {
      this.arrivals.get(action.from)?.delete(action.vm);
    }
    return { status: 'done', startedAtMs };
  }

  /** Resolves to why none of the job's VMs may be saved, or to nothing once all are paused. */
  private async pauseJob(suspends: readonly Suspend[]): Promise<Verdict | undefined> {
    const waited = await this.awaitDependencies(suspends[0]);
    if (waited) return waited;
    const state = await this.operator.observe();
    const blocked = suspends.map((suspend) => this.recheck(suspend, state)).find(Boolean);
    if (blocked || typeof state === 'string') return blocked;
    const pauses = suspends
      // A VM that someone else paused is not ours to unpause if the suspension fails.
      .filter(({ vm }) => !state.vms.get(vm)?.paused)
      .map(async (suspend): Promise<Verdict | undefined> => {
        const { vm, from: host } = suspend;
        const outcome = await this.operator.perform({ kind: 'pause', vm, host }, suspend, () => this.paused.add(vm));
        return outcome.ok ? undefined : { status: 'failed', message: `${vm} was not paused: ${outcome.message}` };
      });
    const failure = (await Promise.all(pauses)).find(Boolean);
    return this.halted() ?? failure;
  }

  /** Unpauses whatever was restored, even if that is only a part of the job. */
  private async unpauseJob(resumes: readonly Resume[]): Promise<boolean> {
    const results = await Promise.all(resumes.map(({ id }) => this.results.get(id)!));
    const unpaused = await Promise.all(
      resumes.map(async (resume, index) => {
        const { vm, to } = resume;
        if (results[index].status === 'done') return this.unpause(vm, to, resume);
        if (!this.paused.has(vm)) return false;
        // After a failed resume the VM is paused only if the monitor missed its arrival.
        const state = await this.operator.observe();
        if (typeof state !== 'string' && state.isAsleepAwayFrom(vm, to)) this.paused.delete(vm);
        else await this.unpause(vm, to, resume);
        return false;
      }),
    );
    return unpaused.every(Boolean);
  }

  private async unpause(vm: string, host: string, action: Action): Promise<boolean> {
    const unpaused = await this.operator.unpause(vm, host, action);
    if (unpaused) this.paused.delete(vm);
    return unpaused;
  }
}
