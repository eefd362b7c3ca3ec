/** Plans for what an operator asks: a drain, or a file's wishes. Each has a plan of its own, beside the policy's. */
import type { Cluster, MigrationMethod } from '../../core/cluster.ts';
import { InputError } from '../../core/input-error.ts';
import type { Problem } from '../../core/problem.ts';
import type { PlanOptions, PlanResult } from '../../planner/options.ts';
import { compile } from '../../rules/compile.ts';
import { withDefaultRules } from '../../rules/defaults.ts';
import type { Goal } from '../../rules/goal.ts';
import { isMapping } from '../../rules/input/values.ts';
import type { Authority } from '../authority.ts';
import { serialiser } from '../clock.ts';
import { type Context, Refusal } from '../context.ts';
import { besideOperations } from '../decide/beside-operations.ts';
import type { Planner, Proposal } from '../decide/plan-with-fallbacks.ts';
import { onlyPaces } from '../decide/policy-context.ts';
import { withLabels } from '../decide/reasons.ts';
import { draftOf, withdrawOutdated } from '../decide/replanning.ts';
import type { Scheduler, SchedulerParts } from '../decide/scheduler.ts';
import { jobsByName, type PlanningTask, type SchedulingSnapshot, switchesOf, taskOf } from '../decide/snapshot.ts';
import { describeStep, type LivePlan, placesOf } from '../dispatch/operations.ts';
import type { PlanTerms } from '../state/plan-record.ts';
import {
  checkNames,
  drainReasonOf,
  type DrainRequest,
  type Evacuation,
  evacuationOf,
  methodsOf,
} from './evacuation.ts';
import { planMaintenance, planWithinCpu } from './overload.ts';
import type { Repairs } from './repairs.ts';
import { impatient, type Patience, scaled } from '../decide/impatient.ts';

/** After this many plans that others have overtaken, the next goes into the table, and its rechecks decide. */
const MOST_TRIES = 4;

/** An operator is waiting, so a drain's searches together take about a second, unless they state a limit. */
const FOR_A_DRAIN: Patience = { withPlanMs: 1200 };
const BEFORE_SUSPENDING: Patience = { ...FOR_A_DRAIN, withoutPlanMs: 700 };
const AFTER_SUSPENDING: Patience = { withPlanMs: 400 };
/** That is for up to so many VMs. More get longer in proportion: a search that is cut short early gains nothing. */
const VMS_OF_A_SMALL_DRAIN = 40;

export interface Request {
  readonly drain?: DrainRequest;
  /** Without a drain: the cluster with what the operator adds to it, and their goal. */
  readonly task?: (cluster: Cluster) => PlanningTask;
  /** Without a drain: false refuses a plan that leaves a host short of CPU. */
  readonly allowsCpuOverload?: boolean;
  /** Narrows the search, or words its answer. */
  readonly refine?: (planner: Planner) => Planner;
  /** True to cure hosts that were overloaded already. Otherwise they may stay so, and get no worse. */
  readonly curesOverloads?: boolean;
  /** `command` awaits its caller's approval in any mode. `drain` is approved as the policy's plans are. */
  readonly origin: 'command' | 'drain';
  /** When it was first asked. What has failed since then is not tried again. */
  readonly sinceMs: number;
  /** True to move the VMs that need approval too. A command's plan always may. */
  readonly asksApproval?: boolean;
  readonly bestEffort?: boolean;
  readonly dryRun?: boolean;
  readonly timeLimitMs?: number;
  readonly deadlineMs?: number;
  readonly signal?: AbortSignal;
}

export interface RequestAnswer extends PlanningTask, Partial<Pick<Evacuation, 'staying' | 'leavesFrozen'>> {
  readonly result: PlanResult;
  /** In the table, unless there is nothing to do or it is a dry run. */
  readonly plan?: LivePlan;
  /** True when it was planned around failures, so that nothing is proved impossible. */
  readonly isAfterFailures: boolean;
  /** Operations of other plans on the drained hosts, which must end before those are empty. */
  readonly underWay: readonly string[];
}

export interface RequestParts extends Omit<SchedulerParts, 'queue' | 'backoff'> {
  readonly authority: Authority;
  readonly repairs: Repairs;
  readonly scheduler: Scheduler;
}

/** A label may match more than was meant, so outside jobs only a name can stop or suspend a VM. */
function refuseUnnamedStops({ cluster, wanted, wantedBy }: Problem, goal: Goal): void {
  const named = new Set<unknown>(Object.keys(goal.vms ?? {}));
  for (const rule of goal.rules ?? []) {
    for (const [kind, body] of Object.entries<unknown>(rule)) {
      if (!['ready', 'sleeping', 'killed'].includes(kind)) continue;
      for (const name of [isMapping(body) ? body.vms : body].flat()) named.add(name);
    }
  }
  for (const [index, by] of wantedBy) {
    const { name, job } = cluster.vms[index];
    if (wanted[index] === 'running' || job !== undefined || named.has(name)) continue;
    throw new InputError(
      `${name} would be ${wanted[index]} because ${by}. It is in no job, so ask for that by its name.`,
    );
  }
}

