import { append, getOrCreate, memoize, sumOf } from '../../core/collections.ts';
import {
  isOrdered,
  type Disjoint,
  type Limit,
  type MigrationLimit,
  type Order,
  type PoweredLimit,
} from '../../core/primitives.ts';
import type { Problem, Step } from '../../core/problem.ts';
import { migrationMbps, pathBetween } from '../../core/timing.ts';
import { groupOf } from '../problem/domains.ts';
import { changesState, dimensionsOf, isPerHost } from '../problem/loads.ts';

export const jobOfVm = memoize(
  (problem: Problem) => new Map(problem.jobs.flatMap((job) => job.vms.map((vm) => [vm, job] as const))),
);

/** Two stages of an order that would need more dependencies than this are joined by a barrier. */
const MOST_DIRECT_DEPENDENCIES = 1000;

export interface Dependencies {
  /** What each step waits for: other steps, and members of `joins`. */
  readonly after: ReadonlyMap<Step, ReadonlySet<Step | readonly Step[]>>;
  readonly joins: readonly (readonly Step[])[];
}

function arrives({ kind }: Step): boolean {
  return kind === 'start' || kind === 'resume' || kind === 'migrate';
}

function departs(problem: Problem, { kind, vm }: Step): boolean {
  return kind === 'migrate' || kind === 'suspend' || (kind === 'stop' && problem.cluster.vms[vm].state === 'running');
}

/**
 * Finds what each of a valid plan's steps, listed by start time, must wait for to be safe under any durations.
 *
 * Room is safe when every arrival waits for the departures that end by its start: whichever arrivals have really
 * begun, the one planned last has seen all of those end, so the load is at most the one planned for its start.
 */
class DependencyFinder {
  readonly after = new Map<Step, Set<Step | readonly Step[]>>();
  readonly joins: (readonly Step[])[] = [];
  private readonly problem: Problem;
  private readonly steps: readonly Step[];
  private readonly migrations: readonly Step[];
  private readonly ofVm = new Map<number, Step[]>();
  private readonly acts: Uint8Array;
  private readonly into = new Map<number, Step[]>();
  private readonly outOf = new Map<number, Step[]>();

  constructor(problem: Problem, steps: readonly Step[]) {
    this.problem = problem;
    this.steps = steps;
    this.acts = new Uint8Array(problem.origin.length);
    this.migrations = steps.filter((step) => step.kind === 'migrate');
    for (const step of steps) {
      this.after.set(step, new Set());
      if (step.vm < 0) continue;
      this.acts[step.vm] = 1;
      append(this.ofVm, step.vm, step);
      if (step.to >= 0) append(this.into, step.to, step);
      if (step.from >= 0) append(this.outOf, step.from, step);
    }
    for (const own of this.ofVm.values()) if (own.length > 1) this.chain(own.map((step) => [step]));
    this.awaitRoom();
    this.awaitPower();
    this.shareLinks();
    for (const primitive of problem.primitives) {
      if (primitive.kind === 'order') this.keepOrder(primitive);
      else if (primitive.kind === 'migrationLimit') this.limitMigrations(primitive);
      else if (primitive.kind === 'disjoint' && primitive.continuous) this.keepApart(primitive);
      else if (primitive.kind === 'limit' && primitive.continuous && !isPerHost(primitive)) this.keepLimit(primitive);
      else if (primitive.kind === 'poweredLimit' && primitive.continuous) this.limitPower(primitive);
    }
    this.pauseTogether();
  }

  private awaitEnded(waiting: readonly Step[], awaited: readonly Step[]): void {
    for (const step of waiting) {
      for (const other of awaited) if (other.end <= step.start) this.after.get(step)!.add(other);
    }
  }

  /** A resumed VM is not running before its whole job is restored. */
  private withJobResumes(steps: readonly Step[]): Step[] {
    const jobs = new Set(steps.flatMap(({ kind, vm }) => (kind === 'resume' && jobOfVm(this.problem).get(vm)) || []));
    const resumes = [...jobs].flatMap(({ vms }) => this.stepsOf(vms).filter(({ kind }) => kind === 'resume'));
    return [...new Set([...steps, ...resumes])];
  }

  private stepsOf(vms: readonly number[]): Step[] {
    const steps: Step[] = [];
    for (const vm of vms) steps.push(...(this.ofVm.get(vm) ?? []));
    return steps;
  }

  private chain(stages: readonly (readonly Step[])[]): void {
    for (let stage = 1; stage < stages.length; stage++) {
      const [waiting, awaited] = [stages[stage], this.withJobResumes(stages[stage - 1])];
      if (
        Math.min(waiting.length, awaited.length) === 1 ||
        waiting.length * awaited.length <= MOST_DIRECT_DEPENDENCIES
      ) {
        this.awaitEnded(waiting, awaited);
        continue;
      }
      this.joins.push(awaited);
      for (const step of waiting) this.after.get(step)!.add(awaited);
    }
  }

  private awaitRoom(): void {
    const { problem } = this;
    for (const [place, incoming] of this.into) {
      const outgoing = this.outOf.get(place);
      if (!outgoing) continue;
      for (const { weights, leaving, landing, restingLoad, duringCapacity } of dimensionsOf(problem)) {
        const amounts = weights?.next ?? landing;
        const arrivals = incoming.filter((step) => amounts[step.vm] > 0 && arrives(step) === (weights !== undefined));
        const departures = outgoing.filter((step) => departs(problem, step) === (weights !== undefined));
        const unshrunk = sumOf(departures, ({ vm }) =>
          changesState(problem, vm) ? 0 : Math.max(0, leaving[vm] - landing[vm]),
        );
        const worstLoad = restingLoad[place] + unshrunk + sumOf(arrivals, ({ vm }) => amounts[vm]);
        if (worstLoad > duringCapacity[place]) this.awaitEnded(arrivals, departures);
      }
    }
  }

