import { largest } from '../../../core/collections.ts';
import type { Space } from '../space.ts';
import type { Goods } from './goods.ts';
import { END, NOW, SOON, STAGES, type Offer, type Trader } from './traders.ts';

/** More slots than this on a host are as good as no limit. */
const MOST_SLOTS = 16;
const MOST_ARRIVALS = 64;

/** An offer that is being changed. There is one for all the hosts, so that a try allocates nothing. */
export class Draft {
  /** Its seconds if nothing waits, plus the prices of what it sends, less those of what it takes. */
  leastPrice = 0;
  private durations = 0;
  trader!: Trader;
  private readonly departures: Int32Array;
  private readonly arrivals = new Int32Array(MOST_ARRIVALS);
  /** When each prompt departure ends. */
  private readonly ends: Int32Array;
  /** When each of the host's migration slots is free, earliest first. It is empty if they are too many to matter. */
  private readonly lanes: Int32Array;
  leaving = 0;
  arriving = 0;
  private arrivingAtOnce = 0;
  readonly room: Float64Array;
  private readonly free: Float64Array;
  private readonly width: number;
  private readonly space: Space;
  private readonly goods: Goods;
  private readonly migrateSeconds: ArrayLike<number>;

  constructor(space: Space, goods: Goods) {
    this.space = space;
    this.goods = goods;
    this.width = space.width;
    this.migrateSeconds = space.problem.seconds.migrate;
    this.room = new Float64Array(STAGES * space.width);
    this.departures = new Int32Array(largest(space.natives.map((vms) => vms.length)));
    this.ends = this.departures.slice();
    this.lanes = new Int32Array(space.slotsPerHost > MOST_SLOTS ? 0 : space.slotsPerHost);
    this.free = new Float64Array(space.width);
  }

  begin(trader: Trader, { departures, arrivals }: Offer): void {
    this.trader = trader;
    for (let at = 0; at < this.room.length; at++) this.room[at] = trader.room[at];
    this.leaving = this.arriving = this.arrivingAtOnce = this.leastPrice = this.durations = 0;
    for (let at = 0; at < departures.length; at++) this.send(departures[at]);
    for (let at = 0; at < arrivals.length; at++) this.take(arrivals[at]);
  }

  /**
   * How long its actions wait in all. Prompt ones get the slots first. The other arrivals come smallest first, each when
   * enough room has been freed, and the other departures go last.
   */
  waits(): number {
    const { departures, arrivals, leaving, arriving, free, width, migrateSeconds, ends } = this;
    const { amounts, seconds, migrates } = this.goods;
    const { landing, leaving: held } = this.space;
    const { releases } = this.trader;
    for (let lane = 0; lane < this.lanes.length; lane++) this.lanes[lane] = 0;
    let [total, time, next, released] = [0, 0, 0, 0];
    for (let at = 0; at < leaving; at++) {
      if ((departures[at] & 1) === 0) continue;
      const start = this.book(0, migrateSeconds[departures[at] >> 1]);
      ends[at] = start + migrateSeconds[departures[at] >> 1];
      total += start;
    }
    for (let at = 0; at < arriving; at++) if (arrivals[at] & 1) total += this.book(0, seconds[arrivals[at] >> 1]);
    for (let dimension = 0; dimension < width; dimension++) free[dimension] = this.room[NOW * width + dimension];
    for (let at = 0; at < arriving; at++) {
      if (arrivals[at] & 1) continue;
      const size = arrivals[at] >> 1;
      for (let dimension = 0; dimension < width; dimension++) {
        free[dimension] -= amounts[size * width + dimension];
        while (free[dimension] < 0) {
          while (next < leaving && (departures[next] & 1) === 0) next++;
          const isRelease = released < releases.length && (next === leaving || releases[released].end < ends[next]);
          if (!isRelease && next === leaving) break;
          time = isRelease ? releases[released].end : ends[next];
          const vm = isRelease ? releases[released++].vm : departures[next++] >> 1;
          for (let each = 0; each < width; each++) free[each] += (isRelease ? held : landing)[vm * width + each];
        }
      }
      total += migrates[size] ? this.book(time, seconds[size]) : time;
    }
    for (let at = 0; at < leaving; at++) {
      if ((departures[at] & 1) === 0) total += this.book(0, migrateSeconds[departures[at] >> 1]);
    }
    return total;
  }

  /** Takes the slot that is free first, from `time` on, and returns when the migration starts. */
  private book(time: number, seconds: number): number {
    const { lanes } = this;
    if (lanes.length === 0) return time;
    const start = Math.max(time, lanes[0]);
    let lane = 1;
    for (; lane < lanes.length && lanes[lane] < start + seconds; lane++) lanes[lane - 1] = lanes[lane];
    lanes[lane - 1] = start + seconds;
    return start;
  }

  get shape(): number {
    let shape = 0;
    for (let at = 0; at < this.leaving; at++) shape = (Math.imul(shape, 1021) + (this.departures[at] >> 1) + 1) | 0;
    for (let at = 0; at < this.arriving; at++) shape += (this.goods.seconds[this.arrivals[at] >> 1] ** 3) << 12;
    return shape & 0x3fffffff;
  }

