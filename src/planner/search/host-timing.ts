import { leastWait } from '../bounds/lower-bound.ts';
import { isSecondLeg, vmOfLeg, type Legs } from './legs.ts';
import type { Timing } from './timing.ts';

/** In a cycle of waits times grow for ever, so a place that is timed this often in one update is taken to be on one. */
const MAX_VISITS = 7;
/** Queueing is charged at both ends of a migration, which overlap. */
const QUEUE_SHARE = 0.7;

/**
 * Times arrivals host by host: each starts when enough departures have ended. A change spreads only to the hosts
 * that it delays or hastens, so its cost does not grow with the cluster. This is exact when nothing but room, power
 * and `spread` makes actions wait. Migration limits are estimated, and other rules about time are left out.
 */
export class HostTiming implements Timing {
  total = 0;
  readonly faults = 0;
  readonly waitPrice: Float64Array;
  /** False when the legs that it was made from wait for each other, which leaves it of no use. */
  readonly startedAcyclic: boolean;
  private readonly legs: Legs;
  private readonly start: Int32Array;
  /** For each place, the price of its arrivals, its queue and its power action. */
  private readonly placePrice: Float64Array;
  private readonly slots: number;
  private readonly queue: number[] = [];
  private readonly queued: Uint8Array;
  private readonly visits: Uint8Array;
  /** What to restore: pairs of a leg and its start, and triples of a place and its two prices. */
  private readonly startTrail: number[] = [];
  private readonly placeTrail: number[] = [];
  private committedTotal = 0;
  private readonly load: Float64Array;
  private readonly pending: number[] = [];
  private readonly readyAt: number[] = [];

  constructor(legs: Legs) {
    const { placeCount, width, problem } = legs.space;
    this.legs = legs;
    this.start = new Int32Array(legs.seconds.length);
    this.placePrice = new Float64Array(placeCount);
    this.waitPrice = new Float64Array(placeCount);
    this.queued = new Uint8Array(placeCount);
    this.visits = new Uint8Array(placeCount);
    this.load = new Float64Array(width);
    this.slots = problem.primitives.reduce(
      (least, each) =>
        each.kind === 'migrationLimit' && each.per === 'host' && each.vms === 'all' ? Math.min(least, each.max) : least,
      Infinity,
    );
    for (const leg of legs.active.items) this.touch(leg);
    for (const host of legs.space.domains.wantedOff.keys()) this.enqueue(host);
    this.startedAcyclic = this.settle(Infinity, 255);
    this.commit();
  }

  update(vms: readonly number[], limit: number): boolean {
    const { legs } = this;
    for (const vm of vms) {
      this.touch(2 * vm);
      this.touch(2 * vm + 1);
      legs.follow(vm);
      this.setStart(2 * vm, 0);
      if (legs.active.has(2 * vm + 1)) this.setStart(2 * vm + 1, legs.seconds[2 * vm]);
      this.touch(2 * vm);
      this.touch(2 * vm + 1);
    }
    return this.settle(limit, MAX_VISITS);
  }

  commit(): void {
    this.committedTotal = this.total;
    while (this.startTrail.length > 0) this.startTrail.pop();
    while (this.placeTrail.length > 0) this.placeTrail.pop();
  }

  undo(vms: readonly number[]): void {
    const { startTrail, placeTrail } = this;
    for (const vm of vms) this.legs.follow(vm);
    while (startTrail.length > 0) this.start[startTrail.pop()!] = startTrail.pop()!;
    while (placeTrail.length > 0) {
      const place = placeTrail.pop()!;
      this.placePrice[place] = placeTrail.pop()!;
      this.waitPrice[place] = placeTrail.pop()!;
    }
    this.total = this.committedTotal;
  }

  private touch(leg: number): void {
    if (!this.legs.active.has(leg)) return;
    this.enqueue(this.legs.to[leg]);
    this.enqueue(this.legs.from[leg]);
  }

  private enqueue(place: number): void {
    if (place < 0 || this.queued[place]) return;
    this.queued[place] = 1;
    this.queue.push(place);
  }

  private setStart(leg: number, start: number): void {
    this.startTrail.push(this.start[leg], leg);
    this.start[leg] = start;
  }

  private settle(limit: number, maxVisits: number): boolean {
    const { queue, queued, visits } = this;
    const firstWave = queue.length;
    const giveUpAt = limit + this.legs.space.typicalSeconds;
    let settled = true;
    for (let next = 0; next < queue.length && settled; next++) {
      const place = queue[next];
      queued[place] = 0;
      this.timeArrivals(place);
      settled = ++visits[place] < maxVisits && (next < firstWave - 1 || this.total <= giveUpAt);
    }
    while (queue.length > 0) {
      const place = queue.pop()!;
      queued[place] = visits[place] = 0;
    }
    return settled;
  }

