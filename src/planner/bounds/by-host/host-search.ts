import { sumOf } from '../../../core/collections.ts';
import { Timetable } from './timetable.ts';
import type { Alternative, Amounts, Decomposition, Departure, HostPart } from './types.ts';
import { valuationsOf, type Choice } from './valuations.ts';

/** A search that has tried this many sets of choices settles for the bound that it began with. */
const MOST_NODES = 20_000;
/** Setting a search up takes about as long as this many nodes for each choice. */
const SET_UP_NODES = 4;

export interface Outcome {
  /** No choices cost less, tolls included. Infinity if there are none that fit. */
  readonly bound: number;
  /** The best that were found. */
  readonly departures: readonly Departure[];
  readonly arrivals: readonly number[];
  /** The work that it took. */
  readonly nodes: number;
}

const covers = (a: Amounts, b: Amounts): boolean => a.every((amount, at) => amount >= b[at]);
const total = (amounts: Amounts): number => sumOf(amounts, Number);

/** Finds the cheapest departures and arrivals for one alternative of one host, under given tolls, by branch and bound. */
export class HostSearch {
  readonly alternative: Alternative;
  private readonly part: HostPart;
  private readonly whole: Decomposition;
  private readonly timetable: Timetable;
  private sorted: readonly Departure[] | undefined;

  constructor(whole: Decomposition, part: HostPart, alternative: Alternative) {
    this.whole = whole;
    this.part = part;
    this.alternative = alternative;
    this.timetable = new Timetable(part, alternative, whole.sizes, whole.slots);
  }

