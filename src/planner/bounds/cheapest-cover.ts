import { range, sumOf } from '../../core/collections.ts';

/** How much too much of something there is, and how much of it each VM would take away. */
export interface Excess {
  readonly amount: number;
  readonly weights: Float64Array;
}

export interface Cover {
  /** The cheapest set that was found. */
  readonly vms: readonly number[];
  /** No set is cheaper than this. It is the price of `vms` unless the search was cut short. */
  readonly leastPrice: number;
}

const MAX_NODES = 3000;

export function covers(vms: readonly number[], excesses: readonly Excess[]): boolean {
  return excesses.every(({ amount, weights }) => sumOf(vms, (vm) => weights[vm]) >= amount);
}

/** The cheapest of `movable` VMs whose leaving removes every excess, by branch and bound. Prices are whole. */
export function cheapestCover(
  movable: readonly number[],
  excesses: readonly Excess[],
  priceOf: (vm: number) => number,
): Cover | undefined {
  if (!covers(movable, excesses)) return undefined;
  const relief = (vm: number): number => sumOf(excesses, ({ amount, weights }) => Math.min(1, weights[vm] / amount));
  const items = movable.filter((vm) => relief(vm) > 0).sort((a, b) => relief(b) / priceOf(b) - relief(a) / priceOf(a));
  const prices = items.map(priceOf);
  const amounts = excesses.map(({ amount, weights }) => items.map((vm) => Math.min(amount, weights[vm])));
  const byYield = amounts.map((each) => range(items.length).sort((a, b) => each[b] / prices[b] - each[a] / prices[a]));
  const cheapestFrom = [...prices, Infinity];
  for (let item = items.length - 1; item >= 0; item--) {
    cheapestFrom[item] = Math.min(prices[item], cheapestFrom[item + 1]);
  }
  const left = excesses.map(({ amount }) => amount);

  /** The least that the items from `first` on can cover the rest for, were they divisible. */
  const fractionalPrice = (first: number): number => {
    let dearest = cheapestFrom[first];
    for (let excess = 0; excess < left.length; excess++) {
      let [rest, price] = [left[excess], 0];
      for (const item of byYield[excess]) {
        if (rest <= 0) break;
        if (item < first || amounts[excess][item] === 0) continue;
        price += prices[item] * Math.min(1, rest / amounts[excess][item]);
        rest -= amounts[excess][item];
      }
      dearest = Math.max(dearest, rest > 0 ? Infinity : Math.ceil(price - 1e-7));
    }
    return dearest;
  };

  const rootPrice = fractionalPrice(0);
  const chosen: number[] = [];
  let best = { vms: items, price: Infinity };
  let nodes = 0;
  const extend = (first: number, price: number): void => {
    if (left.every((amount) => amount <= 0)) {
      if (price < best.price) best = { vms: [...chosen], price };
      return;
    }
    for (let item = first; item < items.length && best.price > rootPrice; item++) {
      if (++nodes > MAX_NODES || price + fractionalPrice(item) >= best.price) return;
      chosen.push(items[item]);
      amounts.forEach((each, excess) => (left[excess] -= each[item]));
      extend(item + 1, price + prices[item]);
      amounts.forEach((each, excess) => (left[excess] += each[item]));
      chosen.pop();
    }
  };
  extend(0, 0);

  // At an equal price, smaller VMs are easier to place.
  const size = (vm: number): number => sumOf(excesses, ({ amount, weights }) => weights[vm] / amount);
  let { vms } = best;
  for (let slot = 0; slot < vms.length; slot++) {
    for (const other of items) {
      if (priceOf(other) > priceOf(vms[slot]) || size(other) >= size(vms[slot]) || vms.includes(other)) continue;
      if (covers(vms.with(slot, other), excesses)) vms = vms.with(slot, other);
    }
  }
  return { vms, leastPrice: nodes > MAX_NODES ? rootPrice : best.price };
}
