import { range, sumOf } from '../../../core/collections.ts';
import type { Problem } from '../../../core/problem.ts';
import { domainsOf, settledGroup, type Domains } from '../../problem/domains.ts';
import { leastWait, slotsOf } from '../queues.ts';
import { measuresOf, UNDECIDED, type Measure, type Move } from './moves.ts';

const MOST_MOVES_PER_VM = 2;

/** A set of migrations that is being built up, what it still breaks, and the least cost of any plan that includes it. */
export class DraftPlan {
  readonly moves: Move[] = [];
  readonly measures: readonly Measure[];
  readonly slots: number;
  /** How many more times each VM may migrate. */
  readonly allowance: Uint8Array;
  private readonly problem: Problem;
  private readonly domains: Domains;
  private readonly hosts: readonly number[];
  private readonly running: readonly number[];
  /** Where each VM ends under the moves so far. */
  private readonly place: Int32Array;
  private readonly gatherings: readonly (readonly number[])[];

  constructor(problem: Problem) {
    const runs = (vm: number): boolean => problem.wanted[vm] === 'running';
    this.problem = problem;
    this.domains = domainsOf(problem);
    this.measures = measuresOf(problem);
    this.slots = slotsOf(problem);
    this.hosts = range(problem.cluster.hosts.length);
    this.running = range(problem.origin.length).filter(runs);
    this.place = problem.origin.slice();
    this.allowance = Uint8Array.from(problem.origin, (_, vm) =>
      runs(vm) && !this.domains.pin(vm) ? MOST_MOVES_PER_VM : 0,
    );
    this.gatherings = problem.primitives.flatMap((each) =>
      each.kind === 'sameGroup' && !each.groups && settledGroup(problem, each) === undefined
        ? [each.vms.filter(runs)]
        : [],
    );
  }

  /** Sends a VM on from where it ends, to a host that is yet to be chosen. */
  addMove(vm: number): void {
    const previous = this.moves.find((move) => move.vm === vm);
    this.moves.push({ vm, from: this.place[vm], to: UNDECIDED, seconds: this.problem.seconds.migrate[vm], previous });
    this.allowance[vm]--;
    this.put(vm, UNDECIDED);
  }

  removeLastMove(): void {
    const { vm, from } = this.moves.pop()!;
    this.allowance[vm]++;
    this.put(vm, from);
  }

  direct(move: Move, to: number): void {
    move.to = to;
    this.put(move.vm, to);
  }

  destinationsOf({ vm, from }: Move): number[] {
    return this.hosts.filter((host) => host !== from && this.domains.whyNotArrive(vm, host) === undefined);
  }

  /** VMs of which one must move on, since the end state is broken as it is. Nothing if it is not. */
  culprits(): readonly number[] | undefined {
    const { place } = this;
    const misplaced = this.running.find(
      (vm) => place[vm] !== UNDECIDED && this.domains.whyNotEnd(vm, place[vm]) !== undefined,
    );
    if (misplaced !== undefined) return [misplaced];
    for (const vms of this.gatherings) {
      const placed = vms.filter((vm) => place[vm] !== UNDECIDED);
      const stray = placed.find((vm) => place[vm] !== place[placed[0]]);
      if (stray !== undefined) return [placed[0], stray];
    }
    for (const { endRoom, byYield } of this.measures) {
      const host = endRoom.findIndex((room) => room < 0);
      if (host >= 0) return byYield.filter((vm) => place[vm] === host);
    }
    return undefined;
  }

  /** The VMs whose moving on could spare an arrival its wait for room. No other further move makes a plan cheaper. */
  obstacles(): number[] {
    const vms = this.hosts.flatMap((host) =>
      this.measures.flatMap((measure) =>
        this.shortfall(measure, host) > 0 ? measure.byYield.filter((vm) => this.place[vm] === host) : [],
      ),
    );
    return [...new Set(vms)];
  }

  /** No plan that includes the moves costs less. */
  leastCost(): number {
    const { moves, slots, hosts } = this;
    const secondsOf = (chosen: readonly Move[]): number[] => chosen.map(({ seconds }) => seconds);
    const cures = hosts.map((host) => this.leastCure(host));
    const leaving = hosts.map((host) => moves.filter(({ from }) => from === host));
    const waitAt = (host: number, chosen: readonly Move[]): number =>
      chosen.length + cures[host].length > slots ? leastWait([...secondsOf(chosen), ...cures[host]], slots) : 0;
    const seconds = sumOf(moves, (move) => move.seconds) + sumOf(cures.flat(), Number);
    if (seconds === Infinity) return Infinity;
    const atSources = hosts.map((host) => waitAt(host, leaving[host]));
    // A second migration waits for the first.
    let wait = Math.max(
      sumOf(atSources, Number),
      sumOf(moves, ({ previous }) => previous?.seconds ?? 0),
    );
    for (const host of hosts) {
      const arriving = moves.filter(({ to }) => to === host);
      if (arriving.length === 0) continue;
      const here = Math.max(
        waitAt(host, [...leaving[host], ...arriving]),
        atSources[host] + this.leastWaitForRoom(host),
      );
      const elsewhere = sumOf(hosts, (other) =>
        other === host || atSources[other] === 0
          ? 0
          : waitAt(
              other,
              leaving[other].filter(({ to }) => to !== host),
            ),
      );
      wait = Math.max(wait, here + elsewhere);
    }
    return seconds + Math.ceil(wait - 1e-6);
  }

  private put(vm: number, host: number): void {
    for (const { landing, endRoom } of this.measures) {
      if (this.place[vm] !== UNDECIDED) endRoom[this.place[vm]] += landing[vm];
      if (host !== UNDECIDED) endRoom[host] -= landing[vm];
    }
    this.place[vm] = host;
  }

  /** How much of a measure must have left a host before the last of its arrivals starts. */
  private shortfall({ landing, room }: Measure, host: number): number {
    const arriving = sumOf(this.moves, ({ vm, to }) => (to === host ? landing[vm] : 0));
    return arriving > 0 ? arriving - room[host] : 0;
  }

  /** Nothing leaves faster than the VM with the best yield, on every slot. */
  private leastWaitForRoom(host: number): number {
    let wait = 0;
    for (const measure of this.measures) {
      const [shortfall, [best]] = [this.shortfall(measure, host), measure.byYield];
      if (shortfall > 0)
        wait = Math.max(wait, (shortfall * this.problem.seconds.migrate[best]) / measure.landing[best] / this.slots);
    }
    return wait;
  }

  /** Durations that stand for the further moves off an overloaded host: no real ones take less in all, or wait less. */
  private leastCure(host: number): number[] {
    const { migrate } = this.problem.seconds;
    let [seconds, count, shortest] = [0, 0, Infinity];
    for (const { landing, endRoom, byYield } of this.measures) {
      if (endRoom[host] >= 0) continue;
      let [excess, price, most, quickest] = [-endRoom[host], 0, 0, Infinity];
      for (const vm of byYield) {
        if (this.place[vm] !== host || this.allowance[vm] === 0) continue;
        if (excess > 0) price += migrate[vm] * Math.min(1, excess / landing[vm]);
        excess -= landing[vm];
        most = Math.max(most, landing[vm]);
        quickest = Math.min(quickest, migrate[vm]);
      }
      if (excess > 0) return [Infinity];
      const least = Math.ceil(-endRoom[host] / most);
      seconds = Math.max(seconds, Math.ceil(price - 1e-6), least * quickest);
      if (least > count) [count, shortest] = [least, quickest];
    }
    return range(count).map((at) => (at > 0 ? shortest : seconds - (count - 1) * shortest));
  }
}
