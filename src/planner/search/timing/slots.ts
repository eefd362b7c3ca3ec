import { NOWHERE } from '../../../core/problem.ts';
import { discard } from '../index-set.ts';
import type { Space } from '../space.ts';

/** A calendar of each host's migration slots. A migration books one at both of its ends. */
export class Slots {
  /** For each host, the legs that are booked there, by start. */
  readonly booked: number[][];
  private readonly perHost: number;
  private readonly from: Int32Array;
  private readonly to: Int32Array;
  private readonly start: Int32Array;
  private readonly end: Int32Array;
  private readonly latestEnds: number[] = [];

  constructor({ hostCount, vmCount, slotsPerHost }: Space) {
    this.perHost = slotsPerHost;
    this.booked = Array.from({ length: hostCount }, () => []);
    this.from = new Int32Array(2 * vmCount).fill(NOWHERE);
    this.to = this.from.slice();
    this.start = new Int32Array(2 * vmCount);
    this.end = new Int32Array(2 * vmCount);
  }

  /** Replaces the leg's booking. `to` may be NOWHERE while it is not chosen. */
  book(leg: number, from: number, to: number, start: number, seconds: number): void {
    this.cancel(leg);
    this.from[leg] = from;
    this.to[leg] = to;
    this.start[leg] = start;
    this.end[leg] = start + seconds;
    this.insert(this.booked[from], leg);
    if (to >= 0) this.insert(this.booked[to], leg);
  }

  cancel(leg: number): void {
    if (this.from[leg] < 0) return;
    discard(this.booked[this.from[leg]], leg);
    if (this.to[leg] >= 0) discard(this.booked[this.to[leg]], leg);
    this.from[leg] = NOWHERE;
  }

  /** The first time from `time` on at which both hosts have a slot for so long, the leg's own booking aside. */
  earliest(leg: number, from: number, to: number, time: number, seconds: number): number {
    for (let start = this.earliestAt(leg, from, time, seconds); ;) {
      const atDestination = this.earliestAt(leg, to, start, seconds);
      if (atDestination === start) return start;
      start = this.earliestAt(leg, from, atDestination, seconds);
      if (start === atDestination) return start;
    }
  }

  earliestAt(leg: number, host: number, time: number, seconds: number): number {
    const { perHost, latestEnds, start, end } = this;
    const booked = this.booked[host];
    if (booked.length < perHost) return time;
    // From each booking's start, the host is full until the earliest of the `perHost` latest ends so far.
    for (let lane = 0; lane < perHost; lane++) latestEnds[lane] = 0;
    let free = time;
    for (const other of booked) {
      if (start[other] >= free + seconds) break;
      if (other === leg || end[other] <= free || end[other] <= latestEnds[0]) continue;
      let lane = 1;
      for (; lane < perHost && latestEnds[lane] < end[other]; lane++) latestEnds[lane - 1] = latestEnds[lane];
      latestEnds[lane - 1] = end[other];
      if (latestEnds[0] > free && latestEnds[0] > start[other]) free = latestEnds[0];
    }
    return free;
  }

  private insert(booked: number[], leg: number): void {
    let place = booked.push(leg) - 1;
    for (; place > 0 && this.start[booked[place - 1]] > this.start[leg]; place--) booked[place] = booked[place - 1];
    booked[place] = leg;
  }
}