  /** Adds its goods to the excess of supply over demand, or takes them off, and returns the change in the sum of squares. */
  supply(sign: number): number {
    const { excess } = this.goods;
    let change = 0;
    for (let at = 0; at < this.leaving; at++)
      change += 2 * sign * (excess[this.goods.of(this.departures[at])] += sign) - 1;
    for (let at = 0; at < this.arriving; at++) change -= 2 * sign * (excess[this.arrivals[at]] -= sign) + 1;
    return change;
  }

  offer(waits: number): Offer {
    const [departures, arrivals]: number[][] = [[], []];
    for (let at = 0; at < this.leaving; at++) departures.push(this.departures[at]);
    for (let at = 0; at < this.arriving; at++) arrivals.push(this.arrivals[at]);
    return { departures, arrivals, seconds: this.durations + waits, shape: this.shape };
  }

  fits(good: number): boolean {
    const { room, width } = this;
    for (let dimension = 0; dimension < width; dimension++) {
      const amount = this.goods.amounts[(good >> 1) * width + dimension];
      for (let stage = good & 1 ? NOW : SOON; stage < STAGES; stage++)
        if (amount > room[stage * width + dimension]) return false;
    }
    return true;
  }

  /** Where in `room` something is lacking, or -1. */
  shortage(): number {
    const { room } = this;
    // A host that starts overloaded lacks room only for what arrives.
    const stage = this.arrivingAtOnce > 0 ? NOW : this.arriving > 0 ? SOON : END;
    for (let at = stage * this.width; at < room.length; at++) if (room[at] < 0) return at;
    return -1;
  }

  /** A VM that is leaving already changes from prompt to not, or back. */
  sendOrFlip(vm: number, prompt: number): void {
    let at = this.leaving - 1;
    while (at >= 0 && this.departures[at] >> 1 !== vm) at--;
    this.send(at < 0 ? 2 * vm + prompt : this.keep(at) ^ 1);
  }

  /** Departures are kept shortest first, and arrivals smallest first. */
  private send(departure: number): void {
    const { departures, migrateSeconds } = this;
    const seconds = migrateSeconds[departure >> 1];
    let at = this.leaving++;
    for (; at > 0 && (migrateSeconds[departures[at - 1] >> 1] - seconds || departures[at - 1] - departure) > 0; at--) {
      departures[at] = departures[at - 1];
    }
    departures[at] = departure;
    this.countDeparture(departure, 1);
  }

  keep(at: number): number {
    const { departures } = this;
    const departure = departures[at];
    for (this.leaving--; at < this.leaving; at++) departures[at] = departures[at + 1];
    this.countDeparture(departure, -1);
    return departure;
  }

  take(good: number): void {
    const { arrivals } = this;
    if (this.arriving === MOST_ARRIVALS) return;
    if (!this.goods.migrates[good >> 1]) good &= ~1;
    let at = this.arriving++;
    for (; at > 0 && arrivals[at - 1] > good; at--) arrivals[at] = arrivals[at - 1];
    arrivals[at] = good;
    this.countArrival(good, 1);
  }

  refuse(at: number): number {
    const { arrivals } = this;
    const good = arrivals[at];
    for (this.arriving--; at < this.arriving; at++) arrivals[at] = arrivals[at + 1];
    this.countArrival(good, -1);
    return good;
  }

  private countDeparture(departure: number, sign: number): void {
    const { room, width } = this;
    const vm = departure >> 1;
    this.durations += sign * this.migrateSeconds[vm];
    this.leastPrice += sign * (this.migrateSeconds[vm] + this.goods.prices[this.goods.of(departure)]);
    for (let dimension = 0; dimension < width; dimension++) {
      const amount = sign * this.space.landing[vm * width + dimension];
      room[SOON * width + dimension] += (departure & 1) * amount;
      room[END * width + dimension] += amount;
    }
  }

  private countArrival(good: number, sign: number): void {
    const { room, width } = this;
    this.arrivingAtOnce += sign * (good & 1);
    const saving = this.trader.images.length > 0 ? this.savingAtHome(good, sign) : 0;
    this.durations -= sign * saving;
    this.leastPrice -= sign * (saving + this.goods.prices[good]);
    for (let dimension = 0; dimension < width; dimension++) {
      const amount = sign * this.goods.amounts[(good >> 1) * width + dimension];
      room[NOW * width + dimension] -= (good & 1) * amount;
      room[SOON * width + dimension] -= amount;
      room[END * width + dimension] -= amount;
    }
  }

  /** What the arrival that was just taken or refused saves, if it can be a VM whose image is on this host. */
  private savingAtHome(good: number, sign: number): number {
    const { homePrice, awayPrice } = this.space;
    let others = sign > 0 ? -1 : 0;
    for (let at = 0; at < this.arriving; at++) if (this.arrivals[at] === good) others++;
    for (const vm of this.trader.images)
      if (this.goods.of(2 * vm) === good && others-- === 0) return awayPrice[vm] - homePrice[vm];
    return 0;
  }
}
