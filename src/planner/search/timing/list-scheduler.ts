import type { HostState } from '../../../core/cluster.ts';
import { ofKind, type Synchronised } from '../../../core/primitives.ts';
import type { Step } from '../../../core/problem.ts';
import { jobOfVm } from '../../graph/dependencies.ts';
import { ENDED, gatesOf, PENDING, UNDER_WAY, type Gate, type Playback, type Waiting } from './gates.ts';
import { vmOfLeg, type Legs } from './legs.ts';

/** Plays the legs forward in time under every rule, starting each as soon as it can, those of lower rank first. */
export class ListScheduler implements Playback {
  /** After `run`: each leg's start, the power steps, and the legs that could never start. */
  readonly start: Int32Array;
  powerSteps: Step[] = [];
  readonly stuck: number[] = [];
  /** When the last action ended. */
  endTime = 0;
  readonly phase: Uint8Array;
  readonly atPlace: readonly Waiting[];
  private readonly legs: Legs;
  private readonly gates: readonly Gate[];
  private readonly load: Float64Array;
  private readonly syncOf = new Map<number, Synchronised>();
  private readonly poweredLimits: readonly { readonly hosts: ReadonlySet<number>; readonly room: number }[];
  /** The hosts that rules want powered on, and off. */
  private readonly opening: readonly number[];
  private readonly closing: readonly number[];
  private readonly running: number[] = [];
  /** The legs by rank. It is kept between runs, when it is nearly in order still. */
  private order: number[] = [];
  private readonly turn: Int32Array;
  /** The turns of the legs to look at next, and where each leg waited last. */
  private readonly woken: number[] = [];
  private readonly waitsIn: (Waiting | undefined)[];
  /** When each host that is being powered on is ready: Infinity until that has begun. */
  private readonly onlineAt = new Map<number, number>();

  constructor(legs: Legs) {
    const { problem } = legs.space;
    const { cluster } = problem;
    this.legs = legs;
    this.start = new Int32Array(legs.seconds.length);
    this.phase = new Uint8Array(legs.seconds.length).fill(ENDED);
    this.turn = new Int32Array(legs.seconds.length);
    this.waitsIn = Array<Waiting | undefined>(legs.seconds.length).fill(undefined);
    this.atPlace = legs.into.map(() => []);
    this.gates = gatesOf(legs, this);
    this.load = new Float64Array(legs.startLoad.length);
    for (const each of ofKind(problem, 'synchronised')) for (const vm of each.vms) this.syncOf.set(vm, each);
    const switchable = (wanted: ReadonlyMap<number, string>, state: HostState): number[] =>
      [...wanted.keys()].filter(
        (host) => cluster.hosts[host].state === state && cluster.hosts[host].powerControl !== false,
      );
    this.opening = switchable(legs.space.domains.wantedOn, 'offline');
    this.closing = switchable(legs.space.domains.wantedOff, 'online');
    this.poweredLimits = ofKind(problem, 'poweredLimit')
      .filter(({ continuous }) => continuous)
      .map(({ hosts, max }) => ({
        hosts: new Set(hosts),
        room: max - hosts.filter((host) => cluster.hosts[host].state !== 'offline').length,
      }));
  }

  /** With `planned` starts, legs take their turns in that order and, with `hold`, start no sooner. */
  run(planned?: Int32Array, hold = false): void {
    const { legs, running, start, woken } = this;
    let switches = this.prepare(planned);
    const { order } = this;
    let [time, due] = [0, 0];
    for (;;) {
      if (switches.length > 0) switches = switches.filter((host) => !this.trySwitch(host, time));
      if (woken.length > 1) woken.sort((a, b) => a - b);
      for (; due < order.length && !(hold && planned![order[due]] > time); due++) woken.push(due);
      while (woken.length > 0) {
        for (const turn of woken) if (this.phase[order[turn]] === PENDING) this.tryStart(order[turn], time);
        while (woken.length > 0) woken.pop();
        for (const gate of this.gates) gate.refill?.();
      }
      let next = due < order.length ? planned![order[due]] : Infinity;
      for (const leg of running) next = Math.min(next, start[leg] + legs.seconds[leg]);
      for (const { end } of this.powerSteps) if (end > time) next = Math.min(next, end);
      if (next === Infinity) break;
      time = next;
      for (const { end, to } of this.powerSteps) if (end === time) this.wake(this.atPlace[to]);
      for (let slot = running.length - 1; slot >= 0; slot--) {
        const leg = running[slot];
        if (start[leg] + legs.seconds[leg] > time) continue;
        running[slot] = running[running.length - 1];
        running.pop();
        this.finish(leg);
      }
    }
    this.endTime = time;
    for (const leg of order) {
      if (this.phase[leg] !== PENDING) continue;
      this.stuck.push(leg);
      this.waitsIn[leg]?.splice(0);
    }
  }

