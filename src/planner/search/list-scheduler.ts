import type { HostState } from '../../core/cluster.ts';
import type { Synchronised } from '../../core/primitives.ts';
import type { Step } from '../../core/problem.ts';
import { jobOfVm } from '../dependencies.ts';
import { ENDED, gatesOf, PENDING, UNDER_WAY, type Gate } from './gates.ts';
import { vmOfLeg, type Legs } from './legs.ts';

/** Plays the legs forward in time under every rule, starting each as soon as it can, those of lower rank first. */
export class ListScheduler {
  /** After `run`: each leg's start, the power steps, and the legs that could never start. */
  readonly start: Int32Array;
  powerSteps: Step[] = [];
  readonly stuck: number[] = [];
  /** When the last action ended. */
  endTime = 0;
  private readonly legs: Legs;
  private readonly phase: Uint8Array;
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
  /** When each host that is being powered on is ready: Infinity until that has begun. */
  private readonly onlineAt = new Map<number, number>();

  constructor(legs: Legs) {
    const { primitives, cluster } = legs.space.problem;
    this.legs = legs;
    this.start = new Int32Array(legs.seconds.length);
    this.phase = new Uint8Array(legs.seconds.length).fill(ENDED);
    this.gates = gatesOf(legs, this.phase);
    this.load = new Float64Array(legs.startLoad.length);
    for (const each of primitives)
      if (each.kind === 'synchronised') for (const vm of each.vms) this.syncOf.set(vm, each);
    const switchable = (wanted: ReadonlyMap<number, string>, state: HostState): number[] =>
      [...wanted.keys()].filter(
        (host) => cluster.hosts[host].state === state && cluster.hosts[host].powerControl !== false,
      );
    this.opening = switchable(legs.space.domains.wantedOn, 'offline');
    this.closing = switchable(legs.space.domains.wantedOff, 'online');
    this.poweredLimits = primitives
      .filter((each) => each.kind === 'poweredLimit')
      .filter(({ continuous }) => continuous)
      .map(({ hosts, max }) => ({
        hosts: new Set(hosts),
        room: max - hosts.filter((host) => cluster.hosts[host].state !== 'offline').length,
      }));
  }

  run(): void {
    const { legs, running, start, stuck: pending } = this;
    let switches = this.prepare();
    let time = 0;
    for (;;) {
      if (switches.length > 0) switches = switches.filter((host) => !this.trySwitch(host, time));
      let kept = 0;
      for (const leg of pending) if (this.phase[leg] === PENDING && !this.tryStart(leg, time)) pending[kept++] = leg;
      if (kept < pending.length) pending.length = kept;
      let next = Infinity;
      for (const leg of running) next = Math.min(next, start[leg] + legs.seconds[leg]);
      for (const { end } of this.powerSteps) if (end > time) next = Math.min(next, end);
      if (next === Infinity) break;
      time = next;
      for (let slot = running.length - 1; slot >= 0; slot--) {
        const leg = running[slot];
        if (start[leg] + legs.seconds[leg] > time) continue;
        running[slot] = running[running.length - 1];
        running.pop();
        this.finish(leg);
      }
    }
    this.endTime = time;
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
  private prepare(): number[] {
    const { legs, phase, onlineAt } = this;
    const { width, bootSeconds, natives } = legs.space;
    const order = this.order.filter((leg) => legs.active.has(leg));
    for (const leg of this.order) phase[leg] = ENDED;
    for (const leg of order) phase[leg] = PENDING;
    for (const leg of legs.active.items) if (phase[leg] !== PENDING) order.push(leg);
    this.order = order.sort((a, b) => (legs.outranks(a, b) ? -1 : 1));
    this.powerSteps = [];
    this.stuck.length = 0;
    if (onlineAt.size > 0) onlineAt.clear();
    for (const leg of order) {
      const [from, to] = [legs.from[leg], legs.to[leg]];
      phase[leg] = PENDING;
      this.stuck.push(leg);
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

  private tryStart(leg: number, time: number): boolean {
    if (!this.admits(leg, time)) return false;
    const bundle = this.bundleOf(leg);
    if (!bundle) {
      this.take(leg, 1);
      this.start[leg] = time;
      this.running.push(leg);
      return true;
    }
    for (const [taken, member] of bundle.entries()) {
      if (!this.admits(member, time)) {
        for (const earlier of bundle.slice(0, taken)) this.take(earlier, -1);
        return false;
      }
      this.take(member, 1);
    }
    // Synchronised migrations hold their room from now, and each starts so that they switch over together.
    const sync = this.legs.space.action[vmOfLeg(leg)] === 'migrate' ? this.syncOf.get(vmOfLeg(leg)) : undefined;
    const lead = (member: number): number =>
      sync && !sync.postCopy.includes(vmOfLeg(member)) ? this.legs.seconds[member] : 0;
    const switchover = time + bundle.reduce((longest, member) => Math.max(longest, lead(member)), 0);
    for (const member of bundle) this.start[member] = switchover - lead(member);
    this.running.push(...bundle);
    return true;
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

  private admits(leg: number, time: number): boolean {
    const { legs, onlineAt } = this;
    const to = legs.to[leg];
    for (const gate of this.gates) if (!gate.admits(leg)) return false;
    if (onlineAt.size > 0 && Math.max(onlineAt.get(to) ?? 0, onlineAt.get(legs.from[leg]) ?? 0) > time) return false;
    return to < 0 || legs.fits(leg, to, this.load, to * legs.space.width);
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
    if (legs.from[leg] >= 0) legs.leave(leg, this.load, legs.from[leg] * legs.space.width);
    for (const gate of this.gates) gate.release?.(leg);
  }
}