export class Requests {
  private readonly context: Context;
  private readonly parts: RequestParts;
  private readonly inTurn = serialiser();
  private planning?: DrainRequest;

  constructor(context: Context, parts: RequestParts) {
    this.context = context;
    this.parts = parts;
  }

  /** How the operators have chosen to move VMs, for the drains that stand, are under way or are being planned. */
  chosenMethods(): Map<string, MigrationMethod> {
    const { table, observer } = this.parts;
    const { latest } = observer;
    // A choice ends when its VM has left the host, however long that stays in maintenance.
    const standing = [...this.context.state.table('drains')].flatMap(([host, { choices = {} }]) =>
      methodsOf({ hosts: [host], choices }, latest?.cluster).filter(
        ([vm]) => !latest || latest.vms.get(vm)?.host === host,
      ),
    );
    // No other drain may use what an operator has yet to agree to.
    const plans = [...table.plans.values()].filter(({ isApproved }) => isApproved || !this.planning);
    const asked = [
      ...plans.flatMap(({ record }) => record.maintenance ?? []),
      ...(this.planning ? [this.planning] : []),
    ];
    return new Map([...standing, ...asked.flatMap((drain) => methodsOf(drain, latest?.cluster))]);
  }

  plan(request: Request): Promise<RequestAnswer> {
    // The policy's search ends soon, since the two share a planner.
    this.parts.scheduler.hurry();
    return this.inTurn(async () => {
      const { authority, repairs, observer } = this.parts;
      if (!request.dryRun) {
        await authority.update();
        if (this.context.mode() === 'observe') throw new Refusal(409, 'the controller is in observe mode');
        if (!authority.mayAct) throw new Refusal(409, `nothing was changed: ${authority.obstacle}`);
      }
      await repairs.whenIdle();
      // Which VMs have local storage is known only from a reading.
      if (request.drain?.choices.copyAllStorage && !observer.latest) await observer.refresh();
      this.planning = request.drain;
      try {
        for (let tries = 1; ; tries++) {
          const answer = await this.attempt(request, tries < MOST_TRIES);
          if (answer) return answer;
        }
      } finally {
        this.planning = undefined;
      }
    });
  }