  wake(waiting: Waiting): void {
    while (waiting.length > 0) this.woken.push(this.turn[waiting.pop()!]);
  }

  wakeFirst(waiting: Waiting): void {
    const { turn } = this;
    let first = 0;
    for (let at = 1; at < waiting.length; at++) if (turn[waiting[at]] < turn[waiting[first]]) first = at;
    this.woken.push(turn[waiting[first]]);
    waiting[first] = waiting.at(-1)!;
    waiting.pop();
  }

  /** What the last run adds to the search's objective. Legs that could not start count as starting last. */
  price(): number {
    const { legs, start } = this;
    for (const leg of this.stuck) start[leg] = this.endTime;
    let total = 0;
    for (const leg of this.order) total += legs.price(leg, start[leg]);
    for (const { end } of this.powerSteps) total += legs.space.perSecond * end;
    return total;
  }

  /** The steps of the last run, or nothing if some could not start. */
  steps(): Step[] | undefined {
    const { legs } = this;
    if (this.stuck.length > 0) return undefined;
    const moves = this.order.map((leg): Step => {
      const [vm, start] = [vmOfLeg(leg), this.start[leg]];
      const kind = legs.space.action[vm]!;
      return { kind, vm, from: legs.from[leg], to: legs.to[leg], start, end: start + legs.seconds[leg] };
    });
    return [...this.powerSteps, ...moves];
  }

  /** Resets everything to time 0, and returns the hosts whose power is to change. */
  private prepare(planned: Int32Array | undefined): number[] {
    const { legs, phase, onlineAt } = this;
    const { width, bootSeconds, natives } = legs.space;
    const order = this.order.filter((leg) => legs.active.has(leg));
    for (const leg of this.order) phase[leg] = ENDED;
    for (const leg of order) phase[leg] = PENDING;
    for (const leg of legs.active.items) if (phase[leg] !== PENDING) order.push(leg);
    this.order = order.sort((a, b) => (planned && planned[a] - planned[b]) || (legs.outranks(a, b) ? -1 : 1));
    this.powerSteps = [];
    this.stuck.length = 0;
    if (onlineAt.size > 0) onlineAt.clear();
    for (let turn = 0; turn < order.length; turn++) {
      const leg = order[turn];
      const [from, to] = [legs.from[leg], legs.to[leg]];
      phase[leg] = PENDING;
      this.turn[leg] = turn;
      if (from >= 0 && bootSeconds[from] > 0) onlineAt.set(from, Infinity);
      if (to < 0) continue;
      if (bootSeconds[to] > 0) onlineAt.set(to, Infinity);
      for (let at = to * width; at < (to + 1) * width; at++) this.load[at] = legs.startLoad[at];
    }
    for (const gate of this.gates) gate.reset?.();
    for (const host of this.opening) onlineAt.set(host, Infinity);
    const emptied = (host: number): boolean =>
      natives[host].every((vm) => legs.active.has(2 * vm) && legs.assignment.to[vm] !== host);
    return [...this.closing.filter(emptied), ...onlineAt.keys()];
  }

  private trySwitch(host: number, time: number): boolean {
    const { outOf, space } = this.legs;
    const kind = this.onlineAt.has(host) ? 'powerOn' : 'powerOff';
    const ready =
      kind === 'powerOn' ? this.mayPowerOn(host, time) : outOf[host].every((leg) => this.phase[leg] === ENDED);
    if (!ready) return false;
    const end = time + space.problem.seconds[kind][host];
    this.powerSteps.push({ kind, vm: -1, from: -1, to: host, start: time, end });
    if (kind === 'powerOn') this.onlineAt.set(host, end);
    return true;
  }