  /** Only outcomes below `cutoff` are of interest: the bound is at most that. */
  solve(tolls: Float64Array, measures: readonly Amounts[], cutoff: number): Outcome {
    const { timetable, alternative } = this;
    const { sizes } = this.whole;
    const { endRoom } = timetable;
    const priceOf = ({ price, size, leastToll }: Departure): number =>
      price + Math.max(leastToll, size < 0 ? 0 : tolls[size]);
    const forcedPrice = sumOf(alternative.forced, priceOf);
    const choices: Choice[] = [];
    for (let size = 0; size < sizes.length && this.part.isOpen; size++) {
      if (tolls[size] > 0) choices.push({ departure: undefined, size, price: -tolls[size] });
    }
    const fits = (): boolean => endRoom.every((room) => room >= 0);
    if (choices.length === 0 && fits() && timetable.roomWait() === 0) {
      const bound = forcedPrice + timetable.totalWait(timetable.slotWait(), 0);
      return { bound, departures: alternative.forced, arrivals: [], nodes: SET_UP_NODES };
    }
    const firstDeparture = choices.sort((a, b) => a.price - b.price).length;
    this.sorted ??= alternative.optional.toSorted(
      (a, b) => b.from - a.from || (a.key < b.key ? -1 : Number(a.key > b.key)) || total(b.held) - total(a.held),
    );
    for (const departure of this.sorted) choices.push({ departure, size: undefined, price: priceOf(departure) });
    const count = choices.length;
    const { betters, partners } = relationsOf(choices);

    // For each valuation, the bound at each depth, and what the choices from each one on could still take off it.
    const valuations = measures.flatMap((measure) =>
      valuationsOf(measure, timetable, alternative.arrivals, choices, sizes),
    );
    const kinds = valuations.length;
    const costs = new Float64Array(count * kinds);
    const savings = new Float64Array((count + 1) * kinds);
    const relief = new Float64Array((count + 1) * endRoom.length);
    for (let at = count - 1; at >= 0; at--) {
      for (let kind = 0; kind < kinds; kind++) {
        costs[at * kinds + kind] = valuations[kind].costs[at];
        savings[at * kinds + kind] = savings[(at + 1) * kinds + kind] + Math.min(0, valuations[kind].costs[at]);
      }
      for (let dimension = 0; dimension < endRoom.length; dimension++) {
        const amount = choices[at].departure?.amounts[dimension] ?? 0;
        relief[at * endRoom.length + dimension] = relief[(at + 1) * endRoom.length + dimension] + amount;
      }
    }
    const bounds = Float64Array.from(valuations, ({ base }) => forcedPrice + base);
    const rootBound = Math.max(...bounds.map((bound, kind) => bound + savings[kind])) + timetable.slotWait();

    const taken = new Int32Array(count);
    let best = { price: cutoff, taken: taken.slice() };
    let nodes = 0;
    /** Whether anything could beat the best, among the sets that add only choices from `next` on. */
    const isPromising = (next: number, slotWait: number, added = -1): boolean => {
      const limit = best.price - slotWait - 1e-6;
      for (let kind = 0; kind < kinds; kind++) {
        if (bounds[kind] + (added < 0 ? 0 : costs[added * kinds + kind]) + savings[next * kinds + kind] >= limit)
          return false;
      }
      return true;
    };
    const canFit = (next: number): boolean => {
      for (let at = 0; at < endRoom.length; at++)
        if (endRoom[at] + relief[next * endRoom.length + at] < 0) return false;
      return true;
    };
    const take = (at: number, sign: number): void => {
      const { departure, size } = choices[at];
      if (departure) timetable.depart(departure, sign);
      else timetable.arrive(size, sign);
      taken[at] += sign;
      for (let kind = 0; kind < kinds; kind++) bounds[kind] += sign * costs[at * kinds + kind];
    };
    const isSettled = (at: number): boolean => taken[at] > 0 || (partners[at] >= 0 && taken[partners[at]] > 0);

    const addDepartures = (first: number, price: number): void => {
      nodes++;
      const slotWait = timetable.slotWait();
      if (price + slotWait >= best.price) return;
      if (canFit(count)) {
        const roomWait = timetable.roomWait();
        const whole = price + timetable.totalWait(slotWait, roomWait);
        if (whole < best.price) best = { price: whole, taken: taken.slice() };
        if (roomWait === 0) return;
      }
      for (let at = first; at < count && nodes < MOST_NODES && canFit(at) && isPromising(at, slotWait); at++) {
        if (isSettled(at) || (betters[at] >= 0 && !isSettled(betters[at]))) continue;
        if (price + choices[at].price + slotWait >= best.price || !isPromising(at + 1, slotWait, at)) continue;
        take(at, 1);
        addDepartures(at + 1, price + choices[at].price);
        take(at, -1);
      }
    };
    const forcedWait = timetable.slotWait();
    const addArrivals = (first: number, price: number): void => {
      addDepartures(firstDeparture, price);
      for (let at = first; at < firstDeparture && nodes < MOST_NODES; at++) {
        if (taken[at] === sizes[choices[at].size!].vms.length || !isPromising(at, forcedWait, at)) continue;
        take(at, 1);
        if (canFit(firstDeparture)) addArrivals(at, price + choices[at].price);
        take(at, -1);
      }
    };
    addArrivals(0, forcedPrice);

    const chosen = choices.flatMap((choice, at) => Array<Choice>(best.taken[at]).fill(choice));
    return {
      bound: nodes < MOST_NODES ? best.price - 1e-6 : Math.min(best.price, rootBound),
      departures: [...alternative.forced, ...chosen.flatMap(({ departure }) => departure ?? [])],
      arrivals: chosen.flatMap(({ size }) => size ?? []),
      nodes: nodes + SET_UP_NODES * count,
    };
  }
}

/**
 * For each departure, an earlier one that frees as much for no more, and so is taken first; and the other departure of the
 * same VM. Either is -1 if there is none.
 */
function relationsOf(choices: readonly Choice[]): { betters: Int32Array; partners: Int32Array } {
  const betters = new Int32Array(choices.length).fill(-1);
  const partners = betters.slice();
  choices.forEach(({ departure, price }, at) => {
    if (!departure) return;
    for (
      let other = at - 1;
      other >= 0 && betters[at] < 0 && choices[other].departure?.key === departure.key;
      other--
    ) {
      const { amounts, held } = choices[other].departure!;
      if (choices[other].price <= price && covers(amounts, departure.amounts) && covers(held, departure.held))
        betters[at] = other;
    }
    const partner = departure.cancels
      ? choices.findIndex((each, other) => other !== at && each.departure?.vm === departure.vm)
      : -1;
    if (partner >= 0) [partners[at], partners[partner]] = [partner, at];
  });
  return { betters, partners };
}
