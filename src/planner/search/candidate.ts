import { NOWHERE, type Problem, type Step } from '../../core/problem.ts';
import { inPlanOrder } from '../graph/graph.ts';
import { Assignment } from './assignment.ts';
import { ExactTiming } from './timing/exact-timing.ts';
import { FailoverShortfall } from './terms/failover-shortfall.ts';
import { HostTiming } from './timing/host-timing.ts';
import { Legs, vmOfLeg } from './timing/legs.ts';
import { ListScheduler } from './timing/list-scheduler.ts';
import { Space } from './space.ts';
import type { Timing } from './timing/timing.ts';

const NO_HOSTS: readonly number[] = [];

/** What one VM does. A list of these, for the VMs that act, is all that is needed to rebuild a candidate. */
export interface Route {
  readonly vm: number;
  readonly to: number;
  readonly via: number;
  readonly rank: number;
  /** When it is meant to begin, which decides who has which migration slot. */
  readonly start: number;
}

/** The routes that a plan's steps take. A detour that the search cannot express is cut short. */
export function routesOf(steps: readonly Step[], exact: boolean): Route[] {
  const routes = new Map<number, Route>();
  for (const { kind, vm, from, to, start, end } of inPlanOrder(steps)) {
    if (vm < 0) continue;
    const via = kind === 'migrate' && routes.has(vm) ? from : NOWHERE;
    // Exact timing repeats a plan from the order of its starts. Otherwise ranks are on the scale of durations.
    const rank = exact ? start + (end - start) / 1024 : end;
    routes.set(vm, { vm, rank, start, ...routes.get(vm), to, via });
  }
  return [...routes.values()];
}

/** A plan in the making: an assignment and its timing, changed together. It may still have faults. */
export class Candidate {
  readonly space: Space;
  readonly assignment: Assignment;
  readonly legs: Legs;
  timing: Timing;
  /** Whether actions are timed under every rule, or host by host. */
  exact = false;
  /** The weight of an action that cannot start in time, and of a unit of failover shortfall. */
  faultWeight: number;
  /** Whether the last `settle` was refused for a cycle of waits or a runaway delay. */
  deadlocked = false;
  private readonly scheduler: ListScheduler;
  private failover: FailoverShortfall | undefined;
  private failoverShortfall = 0;
  private readonly changedVms: number[] = [];

  constructor(problem: Problem, bestEffort: boolean) {
    this.space = new Space(problem);
    this.assignment = new Assignment(this.space, bestEffort);
    this.legs = new Legs(this.assignment);
    this.timing = new HostTiming(this.legs);
    this.scheduler = new ListScheduler(this.legs);
    this.faultWeight = this.assignment.baseWeight;
  }

  get valid(): boolean {
    return this.assignment.valid && !this.hasGlobalFaults;
  }

  /** Faults that belong to no one place or rule. */
  get hasGlobalFaults(): boolean {
    return this.timing.faults > 0 || (this.failoverShortfall > 0 && this.assignment.mendingWorth === 0);
  }

  /** What valid candidates are ranked by. In a best-effort search, mending more comes before any saving. */
  get worth(): number {
    const { assignment } = this;
    const unmet = assignment.mendingWorth > 0 ? assignment.shortfall + this.failoverShortfall : 0;
    return this.timing.total + assignment.penalty + unmet * assignment.mendingWorth * 1000;
  }

  /** Hosts from which a move may bring N+1 nearer. */
  get troubledHosts(): readonly number[] {
    return this.failover?.troubled ?? NO_HOSTS;
  }

  /** How many actions and hosts a try looks at, beyond those that it changes. */
  get sizeOfTry(): number {
    return (this.exact ? this.legs.active.items.length : 0) + (this.failover ? this.space.hostCount : 0);
  }

  /** From now on, judge N+1 too, for one more host whose loss the state would not survive. False if there is none. */
  heedFailover(): boolean {
    const rules = this.space.problem.primitives.filter((each) => each.kind === 'failover');
    if (rules.length > 0) this.failover ??= new FailoverShortfall(this.space, rules);
    return this.findsNewRisk();
  }

  /** Once N+1 is judged, whether the present state turns out to put one more host at risk. */
  findsNewRisk(): boolean {
    if (!this.failover?.widen(this.assignment.hosts)) return false;
    this.failoverShortfall = this.failover.measure(this.assignment.hosts);
    return true;
  }

  /**
   * What the assignment's tentative changes could save beyond their own `delta`. The changed VMs' own waits count in
   * full. Those of their neighbours seldom all vanish, and count by the share `hope`.
   */
  hiddenSavings(hope = 1): number {
    const { changed, oldTo, to } = this.assignment;
    const { waitPrice } = this.timing;
    const { legs, space } = this;
    const { origin } = space.problem;
    let own = 0;
    let savings = 0;
    for (let change = 0; change < changed.length; change++) {
      const vm = changed[change];
      if (legs.active.has(2 * vm))
        own += legs.price(2 * vm, this.timing.start[2 * vm]) - space.price(vm, legs.to[2 * vm], NOWHERE);
      if (oldTo[change] >= 0) savings += waitPrice[oldTo[change]];
      if (origin[vm] >= 0 && origin[vm] !== oldTo[change] && origin[vm] !== to[vm]) savings += waitPrice[origin[vm]];
      if (legs.active.has(2 * vm + 1)) savings += waitPrice[legs.to[2 * vm]];
      if (to[vm] !== origin[vm] || !legs.active.has(2 * vm) || !legs.migrates(2 * vm)) continue;
      const behind = legs.outOf[origin[vm]].length - 1;
      if (behind >= space.slotsPerHost)
        own += space.perSecond * legs.seconds[2 * vm] * Math.floor(behind / space.slotsPerHost);
    }
    return (this.timing.faults + this.failoverShortfall) * this.faultWeight + own + hope * savings;
  }

