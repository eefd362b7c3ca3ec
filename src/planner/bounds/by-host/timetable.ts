import { range } from '../../../core/collections.ts';
import type { Alternative, Amounts, Arrival, Departure, HostPart, Size } from './types.ts';

/** The room on one host as time goes by, under the departures and arrivals chosen so far, and the waits that follow. */
export class Timetable {
  /** 0 and the seconds at which room may be freed, in order. */
  readonly times: readonly number[];
  /** What is free from each of `times` on, before any arrival: a row of amounts for each. */
  readonly room: Float64Array;
  readonly endRoom: Float64Array;
  private readonly width: number;
  private readonly slots: number;
  /** The host's own arrivals, then one entry for each size. */
  private readonly arrivals: readonly Pick<Arrival, 'amounts'>[];
  private readonly ownCount: number;
  private readonly waiting: Int32Array;
  private readonly smallestFirst: readonly (readonly number[])[];
  /** How many migrations of each length in `times` leave, and arrive, with their wait for a slot counted here. */
  private readonly leavingIn: Int32Array;
  private readonly arrivingIn: Int32Array;
  private readonly takesSlots: boolean;

  constructor(part: HostPart, { arrivals, forced, optional }: Alternative, sizes: readonly Size[], slots: number) {
    const times = new Set([0]);
    for (const { slotSeconds } of arrivals) times.add(slotSeconds);
    for (const { from } of [...forced, ...optional]) times.add(from);
    this.times = [...times].sort((a, b) => a - b);
    this.width = part.room.length;
    this.slots = slots;
    this.room = new Float64Array(times.size * this.width);
    for (let at = 0; at < times.size; at++) this.room.set(part.room, at * this.width);
    this.endRoom = Float64Array.from(part.endRoom);
    this.ownCount = arrivals.length;
    this.arrivals = [...arrivals, ...sizes];
    this.waiting = new Int32Array(this.arrivals.length).fill(1, 0, arrivals.length);
    const waiters = range(this.arrivals.length).filter(
      (at) => at < arrivals.length || sizes[at - arrivals.length].waitsForRoom,
    );
    this.smallestFirst = part.room.map((_, dimension) =>
      waiters.toSorted((a, b) => this.arrivals[a].amounts[dimension] - this.arrivals[b].amounts[dimension]),
    );
    this.leavingIn = new Int32Array(times.size);
    this.arrivingIn = new Int32Array(times.size);
    this.takesSlots = arrivals.some(({ slotSeconds }) => slotSeconds > 0);
    for (const { amounts, slotSeconds } of arrivals) {
      this.free(amounts, -1);
      if (slotSeconds > 0) this.arrivingIn[this.times.indexOf(slotSeconds)]++;
    }
    for (const departure of forced) this.depart(departure, 1);
  }

  /** `sign` is -1 to undo. */
  depart({ amounts, held, from, until, queues, cancels }: Departure, sign: number): void {
    const { times, room, width } = this;
    this.free(amounts, sign);
    if (cancels) return void (this.waiting[this.arrivals.indexOf(cancels)] -= sign);
    for (let at = times.length - 1; at >= 0 && times[at] >= from; at--) {
      if (queues && times[at] === from) this.leavingIn[at] += sign;
      if (times[at] >= until) continue;
      for (let dimension = 0; dimension < width; dimension++) room[at * width + dimension] += sign * held[dimension];
    }
  }

  arrive(size: number, sign: number): void {
    this.free(this.arrivals[this.ownCount + size].amounts, -sign);
    this.waiting[this.ownCount + size] += sign;
  }

  /** The least total wait for slots, of the departures alone or of the arrivals too. */
  slotWait(withArrivals = false): number {
    const { times, slots } = this;
    let wait = 0;
    for (let at = times.length - 1, longer = 0; at > 0 && slots < Infinity; at--) {
      const count = this.leavingIn[at] + (withArrivals ? this.arrivingIn[at] : 0);
      for (const last = longer + count; longer < last; longer++) wait += times[at] * Math.floor(longer / slots);
    }
    return wait;
  }

  /** The least total wait for room. In each span of time, as many arrivals as could possibly fit are taken to have started. */
  roomWait(): number {
    const { times, room, width, waiting, arrivals } = this;
    let wait = 0;
    for (let at = 0; at + 1 < times.length; at++) {
      let mostLeftOut = 0;
      for (let dimension = 0; dimension < width; dimension++) {
        let free = room[at * width + dimension];
        let leftOut = 0;
        for (const arrival of this.smallestFirst[dimension]) {
          const amount = arrivals[arrival].amounts[dimension];
          for (let count = amount > 0 ? waiting[arrival] : 0; count > 0; count--) if ((free -= amount) < 0) leftOut++;
        }
        if (leftOut > mostLeftOut) mostLeftOut = leftOut;
      }
      if (mostLeftOut === 0) break;
      wait += mostLeftOut * (times[at + 1] - times[at]);
    }
    return wait;
  }

  /** All the waits. An arrival that waits for both a slot and room does so at the same time. */
  totalWait(slotWait: number, roomWait: number): number {
    return Math.max(slotWait + roomWait, this.takesSlots ? this.slotWait(true) : 0);
  }

  private free(amounts: Amounts, sign: number): void {
    for (let dimension = 0; dimension < this.width; dimension++) this.endRoom[dimension] += sign * amounts[dimension];
  }
}
