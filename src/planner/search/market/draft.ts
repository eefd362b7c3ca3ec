import { largest } from '../../../core/collections.ts';
import type { Random } from '../../../core/random.ts';
import type { Space } from '../space.ts';
import type { Goods } from './goods.ts';

/** What one host offers to do: the VMs that it sends away, and the goods that it takes in. */
export interface Offer {
  readonly departures: readonly number[];
  readonly arrivals: readonly number[];
  /** Its part of the plan's cost: the durations of its departures, and the waits that it causes. */
  readonly seconds: number;
  /** The same for offers that differ only in the exact sizes that they take. */
  readonly shape: number;
}

/** A host's room is three amounts in each dimension: at once, when its prompt departures have left, and in the end. */
export const NOW = 0;
export const SOON = 1;
export const END = 2;
export const STAGES = 3;

export interface Trader {
  readonly host: number;
  /** The VMs that it may send away or keep. */
  readonly vms: readonly number[];
  /** False if nothing may come. Its departures then stay as they are. */
  readonly isOpen: boolean;
  /** With no trade, at `stage * width + dimension`. */
  readonly room: Float64Array;
  offer: Offer;
  /** Good offers that it has thought of, each of a different shape. */
  readonly known: Offer[];
}

/** A try makes up to so many random changes, and then up to so many more to make them fit. */
const MOST_CHANGES = 4;
const MOST_MENDS = 4;
/** To make room, the best of up to so many VMs is sent away. */
const MOST_DRAWS = 10;
/** Shares of the tries that end by taking one more good and, of the others, by enlarging an arrival to fill the room. */
const EXTRA_SHARE = 0.3;
const ENLARGING_SHARE = 0.7;
/** An arrival is changed for a size that is up to this many places away. An unsold good is looked for among so many. */
const NEAR = 4;
const UNSOLD_REACH = 32;
/** More slots than this on a host are as good as no limit. */
const MOST_SLOTS = 16;
const MOST_ARRIVALS = 64;

/** An offer that is being changed. There is one for all the hosts, so that a try allocates nothing. */
export class Draft {
  /** Its seconds if nothing waits, plus the prices of what it sends, less those of what it takes. */
  leastPrice = 0;
  private durations = 0;
  private trader!: Trader;
  private readonly departures: Int32Array;
  private readonly arrivals = new Int32Array(MOST_ARRIVALS);
  /** When each prompt departure ends. */
  private readonly ends: Int32Array;
  /** When each of the host's migration slots is free, earliest first. It is empty if they are too many to matter. */
  private readonly lanes: Int32Array;
  private leaving = 0;
  private arriving = 0;
  private arrivingAtOnce = 0;
  private readonly room: Float64Array;
  private readonly free: Float64Array;
  private readonly width: number;
  private readonly space: Space;
  private readonly goods: Goods;
  private readonly prices: Float64Array;
  private readonly excess: Int32Array;
  private readonly random: Random;
  private readonly migrateSeconds: ArrayLike<number>;

