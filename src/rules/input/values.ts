/** Checks of single values as people write them. Each gives the value back, tidied, or throws a Fault. */
import type { Labels } from '../../core/cluster.ts';
import type { Parsed } from '../../core/units.ts';
import { expected, Fault, moved, under, unknown } from './fault.ts';
import { LIMITS } from './limits.ts';

const CONTROL_CHARACTER = /\p{Cc}/u;

export function isList(value: unknown): value is readonly unknown[] {
  return Array.isArray(value);
}

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueOf(parsed: Parsed): number {
  if ('fault' in parsed) throw new Fault([], parsed.fault);
  return parsed.value;
}

/** A whole number is taken as its digits. Any other number may have lost some, as 1.10 does. */
export function asName(value: unknown): string {
  if (Number.isSafeInteger(value)) return String(value);
  if (typeof value === 'number' || typeof value === 'boolean') throw expected('a name (put it in quotes)', value);
  if (typeof value !== 'string' || value === '') throw expected('a name', value);
  if (value.length > LIMITS.nameLength) throw new Fault([], `a name has at most ${LIMITS.nameLength} characters`);
  if (CONTROL_CHARACTER.test(value)) throw expected('a name without control characters', value);
  return value;
}

export function asList<T>(value: unknown, asItem: (item: unknown) => T): T[] {
  if (!isList(value)) throw expected('a list', value);
  // A copy has just the room that it needs.
  const items = value.slice() as T[];
  let at = 0;
  try {
    for (; at < items.length; at++) items[at] = asItem(items[at]);
  } catch (error) {
    throw moved([at], error);
  }
  return items;
}

/** One name stands for a list of one. */
export function asNames(value: unknown): string[] {
  return isList(value) ? asList(value, asName) : [asName(value)];
}

export function asMapping(value: unknown, keys?: readonly string[]): Record<string, unknown> {
  if (!isMapping(value) || value instanceof Map || value instanceof Set) throw expected('a plain mapping', value);
  const odd = keys && Object.keys(value).find((key) => !keys.includes(key));
  if (odd !== undefined) throw new Fault([odd], unknown('key', odd, keys!));
  return value;
}

export function asRecord<T>(value: unknown, asItem: (item: unknown) => T): Record<string, T> {
  const entries = Object.entries(asMapping(value));
  return Object.fromEntries(entries.map(([key, item]) => under([key], () => [asName(key), asItem(item)] as const)));
}

export function asLabels(value: unknown): Labels {
  return asRecord(value, (item) => (typeof item === 'boolean' || item === '' ? String(item) : asName(item)));
}

export function asNumber(value: unknown, least: number, most: number): number {
  if (typeof value === 'number' && value >= least && value <= most) return value;
  throw expected(`a number from ${least} to ${most}`, value);
}

export function asWhole(value: unknown, least: number, most: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return value;
  throw expected(`a whole number from ${least} to ${most}`, value);
}

export function asFlag(value: unknown): boolean {
  if (typeof value !== 'boolean') throw expected('true or false', value);
  return value;
}

export function asChoice<const T extends string>(value: unknown, kind: string, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T;
  throw typeof value === 'string' ? new Fault([], unknown(kind, value, choices)) : expected(choices.join(', '), value);
}
