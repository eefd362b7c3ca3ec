import { isSecondLeg, vmOfLeg, type Legs } from './legs.ts';
import { Slots } from './slots.ts';
import type { Timing } from './timing.ts';

/** In a cycle of waits times grow for ever, so a place that is timed this often in one update is taken to be on one. */
const MAX_VISITS = 7;
/** A change to a host's queue for slots puts at most this many of the migrations behind it in order again. */
const MOST_REQUEUED = 16;

/**
 * Times arrivals host by host: each starts when enough departures have ended and, if it is a migration, both its hosts
 * have a slot. A change spreads only to the hosts that it delays or hastens, so its cost does not grow with the
 * cluster. This is exact when nothing but room, slots, power and `spread` makes actions wait.
 */
export class HostTiming implements Timing {
  total = 0;
  readonly faults = 0;
  readonly waitPrice: Float64Array;
  /** False when the legs that it was made from wait for each other, which leaves it of no use. */
  readonly startedAcyclic: boolean;
  readonly start: Int32Array;
  private readonly legs: Legs;
  /** When each leg could start if slots were no object. */
  private readonly roomAt: Int32Array;
  /** For each place, the price of its arrivals and its power action. */
  private readonly placePrice: Float64Array;
  private readonly slots: Slots | undefined;
  private readonly requeued: number[] = [];
  private readonly queue: number[] = [];
  private readonly queued: Uint8Array;
  private readonly visits: Uint8Array;
  /** What to restore: triples of a leg and its two times, and triples of a place and its two prices. */
  private readonly startTrail: number[] = [];
  private readonly placeTrail: number[] = [];
  private committedTotal = 0;
  private readonly load: Float64Array;
  private readonly pending: number[] = [];
  private readonly readyAt: number[] = [];
  private readonly firstRoomAt: number[] = [];

  /** A VM's first leg keeps the slots from `planned` on, if they are free, unless it can have earlier ones. */
  constructor(legs: Legs, planned: (vm: number) => number = () => 0) {
    const { placeCount, width, slotsPerHost } = legs.space;
    this.legs = legs;
    this.start = new Int32Array(legs.seconds.length);
    this.roomAt = new Int32Array(legs.seconds.length);
    this.placePrice = new Float64Array(placeCount);
    this.waitPrice = new Float64Array(placeCount);
    this.queued = new Uint8Array(placeCount);
    this.visits = new Uint8Array(placeCount);
    this.load = new Float64Array(width);
    if (slotsPerHost < Infinity) {
      this.slots = new Slots(legs.space);
      const queue = legs.active.items.filter((leg) => legs.migrates(leg) && !isSecondLeg(leg));
      queue.sort((a, b) => planned(vmOfLeg(a)) - planned(vmOfLeg(b)) || (legs.outranks(a, b) ? -1 : 1));
      for (const leg of queue) this.reschedule(leg, this.slotTime(leg, planned(vmOfLeg(leg))));
    }
    for (const leg of legs.active.items) this.touch(leg);
    for (const host of legs.space.domains.wantedOff.keys()) this.enqueue(host);
    this.startedAcyclic = this.settle(Infinity, 255);
    this.commit();
  }

