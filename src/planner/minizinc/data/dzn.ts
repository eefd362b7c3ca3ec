/** Larger than any amount or time in the data, and small enough for solvers that count in 32 bits. */
export const UNLIMITED = 1_000_000_000;

/** A value in MiniZinc's data format. Only numbers and the models' own enum names are ever written. */
export type Dzn = string | number | boolean;
export type Data = Readonly<Record<string, Dzn>>;

export const list = (values: readonly Dzn[]): string => `[${values.join(',')}]`;
export const set = (values: Iterable<number>): string => `{${[...values].join(',')}}`;
export const indexSet = (items: { readonly length: number }): string => `1..${items.length}`;
export const bounded = (amount: number): number => Math.min(amount, UNLIMITED);

export function column<T>(items: readonly T[], valueOf: (item: T, index: number) => Dzn): string {
  return list(items.map(valueOf));
}

/** An array over several of the model's index sets, given by name, from its values in row order. */
export function table(indexSets: readonly string[], values: readonly Dzn[]): string {
  return `array${indexSets.length}d(${indexSets.join(',')},${list(values)})`;
}

/** For lists that are numbered on from one to the next, the numbers of each. */
export function runsOf(lists: readonly (readonly unknown[])[]): string {
  let used = 0;
  return column(lists, ({ length }) => `${used + 1}..${(used += length)}`);
}

export function toDzn(data: Data): string {
  return Object.entries(data)
    .map(([name, value]) => `${name} = ${value};\n`)
    .join('');
}
