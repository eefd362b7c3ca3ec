import { expected, Fault, moved, type Path } from '../../rules/input/fault.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import { asMapping, asName, asWhole, isList } from '../../rules/input/values.ts';

export type Json = Readonly<Record<string, unknown>>;

/** Checks the value under a key, and names the key if it is wrong. */
export function field<T>(json: Json, key: string, check: (value: unknown) => T): T {
  const value = json[key];
  if (value === undefined) throw new Fault([], `"${key}" is missing`);
  return checkedAt(key, value, check);
}

export function optionalField<T>(json: Json, key: string, check: (value: unknown) => T): T | undefined {
  const value = json[key];
  return value === undefined ? undefined : checkedAt(key, value, check);
}

export function checkedAt<T>(key: PropertyKey, value: unknown, check: (value: unknown) => T): T {
  try {
    return check(value);
  } catch (error) {
    throw moved([key], error);
  }
}

export function asAmount(value: unknown): number {
  return asWhole(value, 0, LIMITS.amount);
}

const TABLE_NUMBERS = 4 * LIMITS.vms;

/** An instance's nodes or VMs: their numbers and names, in the order of the cluster's list. */
export class Elements {
  readonly ids: number[] = [];
  /** Those that an `ns` view gives. */
  private readonly givenNames: (string | undefined)[] = [];
  /** Each one's index plus one, by its number. BtrPlace counts from 0, so few numbers are too large for the table. */
  private table = new Int32Array(1024);
  private readonly beyondTable = new Map<unknown, number>();
  private readonly kind: string;
  /** The last long lists seen, with what each became. */
  private readonly recent: { readonly ids: readonly unknown[]; readonly names: readonly string[] }[] = [];

  constructor(kind: 'node' | 'vm') {
    this.kind = kind;
  }

  add(value: unknown): number {
    const id = asAmount(value);
    if (this.find(id) !== undefined) throw new Fault([], `${this.kind} ${id} is in the mapping twice`);
    if (id >= this.table.length && id < TABLE_NUMBERS) {
      const larger = new Int32Array(Math.min(TABLE_NUMBERS, 2 * id));
      larger.set(this.table);
      this.table = larger;
    }
    if (id < this.table.length) this.table[id] = this.ids.length + 1;
    else this.beyondTable.set(id, this.ids.length);
    this.givenNames.push(undefined);
    return this.ids.push(id) - 1;
  }

  private find(id: unknown): number | undefined {
    if (typeof id !== 'number' || id >= this.table.length) return this.beyondTable.get(id);
    return this.table[id] > 0 ? this.table[id] - 1 : undefined;
  }

  /** Takes the map of an `ns` view, which may also name elements that have left the mapping. */
  rename(map: unknown): void {
    const ids = asMapping(map);
    for (const name of Object.keys(ids)) {
      const index = this.find(ids[name]);
      if (index !== undefined) this.givenNames[index] = asName(name);
    }
  }

  nameAt(index: number): string {
    return (this.givenNames[index] ??= `${this.kind}#${this.ids[index]}`);
  }

  indexOf(id: unknown, ...path: Path): number {
    const index = this.find(id);
    if (index !== undefined) return index;
    if (typeof id !== 'number') throw expected(`the number of a ${this.kind}`, id, path);
    throw new Fault(path, `unknown ${this.kind} ${id}: it is not in the mapping`);
  }

  nameOf(id: unknown): string {
    return this.nameAt(this.find(id) ?? this.indexOf(id));
  }

  /** Equal long lists give one array, so that `compile` resolves them once. */
  namesOf(ids: unknown): readonly string[] {
    if (!isList(ids)) throw expected('a list', ids);
    const convert = (): string[] => ids.map((id, at) => this.nameAt(this.find(id) ?? this.indexOf(id, at)));
    if (ids.length <= 32) return convert();
    const seen = this.recent.find((other) => sameItems(other.ids, ids));
    if (seen) return seen.names;
    const names = convert();
    if (this.recent.unshift({ ids, names }) > 16) this.recent.pop();
    return names;
  }
}

function sameItems(a: readonly unknown[], b: readonly unknown[]): boolean {
  if (a.length !== b.length) return false;
  for (let at = 0; at < a.length; at++) if (a[at] !== b[at]) return false;
  return true;
}