  private awaitPower(): void {
    for (const step of this.steps) {
      if (step.vm >= 0) continue;
      const touching = [...(this.into.get(step.to) ?? []), ...(this.outOf.get(step.to) ?? [])];
      if (step.kind === 'powerOn') this.awaitEnded(touching, [step]);
      else this.awaitEnded([step], touching);
    }
  }

  private limitPower({ hosts }: PoweredLimit): void {
    const listed = new Set(hosts);
    const switches = (kind: Step['kind']): Step[] => this.steps.filter((s) => s.kind === kind && listed.has(s.to));
    this.awaitEnded(switches('powerOn'), switches('powerOff'));
  }

  private keepLimit({ hosts }: Limit): void {
    const inside = new Set(hosts);
    const enters = (step: Step): boolean => arrives(step) && !(step.kind === 'migrate' && inside.has(step.from));
    const leaves = (step: Step): boolean => departs(this.problem, step) && !(arrives(step) && inside.has(step.to));
    this.awaitEnded(
      hosts.flatMap((host) => this.into.get(host) ?? []).filter(enters),
      hosts.flatMap((host) => this.outOf.get(host) ?? []).filter(leaves),
    );
  }

  private twoAct(sets: Disjoint['sets']): boolean {
    let acting = 0;
    for (let set = 0; set < sets.length; set++)
      for (let member = 0; member < sets[set].length; member++) acting += this.acts[sets[set][member]];
    return acting > 1;
  }

  private keepApart({ sets, againstOthers, groups }: Disjoint): void {
    if (!againstOthers && !this.twoAct(sets)) return;
    const setOf = new Map<number, number>();
    sets.forEach((vms, set) => vms.forEach((vm) => this.ofVm.has(vm) && setOf.set(vm, set)));
    if (setOf.size === 0) return;
    const concerned = againstOthers ? this.steps.filter(({ vm }) => vm >= 0) : this.stepsOf([...setOf.keys()]);
    const crossing = concerned.filter((s) => s.kind !== 'migrate' || groupOf(groups, s.from) !== groupOf(groups, s.to));
    const departures = new Map<number, Step[]>();
    for (const step of crossing) if (departs(this.problem, step)) append(departures, groupOf(groups, step.from), step);
    departures.delete(-1);
    if (departures.size === 0) return;
    for (const step of crossing.filter(arrives)) {
      const rivals = departures.get(groupOf(groups, step.to))?.filter(({ vm }) => setOf.get(vm) !== setOf.get(step.vm));
      this.awaitEnded([step], rivals ?? []);
    }
  }

  private keepOrder({ stages, actions }: Order): void {
    const chosen = (step: Step): boolean => isOrdered(actions, step.kind);
    this.chain(stages.map((vms) => this.stepsOf(vms).filter(chosen)).filter((steps) => steps.length > 0));
  }

  private limitMigrations({ vms, per, max }: MigrationLimit): void {
    const listed = vms === 'all' ? undefined : new Set(vms);
    const queues = new Map<number, Step[]>();
    for (const step of this.migrations) {
      if (listed?.has(step.vm) === false) continue;
      for (const queue of per === 'host' ? [step.from, step.to] : [0]) append(queues, queue, step);
    }
    for (const queue of queues.values()) this.share(queue, max, () => 1);
  }

  private shareLinks(): void {
    const { network } = this.problem;
    if (network.linkMbps.length === 0) return;
    const queues = new Map<number, Step[]>();
    for (const step of this.migrations) {
      for (const link of pathBetween(network, step.from, step.to)) append(queues, link, step);
    }
    for (const [link, queue] of queues) {
      this.share(queue, network.linkMbps[link], ({ from, to }) => migrationMbps(network, from, to));
    }
  }

  /** Each step takes its share from what is unused, then from the steps that end first, and waits for those. */
  private share(queue: readonly Step[], capacity: number, amountOf: (step: Step) => number): void {
    const holders: { readonly step?: Step; amount: number }[] = [{ amount: capacity }];
    for (const step of queue) {
      for (let needed = amountOf(step); needed > 0 && holders.length > 0;) {
        const holder = holders[0];
        const taken = Math.min(needed, holder.amount);
        if (holder.step) this.awaitEnded([step], [holder.step]);
        needed -= taken;
        holder.amount -= taken;
        if (holder.amount === 0) holders.shift();
      }
      const earlier = holders.findLastIndex((holder) => (holder.step?.end ?? 0) <= step.end);
      holders.splice(earlier + 1, 0, { step, amount: amountOf(step) });
    }
  }

  private pauseTogether(): void {
    const shared = new Map<object, Set<Step | readonly Step[]>>();
    for (const step of this.steps) {
      const job = step.kind === 'suspend' && jobOfVm(this.problem).get(step.vm);
      if (!job) continue;
      const union = getOrCreate(shared, job, () => new Set<Step | readonly Step[]>());
      for (const other of this.after.get(step)!) union.add(other);
      this.after.set(step, union);
    }
  }
}

/** For steps listed by start time, the ones that each must wait for. */
export function dependenciesOf(problem: Problem, steps: readonly Step[]): Dependencies {
  return new DependencyFinder(problem, steps);
}