  /** Resolves to nothing if it must be made again. */
  private async attempt(request: Request, mayRetry: boolean): Promise<RequestAnswer | undefined> {
    const { observer, table, builder, approval, mayBegin } = this.parts;
    const { drain, origin, sinceMs, deadlineMs } = request;
    await observer.fresh();
    const [observation, mode, sinceId] = [observer.latest!, this.context.mode(), table.history.newestId];
    if (drain && origin === 'command') checkNames(observation.cluster, drain);
    const fixed = table.fixedSteps(origin === 'drain' && mode === 'recommend');
    const view = { sinceMs, hosts: drain?.hosts ?? [], heedsRejections: origin === 'drain' };
    const { snapshot, avoidance } = builder.build(
      observation,
      fixed,
      view,
      origin === 'command' || request.asksApproval,
    );
    const bans = new Map(avoidance.bans.map(({ rule, reason }) => [rule, reason]));
    const mayOverload = drain ? drain.choices.allowCpuOverload : (request.allowsCpuOverload ?? true);
    const drained = new Set<string | undefined>(drain?.hosts);
    const leaving = snapshot.cluster.vms.filter(({ state, host }) => state === 'running' && drained.has(host));
    const patienceFactor = Math.max(1, leaving.length / VMS_OF_A_SMALL_DRAIN);
    const plannerWith = (patience?: Patience): Planner => {
      const { planner, clock } = this.context;
      const isPatient = !patience || request.timeLimitMs !== undefined;
      const timed = isPatient ? planner : impatient(planner, clock, scaled(patience, patienceFactor));
      const labelled = withLabels(timed, (rule) => bans.get(rule));
      const beside = besideOperations(labelled, fixed, observation, () => []);
      return request.refine?.(beside) ?? beside;
    };
    // One VM that has failed everywhere is no reason to abandon the rest of what was agreed.
    const bestEffort = request.bestEffort || avoidance.any;
    const { timeLimitMs, signal } = request;
    const options: PlanOptions = {
      live: true,
      bestEffort,
      timeLimitMs,
      maxTimeMs: this.context.setup().timeLimitMs,
      signal,
    };
    const search = ({ cluster, goal }: PlanningTask, patience?: Patience): Promise<PlanResult> =>
      request.curesOverloads
        ? plannerWith()(cluster, goal, options)
        : planMaintenance(plannerWith(patience), cluster, goal, options, mayOverload);

    let task = this.taskOf(request, snapshot, []);
    let result: PlanResult | undefined;
    if (drain && this.context.setup().policy && snapshot.jobs.some(({ state }) => state === 'running')) {
      // Room that the search does not find at once is made by the jobs that the policy would suspend.
      const { cluster, goal } = task;
      const yielding = this.jobsThatYield(snapshot, task);
      const first = mayOverload
        ? await search(task, FOR_A_DRAIN)
        : await planWithinCpu(plannerWith(BEFORE_SUSPENDING), cluster, goal, { ...options, bestEffort: false });
      if (first.outcome === 'planned') result = first;
      else if ((await yielding).length > 0) {
        const roomier = this.taskOf(request, snapshot, await yielding);
        const other = await search(roomier, AFTER_SUSPENDING);
        if (other.outcome === 'planned') [task, result] = [roomier, other];
      }
    }
    result ??= await search(task, drain && FOR_A_DRAIN);
    if (drain && result.plan) {
      const jobs = new Map(task.cluster.vms.map(({ name, job }) => [name, job]));
      const actions = result.plan.actions.map((action) => ({
        ...action,
        reason: drainReasonOf(action, drain.hosts, 'vm' in action ? jobs.get(action.vm) : undefined),
      }));
      result = { ...result, plan: { ...result.plan, actions } };
    }
    const underWay = fixed
      .filter(({ step }) => placesOf(step).some((host) => drain?.hosts.includes(host)))
      .map(({ step }) => describeStep(step));
    const answer = { ...task, result, isAfterFailures: avoidance.any, underWay };
    if (!result.plan?.actions.length || request.dryRun || signal?.aborted) return answer;

    const proposal: Proposal = { cluster: task.cluster, goal: task.goal, plan: result.plan };
    const maintenance =
      drain && origin === 'command'
        ? { hosts: drain.hosts, choices: { ...drain.choices, shutDown: undefined } }
        : undefined;
    const allowsCpuOverload = !request.curesOverloads && mayOverload;
    const paces = task.paces?.length ? task.paces : undefined;
    const draft = { ...draftOf(proposal, origin), maintenance, allowsCpuOverload, deadlineMs, paces };
    if (!mayBegin() || this.context.mode() === 'observe')
      throw new Refusal(409, 'nothing was changed: the controller can no longer act');
    const isCalledOff =
      origin === 'drain' && !drain!.hosts.every((host) => this.context.state.table('drains').has(host));
    if (isCalledOff) return answer;
    if (
      mayRetry &&
      (approval.isOvertaken(draft, sinceId) || (origin === 'drain' && withdrawOutdated(this.parts, draft, fixed)))
    )
      return undefined;
    const isApproved = origin === 'drain' && this.context.mode() === 'auto';
    return { ...answer, plan: approval.submit({ draft, proposal, beside: fixed }, isApproved ? 'auto' : undefined) };
  }

  /** The request's own goal cannot weaken the rules in force, nor change the state of a job that the controller runs. */
  private taskOf(
    { drain, task }: Request,
    snapshot: SchedulingSnapshot,
    suspended: readonly string[],
  ): PlanningTask & Partial<Evacuation> & Pick<PlanTerms, 'paces'> {
    const base = taskOf(snapshot, {}, new Map(suspended.map((job) => [job, 'sleeping'])));
    const own = drain ? evacuationOf(base.cluster, drain) : task!(base.cluster);
    const goal: Goal = {
      ...own.goal,
      jobs: { ...own.goal.jobs, ...base.goal.jobs },
      rules: withDefaultRules([...(own.goal.rules ?? []), ...base.goal.rules!]),
      preferences: [...(own.goal.preferences ?? []), ...base.goal.preferences!],
    };
    const problem = compile(own.cluster, goal, 'cost', { live: true });
    refuseUnnamedStops(problem, goal);
    for (const vm of problem.wantedBy.keys()) {
      const { name } = own.cluster.vms[vm];
      const job = this.parts.tracker.jobOf(name);
      if (job !== undefined && !suspended.includes(job))
        throw new Refusal(
          409,
          `${name} belongs to job ${job}, which the controller runs. Hold, release or cancel that instead.`,
        );
    }
    return { ...own, goal, paces: own.goal.rules?.filter(onlyPaces) };
  }

  /** The running jobs that the policy would suspend if the drain were among its rules. */
  private async jobsThatYield(snapshot: SchedulingSnapshot, { goal }: PlanningTask): Promise<string[]> {
    const rules = [...snapshot.operator.rules!, goal.rules![0]];
    const drained = {
      ...snapshot,
      operator: { rules },
      jobs: snapshot.jobs.filter(({ state }) => state === 'running'),
    };
    const { decision } = await this.parts.policy.whatIf(drained);
    const { wanted } = switchesOf(drained, decision);
    return [...wanted].flatMap(([job, state]) => (state === 'sleeping' && jobsByName(drained).has(job) ? job : []));
  }
}