  private mayPowerOn(host: number, time: number): boolean {
    return this.poweredLimits.every(({ hosts, room }) => {
      const inside = this.powerSteps.filter(({ to }) => hosts.has(to));
      const poweredOn = inside.filter(({ kind }) => kind === 'powerOn').length;
      const poweredOff = inside.filter(({ kind, end }) => kind === 'powerOff' && end <= time).length;
      return !hosts.has(host) || poweredOn - poweredOff < room;
    });
  }

  private tryStart(leg: number, time: number): void {
    if (!this.admits(leg, leg, time)) return;
    const bundle = this.bundleOf(leg);
    if (!bundle) {
      this.take(leg, 1);
      this.start[leg] = time;
      this.running.push(leg);
      return;
    }
    for (const [taken, member] of bundle.entries()) {
      if (!this.admits(member, leg, time)) {
        for (const earlier of bundle.slice(0, taken)) this.take(earlier, -1);
        return;
      }
      this.take(member, 1);
    }
    // Synchronised migrations hold their room from now, and each starts so that they switch over together.
    const sync = this.legs.space.action[vmOfLeg(leg)] === 'migrate' ? this.syncOf.get(vmOfLeg(leg)) : undefined;
    const lead = (member: number): number =>
      sync && !sync.postCopy.includes(vmOfLeg(member)) ? this.legs.seconds[member] : 0;
    const switchover = time + bundle.reduce((longest, member) => Math.max(longest, lead(member)), 0);
    for (const member of bundle) {
      this.start[member] = switchover - lead(member);
      this.running.push(member);
    }
  }

  /** The legs that start with this one: a job's suspends, or synchronised migrations. */
  private bundleOf(leg: number): number[] | undefined {
    const { action, problem } = this.legs.space;
    const vm = vmOfLeg(leg);
    const kind = action[vm];
    const party = kind === 'suspend' ? jobOfVm(problem).get(vm) : kind === 'migrate' && this.syncOf.get(vm);
    if (!party) return undefined;
    return party.vms
      .filter((other) => action[other] === kind)
      .flatMap((other) => [2 * other, 2 * other + 1])
      .filter((member) => this.legs.active.has(member) && this.phase[member] === PENDING);
  }

  /** Whether `leg` may start. If not, `waiter` waits for what is in its way. */
  private admits(leg: number, waiter: number, time: number): boolean {
    const waiting = this.blocks(leg, time);
    if (waiting) (this.waitsIn[waiter] = waiting).push(waiter);
    return !waiting;
  }

  private blocks(leg: number, time: number): Waiting | undefined {
    const { legs, onlineAt, atPlace } = this;
    const [from, to] = [legs.from[leg], legs.to[leg]];
    for (const gate of this.gates) {
      const waiting = gate.blocks(leg);
      if (waiting) return waiting;
    }
    if (onlineAt.size > 0 && (onlineAt.get(from) ?? 0) > time) return atPlace[from];
    if (onlineAt.size > 0 && (onlineAt.get(to) ?? 0) > time) return atPlace[to];
    return to < 0 || legs.fits(leg, to, this.load, to * legs.space.width) ? undefined : atPlace[to];
  }

  private take(leg: number, sign: number): void {
    const { legs } = this;
    this.phase[leg] = sign > 0 ? UNDER_WAY : PENDING;
    if (legs.to[leg] >= 0) legs.land(leg, this.load, legs.to[leg] * legs.space.width, sign);
    for (const gate of this.gates) gate.take?.(leg, sign);
  }

  private finish(leg: number): void {
    const { legs } = this;
    this.phase[leg] = ENDED;
    if (legs.from[leg] >= 0) {
      legs.leave(leg, this.load, legs.from[leg] * legs.space.width);
      this.wake(this.atPlace[legs.from[leg]]);
    }
    if (legs.to[leg] >= 0) this.wake(this.atPlace[legs.to[leg]]);
    for (const gate of this.gates) gate.release?.(leg);
  }
}