  constructor(space: Space, goods: Goods, prices: Float64Array, excess: Int32Array, random: Random) {
    this.space = space;
    this.goods = goods;
    this.prices = prices;
    this.excess = excess;
    this.random = random;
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

  /** Makes a few random changes, and then more until everything fits. False if it does not. */
  vary(): boolean {
    const { random } = this;
    for (let changes = 1 + random.below(MOST_CHANGES); changes > 0; changes--) this.change();
    for (let mends = 0; ; mends++) {
      const short = this.shortage();
      if (short < 0) break;
      if (mends === MOST_MENDS) return false;
      this.mend(short);
    }
    if (random.next() < EXTRA_SHARE) this.fill(random.below(this.goods.count));
    else if (this.arriving > 0 && random.next() < ENLARGING_SHARE) this.fill(this.refuse(random.below(this.arriving)));
    return true;
  }

  /**
   * How long its migrations wait in all. Prompt ones get the slots first. The other arrivals come smallest first, each when
   * enough prompt departures have left, and the other departures go last.
   */
  waits(): number {
    const { departures, arrivals, leaving, arriving, free, width, migrateSeconds, ends } = this;
    const { amounts, seconds } = this.goods;
    const { landing } = this.space;
    for (let lane = 0; lane < this.lanes.length; lane++) this.lanes[lane] = 0;
    let [total, time, next] = [0, 0, 0];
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
      for (let dimension = 0; dimension < width; dimension++) {
        free[dimension] -= amounts[(arrivals[at] >> 1) * width + dimension];
        for (; free[dimension] < 0 && next < leaving; next++) {
          if ((departures[next] & 1) === 0) continue;
          time = ends[next];
          for (let each = 0; each < width; each++) free[each] += landing[(departures[next] >> 1) * width + each];
        }
      }
      total += this.book(time, seconds[arrivals[at] >> 1]);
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
    const { excess } = this;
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

  private change(): void {
    const { random, leaving, arriving, goods } = this;
    const { vms } = this.trader;
    const kind = random.next();
    if (kind < 0.125) {
      if (vms.length > 0) this.sendOrFlip(random.pick(vms), random.below(2));
    } else if (kind < 0.375) {
      if (leaving > 0) this.keep(random.below(leaving));
    } else if (kind < 0.625) this.take(this.anyGood());
    else if (arriving > 0) {
      const good = this.refuse(random.below(arriving));
      if (kind < 0.75) return;
      const other = kind < 0.8 ? good ^ 1 : good + 2 * (random.below(2 * NEAR + 1) - NEAR);
      if (other >= 0 && other < goods.count) this.take(other);
    }
  }

  /** Refuses an arrival, shrinks one, or sends a VM away. `short` is where in `room` something is lacking. */
  private mend(short: number): void {
    const { random, arriving, width, room } = this;
    const kind = random.next();
    if (arriving > 0 && (short < SOON * width || kind < 0.25)) this.refuse(random.below(arriving));
    else if (short < END * width) this.relieve(short, 1);
    else if (arriving === 0 || kind > 0.625) this.relieve(short, Number(random.next() < 0.25));
    else {
      // The next smaller size that cures the shortage takes an arrival's place.
      let good = this.refuse(random.below(arriving));
      if (room[short] <= 0) return;
      const { amounts } = this.goods;
      while (good >= 0 && amounts[(good >> 1) * width + short - END * width] > room[short]) good -= 2;
      if (good >= 0) this.take(good);
    }
  }

  /** A random good or, if there is one close by, a good that too few hosts take. */
  private anyGood(): number {
    const { excess } = this;
    const first = this.random.below(excess.length);
    for (let good = first; good < Math.min(excess.length, first + UNSOLD_REACH); good++)
      if (excess[good] > 0) return good;
    return first;
  }

  /** Takes a good if it fits, or the best paid of the next larger ones that do. */
  private fill(good: number): void {
    const { prices } = this;
    let best = -1;
    for (; good < prices.length && this.fits(good); good += 2) if (best < 0 || prices[good] > prices[best]) best = good;
    if (best >= 0) this.take(best);
  }

  private fits(good: number): boolean {
    const { room, width } = this;
    for (let dimension = 0; dimension < width; dimension++) {
      const amount = this.goods.amounts[(good >> 1) * width + dimension];
      for (let stage = good & 1 ? NOW : SOON; stage < STAGES; stage++)
        if (amount > room[stage * width + dimension]) return false;
    }
    return true;
  }

  /** Sends away the best value of a few VMs, for what is lacking. */
  private relieve(short: number, prompt: number): void {
    const { random, width } = this;
    const { vms } = this.trader;
    let [best, most] = [-1, 0];
    for (let draws = vms.length > 0 ? 1 + random.below(MOST_DRAWS) : 0; draws > 0; draws--) {
      const vm = random.pick(vms);
      const relief = Math.min(-this.room[short], this.space.landing[vm * width + (short % width)]);
      const value = relief / Math.max(1e-6, this.migrateSeconds[vm] + this.prices[this.goods.of(2 * vm + prompt)]);
      if (value > most) [best, most] = [vm, value];
    }
    if (best >= 0) this.sendOrFlip(best, prompt);
  }

  /** Where in `room` something is lacking, or -1. */
  private shortage(): number {
    const { room } = this;
    // A host that starts overloaded lacks room only for what arrives.
    const stage = this.arrivingAtOnce > 0 ? NOW : this.arriving > 0 ? SOON : END;
    for (let at = stage * this.width; at < room.length; at++) if (room[at] < 0) return at;
    return -1;
  }

  /** A VM that is leaving already changes from prompt to not, or back. */
  private sendOrFlip(vm: number, prompt: number): void {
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

  private keep(at: number): number {
    const { departures } = this;
    const departure = departures[at];
    for (this.leaving--; at < this.leaving; at++) departures[at] = departures[at + 1];
    this.countDeparture(departure, -1);
    return departure;
  }

  private take(good: number): void {
    const { arrivals } = this;
    if (this.arriving === MOST_ARRIVALS) return;
    let at = this.arriving++;
    for (; at > 0 && arrivals[at - 1] > good; at--) arrivals[at] = arrivals[at - 1];
    arrivals[at] = good;
    this.countArrival(good, 1);
  }

  private refuse(at: number): number {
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
    this.leastPrice += sign * (this.migrateSeconds[vm] + this.prices[this.goods.of(departure)]);
    for (let dimension = 0; dimension < width; dimension++) {
      const amount = sign * this.space.landing[vm * width + dimension];
      room[SOON * width + dimension] += (departure & 1) * amount;
      room[END * width + dimension] += amount;
    }
  }

  private countArrival(good: number, sign: number): void {
    const { room, width } = this;
    this.arrivingAtOnce += sign * (good & 1);
    this.leastPrice -= sign * this.prices[good];
    for (let dimension = 0; dimension < width; dimension++) {
      const amount = sign * this.goods.amounts[(good >> 1) * width + dimension];
      room[NOW * width + dimension] -= (good & 1) * amount;
      room[SOON * width + dimension] -= amount;
      room[END * width + dimension] -= amount;
    }
  }
}
