import { range } from '../../core/collections.ts';
import type { Random } from '../../core/random.ts';
import type { Assignment } from '../search/assignment.ts';
import type { Candidate } from '../search/candidate.ts';
import type { Space } from '../search/space.ts';
import { Strays } from '../search/terms/terms.ts';
import { vmOfLeg, type Legs } from '../search/timing/legs.ts';
import type { Evenness } from './evenness.ts';

/** A busy or an idle host is the best of up to so many that are drawn. */
const MOST_DRAWS = 6;
/** The share of the proposals that go at a wish which is not met, while there is one. */
const WISH_SHARE = 0.1;

/** Draws changes that may make an end state more even. It knows the rules only well enough not to waste tries. */
export class Proposer {
  /** The latest proposal is the first `size` of these: each VM, and the host that it would end on. */
  readonly vms: number[] = [];
  readonly targets: number[] = [];
  size = 0;
  private readonly space: Space;
  private readonly assignment: Assignment;
  private readonly legs: Legs;
  private readonly origin: Int32Array;
  private readonly evenness: Evenness;
  private readonly random: Random;
  private readonly hosts: readonly number[];
  /** For each VM that must share its host with others, those others. */
  private readonly companions: (readonly number[] | undefined)[];

  constructor({ space, assignment, legs }: Candidate, evenness: Evenness, counted: Uint8Array, random: Random) {
    this.space = space;
    this.assignment = assignment;
    this.legs = legs;
    this.origin = space.problem.origin;
    this.evenness = evenness;
    this.random = random;
    this.hosts = range(counted.length).filter((host) => counted[host]);
    this.companions = space.action.map(() => undefined);
    for (const term of assignment.terms) {
      if (term instanceof Strays && !term.primitive.groups) for (const vm of term.vms) this.companions[vm] = term.vms;
    }
  }

  get hostCount(): number {
    return this.hosts.length;
  }

  /** False if the draw came to nothing. Without `mayAdd`, most proposals keep the number of migrations. */
  propose(mayAdd: boolean): boolean {
    const { random, legs, assignment } = this;
    this.size = 0;
    const { items } = legs.active;
    if (assignment.unmetTerms.items.length > 0 && random.next() < WISH_SHARE) return this.grantWish();
    if (items.length === 0 || (mayAdd && random.next() < 0.4)) return this.addMove();
    const mover = vmOfLeg(random.pick(items));
    const [home, at] = [this.origin[mover], assignment.hosts[mover]];
    if (at < 0) return false;
    const kind = random.next();
    if (kind < 0.2) return this.send(mover, this.drawHost(-1));
    if (kind < 0.45 || !this.space.keepsRunning[mover]) {
      const other = vmOfLeg(random.pick(items));
      return this.send(mover, assignment.hosts[other]) && this.send(other, at);
    }
    if (!this.send(mover, home)) return false;
    if (kind < 0.5) return true;
    if (kind < 0.65) return this.send(this.residentOf(home), at);
    if (kind < 0.73) return this.send(this.residentOf(home), this.drawHost(-1));
    if (kind < 0.88) return this.send(this.residentOf(this.drawHost(1)), at);
    return this.addMove();
  }

  private addMove(): boolean {
    const [from, to] = [this.drawHost(1), this.drawHost(-1)];
    if (!this.send(this.residentOf(from), to)) return false;
    return this.size > 1 || this.random.next() < 0.7 || this.send(this.residentOf(to), from);
  }

  private grantWish(): boolean {
    const { random, assignment } = this;
    const term = assignment.terms[random.pick(assignment.unmetTerms.items)];
    const vm = random.pick(term.vms);
    if (assignment.hosts[vm] < 0) return false;
    const suggested = term.suggest(vm, assignment.hosts, random);
    return this.send(vm, suggested >= 0 ? suggested : random.pick(this.hosts));
  }

  /** A host that is likely to be busy or, with `sign` -1, idle. */
  private drawHost(sign: number): number {
    const { random, hosts } = this;
    const { use, width } = this.evenness;
    const gauge = random.below(width);
    let best = hosts[random.below(hosts.length)];
    for (let draws = random.below(MOST_DRAWS); draws > 0; draws--) {
      const host = hosts[random.below(hosts.length)];
      if (sign * (use[host * width + gauge] - use[best * width + gauge]) > 0) best = host;
    }
    return best;
  }

  private residentOf(host: number): number {
    const [natives, arrivals] = [this.space.natives[host], this.legs.into[host]];
    const drawn = this.random.below(natives.length + arrivals.length);
    if (natives.length + arrivals.length === 0) return -1;
    const vm = drawn < natives.length ? natives[drawn] : vmOfLeg(arrivals[drawn - natives.length]);
    return this.assignment.hosts[vm] === host ? vm : -1;
  }

  /** Adds a VM to the proposal, with those that must stay beside it. */
  private send(vm: number, to: number): boolean {
    if (vm < 0 || to < 0 || !this.add(vm, to)) return false;
    const { hosts } = this.assignment;
    const companions = this.companions[vm];
    return (
      !companions || companions.every((other) => other === vm || hosts[other] !== hosts[vm] || this.add(other, to))
    );
  }

  private add(vm: number, to: number): boolean {
    const { space, vms } = this;
    const from = this.assignment.hosts[vm];
    if (from < 0 || from === to || !space.isChooser[vm] || !space.mayEnd(vm, to)) return false;
    for (let slot = 0; slot < this.size; slot++) if (vms[slot] === vm) return false;
    vms[this.size] = vm;
    this.targets[this.size++] = to;
    return true;
  }
}