  update(vms: readonly number[], limit: number): boolean {
    const { legs, slots, start, roomAt } = this;
    for (const vm of vms) {
      const leg = 2 * vm;
      const [oldTo, oldStart] = [legs.active.has(leg) ? legs.to[leg] : -1, start[leg]];
      this.touch(leg);
      this.touch(leg + 1);
      legs.follow(vm);
      const isRedirected = oldTo >= 0 && legs.active.has(leg) && legs.to[leg] !== oldTo;
      const keepsTurn = slots && isRedirected && roomAt[leg] === 0 && this.slotTime(leg, oldStart) === oldStart;
      this.setStart(leg, keepsTurn ? oldStart : 0, 0);
      this.setStart(leg + 1, start[leg] + legs.seconds[leg], 0);
      this.touch(leg);
      this.touch(leg + 1);
      if (slots && legs.migrates(leg) && !keepsTurn) this.requeue(leg, oldTo);
    }
    if (!slots) return this.settle(limit, MAX_VISITS);
    if (!this.settle(limit + legs.space.typicalSeconds, MAX_VISITS)) return false;
    // A leg that has to wait for room leaves its turn to those behind it.
    for (const vm of vms) if (roomAt[2 * vm] > 0 && legs.migrates(2 * vm)) this.requeue(2 * vm, -1);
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
    while (startTrail.length > 0) {
      const leg = startTrail.pop()!;
      this.start[leg] = startTrail.pop()!;
      this.roomAt[leg] = startTrail.pop()!;
      if (this.slots) this.book(leg, this.slots);
    }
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

  private setStart(leg: number, start: number, roomAt = this.roomAt[leg]): void {
    this.startTrail.push(this.roomAt[leg], this.start[leg], leg);
    this.start[leg] = start;
    this.roomAt[leg] = roomAt;
    if (this.slots) this.book(leg, this.slots);
  }

  private book(leg: number, slots: Slots): void {
    const { legs } = this;
    if (!legs.active.has(leg)) slots.cancel(leg);
    else if (legs.migrates(leg)) slots.book(leg, legs.from[leg], legs.to[leg], this.start[leg], legs.seconds[leg]);
  }

  /** The first time from `time` on at which the leg has its slots, if it needs any. */
  private slotTime(leg: number, time: number): number {
    const { legs, slots } = this;
    return slots && legs.migrates(leg)
      ? slots.earliest(leg, legs.from[leg], legs.to[leg], time, legs.seconds[leg])
      : time;
  }

  /** Gives slots anew, by rank, to a leg that has changed and to those that it outranks on its hosts, old and new. */
  private requeue(leg: number, oldTo: number): void {
    const { legs, requeued } = this;
    const slots = this.slots!;
    const isActive = legs.active.has(leg);
    if (isActive) requeued.push(leg);
    this.gatherBehind(leg, legs.from[leg], isActive && oldTo === legs.to[leg]);
    if (isActive) this.gatherBehind(leg, legs.to[leg], oldTo === legs.to[leg]);
    if (oldTo >= 0) this.gatherBehind(leg, oldTo, false);
    for (const other of requeued) slots.cancel(other);
    for (const other of requeued) {
      const time = this.slotTime(other, this.roomAt[other]);
      if (time === this.start[other]) this.book(other, slots);
      else {
        this.reschedule(other, time);
        this.enqueue(legs.to[other]);
      }
    }
    while (requeued.length > 0) requeued.pop();
  }

  /** With `all`, the leg's rank may have changed, so those that now outrank it are gathered too. */
  private gatherBehind(leg: number, host: number, all: boolean): void {
    const { legs, requeued } = this;
    const booked = this.slots!.booked[host];
    if (booked.length < legs.space.slotsPerHost) return;
    for (let slot = 0, room = MOST_REQUEUED; slot < booked.length && room > 0; slot++) {
      const other = booked[slot];
      if (isSecondLeg(other) || !(all || legs.outranks(leg, other)) || requeued.includes(other)) continue;
      legs.insertByRank(requeued, other);
      room--;
    }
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
    if (!legs.hasRivals[vmOfLeg(leg)]) return ready;
    for (const other of legs.outOf[place]) {
      if (legs.mayNotMeet(vmOfLeg(leg), vmOfLeg(other))) ready = Math.max(ready, start[other] + legs.seconds[other]);
    }
    return ready;
  }

  private timeArrivals(place: number): void {
    const { legs, start, load, pending, readyAt, firstRoomAt } = this;
    const { width, perSecond } = legs.space;
    const [arrivals, departures] = [legs.into[place], legs.outOf[place]];
    for (let dimension = 0; dimension < width; dimension++) load[dimension] = legs.startLoad[place * width + dimension];
    let count = arrivals.length;
    for (let slot = 0; slot < count; slot++) {
      pending[slot] = arrivals[slot];
      firstRoomAt[slot] = -1;
      readyAt[slot] = this.readyTime(arrivals[slot], place);
    }
    let [price, waiting, time] = [0, 0, 0];
    // With nothing left to wait for, the place ends overloaded. That is charged to the assignment.
    for (let forced = false; count > 0;) {
      let [next, kept] = [Infinity, 0];
      for (let slot = 0; slot < count; slot++) {
        const leg = pending[slot];
        const hasRoom = readyAt[slot] <= time && (forced || legs.fits(leg, place, load, 0));
        if (hasRoom) {
          if (firstRoomAt[slot] < 0) firstRoomAt[slot] = time;
          readyAt[slot] = this.slotTime(leg, time);
        }
        if (hasRoom && readyAt[slot] === time) {
          legs.land(leg, load, 0);
          const legPrice = legs.price(leg, time);
          price += legPrice;
          waiting += legPrice - legs.space.perMigration - perSecond * legs.seconds[leg];
          if (start[leg] !== time) this.reschedule(leg, time, firstRoomAt[slot]);
          else if (this.slots && this.roomAt[leg] !== firstRoomAt[slot]) this.setStart(leg, time, firstRoomAt[slot]);
          continue;
        }
        if (readyAt[slot] > time) next = Math.min(next, readyAt[slot]);
        pending[kept] = leg;
        firstRoomAt[kept] = firstRoomAt[slot];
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
    const overhead = perSecond * this.powerSeconds(place);
    this.placeTrail.push(this.waitPrice[place], this.placePrice[place], place);
    this.total += price + overhead - this.placePrice[place];
    this.placePrice[place] = price + overhead;
    this.waitPrice[place] = Math.max(0, waiting + overhead);
  }

  private reschedule(leg: number, time: number, roomAt?: number): void {
    const { legs } = this;
    this.setStart(leg, time, roomAt);
    const [source, place] = [legs.from[leg], legs.to[leg]];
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
}
