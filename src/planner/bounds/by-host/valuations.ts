/**
 * A valuation puts a price on room, in place of the limits on it. Each choice of a host then has a cost of its own, and their sum
 * is a lower bound that the search for the host's cheapest choices prunes with.
 */
import type { Timetable } from './timetable.ts';
import type { Amounts, Arrival, Departure, Size } from './types.ts';

/** A departure with its price and toll, or an arrival of some size with its toll as a negative price. */
export type Choice =
  | { readonly departure: Departure; readonly size?: undefined; readonly price: number }
  | { readonly departure?: undefined; readonly size: number; readonly price: number };

export interface Valuation {
  /** The bound when nothing is chosen, and what each choice adds to it. No arrival takes from it. */
  readonly base: number;
  readonly costs: readonly number[];
}

function dot(weights: Amounts, amounts: ArrayLike<number>): number {
  let sum = 0;
  for (let at = 0; at < weights.length; at++) sum += weights[at] * amounts[at];
  return sum;
}

/** Ways to turn amounts into one number: each dimension alone, and all together. */
export function measuresFor(sizes: readonly Size[], width: number): Amounts[] {
  const all = Array.from(
    { length: width },
    (_, at) => 1 / (1 + sizes.reduce((sum, { amounts }) => sum + amounts[at], 0)),
  );
  const alone = all.map((weight, at) => all.map((_, other) => (other === at ? weight : 0)));
  return width > 1 ? [...alone, all] : alone;
}

/** Valuations in one measure, at the prices at which the arrivals, or the departures, just break even. */
export function valuationsOf(
  measure: Amounts,
  { times, room, endRoom }: Timetable,
  arrivals: readonly Arrival[],
  choices: readonly Choice[],
  sizes: readonly Size[],
): Valuation[] {
  const width = measure.length;
  const ended = choices.map(({ departure, size }) => dot(measure, (departure ?? sizes[size]).amounts));
  const held = choices.map(({ departure }) => (departure ? dot(measure, departure.held) : 0));
  const rooms = times.map((_, at) =>
    measure.reduce((sum, weight, each) => sum + weight * Math.max(0, room[at * width + each]), 0),
  );

  /** Room at the end costs `endPrice`, and to hold it from each of `times` on costs `prices` more. */
  const valuation = (endPrice: number, prices?: readonly number[]): Valuation => {
    const entry = (amount: number): number => {
      let least = prices ? Infinity : 0;
      for (let at = 0; prices && at < times.length; at++) least = Math.min(least, times[at] + prices[at] * amount);
      return least;
    };
    let base = -endPrice * dot(measure, endRoom);
    if (prices) {
      for (let at = 0; at < times.length; at++) base -= (prices[at] - (prices[at + 1] ?? 0)) * rooms[at];
      for (const { amounts } of arrivals) base += entry(dot(measure, amounts));
    }
    const costs = choices.map(({ departure, size, price }, at) => {
      if (!departure)
        return Math.max(0, price + endPrice * ended[at] + (sizes[size].waitsForRoom ? entry(ended[at]) : 0));
      const cost = price - endPrice * ended[at];
      if (!prices) return cost;
      if (departure.cancels) return cost - entry(ended[at]);
      return cost - held[at] * (prices[times.indexOf(departure.from)] - (prices[times.indexOf(departure.until)] ?? 0));
    });
    return { base, costs };
  };

  let [anyArrival, promptArrival, cheapestDeparture, isTimed] = [0, 0, Infinity, arrivals.length > 0];
  choices.forEach(({ departure, size, price }, at) => {
    if (departure)
      return void (cheapestDeparture = Math.min(cheapestDeparture, ended[at] > 0 ? price / ended[at] : Infinity));
    anyArrival = Math.max(anyArrival, -price / ended[at]);
    if (sizes[size].waitsForRoom) isTimed = true;
    else promptArrival = Math.max(promptArrival, -price / ended[at]);
  });
  if (anyArrival === Infinity) return [];
  const endPrices = [cheapestDeparture, 2.5 * cheapestDeparture].filter(
    (price) => price > anyArrival && price < Infinity,
  );
  const valuations = [anyArrival, ...endPrices].map((price) => valuation(price));
  if (!isTimed) return valuations;
  /** At each time, the most that room is worth to an arrival that could start then. */
  const worth = (isBidder: (choice: Choice) => boolean): number[] =>
    times.map((time) => {
      let most = 0;
      choices.forEach((choice, at) => {
        if (ended[at] > 0 && isBidder(choice))
          most = Math.max(most, (Math.abs(choice.price) - time) / ended[at] - promptArrival);
      });
      return most;
    });
  const toStrangers = worth(({ departure }) => !departure);
  const toAll = worth(({ departure }) => !departure || departure.cancels !== undefined);
  const between = toStrangers.map((price, at) => 0.7 * price + 0.3 * toAll[at]);
  return [...valuations, ...[toStrangers, between].map((prices) => valuation(promptArrival, prices))];
}