  /**
   * Times the assignment's tentative changes, and commits them if they add no more than `allowance` in all.
   * Otherwise they are undone.
   */
  settle(allowance: number): boolean {
    const { assignment, timing, legs, changedVms } = this;
    const { total, faults } = timing;
    while (changedVms.length > 0) changedVms.pop();
    let untimedPrice = 0;
    for (const vm of assignment.changed) {
      if (changedVms.includes(vm)) continue;
      changedVms.push(vm);
      untimedPrice += this.space.price(vm, assignment.to[vm], assignment.via[vm]) - legs.untimedPrice(vm);
    }
    const limit = total + allowance - (assignment.delta - untimedPrice);
    const room = limit + (faults + this.failoverShortfall) * this.faultWeight;
    this.deadlocked = !timing.update(changedVms, room);
    let spare = this.deadlocked ? -1 : room - timing.total - timing.faults * this.faultWeight;
    const shortfall =
      spare >= 0 && this.failover ? this.failover.measure(assignment.hosts, spare / this.faultWeight, changedVms) : 0;
    spare -= shortfall * this.faultWeight;
    if (timing.faults > faults || shortfall > this.failoverShortfall) spare -= assignment.stakes?.gainAtRisk ?? 0;
    if (spare >= 0 && !this.deadlocked) {
      this.failoverShortfall = shortfall;
      assignment.commit();
      timing.commit();
      return true;
    }
    this.deadlocked ||= timing.faults > faults;
    assignment.undo();
    timing.undo(changedVms);
    return false;
  }

  routes(): Route[] {
    const { to, via, rank } = this.assignment;
    const starts = this.plannedStarts;
    return this.legs.active.items
      .filter((leg) => leg % 2 === 0 && this.space.action[vmOfLeg(leg)] !== 'stop')
      .map(vmOfLeg)
      .map((vm) => ({ vm, to: to[vm], via: via[vm], rank: rank[vm], start: starts?.[2 * vm] ?? 0 }));
  }

  /** Makes these the only routes, as far as the rules allow them and they form no cycle. */
  adopt(routes: readonly Route[], exact = this.exact): void {
    const { assignment, space } = this;
    this.exact = exact;
    space.priceQueue(exact ? 0 : routes.length);
    const allowed = routes.filter(({ vm, to }) => to >= 0 && space.action[vm] !== undefined && space.mayEnd(vm, to));
    this.clear();
    for (const { vm, to, via, rank } of allowed) {
      const mayPivot = space.action[vm] === 'migrate' && via >= 0 && space.mayPass(vm, via);
      assignment.set(vm, to, mayPivot ? via : NOWHERE, rank);
    }
    assignment.commit();
    for (const { vm } of allowed) this.legs.follow(vm);
    const starts = new Map(allowed.map(({ vm, start }) => [vm, start]));
    this.retime((vm) => starts.get(vm) ?? 0);
  }

  /** Times the present routes afresh, and drops those that close a cycle of waits. */
  retime(planned: (vm: number) => number): void {
    if (this.restartTiming(planned)) return;
    const routes = this.routes();
    this.clear();
    this.restartTiming(planned);
    for (const { vm, to, via, rank } of routes) {
      this.assignment.set(vm, to, via, rank);
      this.settle(Infinity);
    }
  }

  /** The plan, timed under every rule, or nothing if it deadlocks. */
  steps(): Step[] | undefined {
    const { scheduler, legs, plannedStarts: starts } = this;
    scheduler.run();
    let [best, least] = [scheduler.steps(), scheduler.price()];
    if (!starts || legs.active.items.every((leg) => starts[leg] === 0)) return best;
    // Starting whatever can start may take a slot that the search has kept for a migration that matters more.
    for (const hold of [false, true]) {
      scheduler.run(starts, hold);
      if (scheduler.stuck.length === 0 && (!best || scheduler.price() < least))
        [best, least] = [scheduler.steps(), scheduler.price()];
    }
    return best;
  }

  /** The legs' starts, where they say more than their ranks do. */
  private get plannedStarts(): Int32Array | undefined {
    return this.timing instanceof HostTiming && this.space.slotsPerHost < Infinity ? this.timing.start : undefined;
  }

  private restartTiming(planned: (vm: number) => number): boolean {
    this.failoverShortfall = this.failover?.measure(this.assignment.hosts) ?? 0;
    if (this.exact) {
      this.timing = new ExactTiming(this.legs, this.scheduler);
      return true;
    }
    const timing = new HostTiming(this.legs, planned);
    this.timing = timing;
    return timing.startedAcyclic;
  }

  private clear(): void {
    const { action, problem } = this.space;
    for (const { vm } of this.routes()) {
      this.assignment.set(
        vm,
        action[vm] === 'migrate' ? problem.origin[vm] : NOWHERE,
        NOWHERE,
        problem.seconds.migrate[vm],
      );
      this.legs.follow(vm);
    }
    this.assignment.commit();
  }
}