  /** The earliest that a leg could start, given room. */
  private readyTime(leg: number, place: number): number {
    const { legs, start } = this;
    const { bootSeconds } = legs.space;
    let ready = isSecondLeg(leg) ? start[leg - 1] + legs.seconds[leg - 1] : 0;
    ready = Math.max(ready, bootSeconds[place], legs.from[leg] < 0 ? 0 : bootSeconds[legs.from[leg]]);
    if (legs.assignment.termsOf(vmOfLeg(leg)).length === 0) return ready;
    for (const other of legs.outOf[place]) {
      if (legs.mayNotMeet(vmOfLeg(leg), vmOfLeg(other))) ready = Math.max(ready, start[other] + legs.seconds[other]);
    }
    return ready;
  }

  private timeArrivals(place: number): void {
    const { legs, start, load, pending, readyAt } = this;
    const { width, perSecond } = legs.space;
    const [arrivals, departures] = [legs.into[place], legs.outOf[place]];
    for (let dimension = 0; dimension < width; dimension++) load[dimension] = legs.startLoad[place * width + dimension];
    let count = arrivals.length;
    for (let slot = 0; slot < count; slot++) {
      pending[slot] = arrivals[slot];
      readyAt[slot] = this.readyTime(arrivals[slot], place);
    }
    let [price, waiting, time] = [0, 0, 0];
    // With nothing left to wait for, the place ends overloaded. That is charged to the assignment.
    for (let forced = false; count > 0;) {
      let [next, kept] = [Infinity, 0];
      for (let slot = 0; slot < count; slot++) {
        const leg = pending[slot];
        if (forced || (readyAt[slot] <= time && legs.fits(leg, place, load, 0))) {
          legs.land(leg, load, 0);
          const legPrice = legs.price(leg, time);
          price += legPrice;
          waiting += legPrice - legs.space.perMigration - perSecond * legs.seconds[leg];
          if (start[leg] !== time) this.delay(leg, time, place);
          continue;
        }
        if (readyAt[slot] > time) next = Math.min(next, readyAt[slot]);
        pending[kept] = leg;
        readyAt[kept++] = readyAt[slot];
      }
      count = kept;
      if (count === 0) break;
      for (const leg of departures) {
        const end = start[leg] + legs.seconds[leg];
        if (end > time && end < next) next = end;
      }
      forced = next === Infinity;
      if (forced) continue;
      time = next;
      for (const leg of departures) if (start[leg] + legs.seconds[leg] === time) legs.leave(leg, load, 0);
    }
    const overhead = perSecond * (this.powerSeconds(place) + this.queueSeconds(place));
    this.placeTrail.push(this.waitPrice[place], this.placePrice[place], place);
    this.total += price + overhead - this.placePrice[place];
    this.placePrice[place] = price + overhead;
    this.waitPrice[place] = Math.max(0, waiting + overhead);
  }

  private delay(leg: number, time: number, place: number): void {
    const { legs } = this;
    this.setStart(leg, time);
    const source = legs.from[leg];
    const waitsForIt = source >= 0 && source !== place;
    if (waitsForIt && (legs.into[source].length > 0 || legs.space.domains.wantedOff.size > 0)) this.enqueue(source);
    if (isSecondLeg(leg) || !legs.active.has(leg + 1)) return;
    // The pivot's departure must never seem to come before its arrival.
    this.setStart(leg + 1, time + legs.seconds[leg]);
    this.enqueue(legs.to[leg + 1]);
    this.enqueue(place);
  }

  /** The end of the place's power action, if it has one. */
  private powerSeconds(place: number): number {
    const { into, outOf, seconds, space } = this.legs;
    const { wantedOn, wantedOff } = space.domains;
    if (space.bootSeconds[place] > 0) {
      const used = into[place].length + outOf[place].length > 0;
      return used && !wantedOn.has(place) ? space.bootSeconds[place] : 0;
    }
    if (wantedOff.size === 0 || !wantedOff.has(place)) return 0;
    return outOf[place].reduce((latest, leg) => Math.max(latest, this.start[leg] + seconds[leg]), 0);
  }

  /** The total wait were the place's migrations served shortest first, a few at a time. */
  private queueSeconds(place: number): number {
    const { into, outOf, seconds, space } = this.legs;
    if (into[place].length + outOf[place].length <= this.slots) return 0;
    const durations: number[] = [];
    for (const leg of into[place]) if (space.action[vmOfLeg(leg)] === 'migrate') durations.push(seconds[leg]);
    for (const leg of outOf[place]) if (space.action[vmOfLeg(leg)] === 'migrate') durations.push(seconds[leg]);
    return QUEUE_SHARE * leastWait(durations, this.slots);
  }
}
