/** The value under `key`, made and stored on first use. */
export function getOrCreate<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  create: () => V,
): V {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}

export function append<K, V>(map: Map<K, V[]>, key: K, value: V): void {
  const list = map.get(key);
  if (list) list.push(value);
  else map.set(key, [value]);
}

/** For lists by index. A first `push` would reserve room for 17 items, where most such lists hold one or two. */
export function appendAt<V>(lists: (V[] | undefined)[], index: number, value: V): void {
  const list = lists[index];
  if (list === undefined) lists[index] = [value];
  else if (list.length === 1) lists[index] = [list[0], value];
  else list.push(value);
}

export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): T[][] {
  const groups = new Map<string, T[]>();
  for (const item of items) append(groups, keyOf(item), item);
  return [...groups.values()];
}

/** Computes once for each object, and keeps the result no longer than the object. */
export function memoize<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const results = new WeakMap<K, V>();
  return (key) => {
    let result = results.get(key);
    if (result === undefined) results.set(key, (result = compute(key)));
    return result;
  };
}

export function range(count: number): number[] {
  const indexes: number[] = [];
  for (let index = 0; index < count; index++) indexes.push(index);
  return indexes;
}

export function sumOf<T>(items: Iterable<T>, amount: (item: T) => number): number {
  let sum = 0;
  for (const item of items) sum += amount(item);
  return sum;
}

/** Infinity if there are no items. */
export function leastOf<T>(items: readonly T[], amount: (item: T) => number): number {
  return items.reduce((least, item) => Math.min(least, amount(item)), Infinity);
}

/** The largest of any number of amounts, or 0 if none is above that. */
export function largest(amounts: Iterable<number>): number {
  let most = 0;
  for (const amount of amounts) if (amount > most) most = amount;
  return most;
}

export function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}
