import { parseMbps } from '../../core/units.ts';
import { under } from './fault.ts';
import { LIMITS } from './limits.ts';
import { asChoice, asList, asMapping, asName, asNumber, valueOf } from './values.ts';

export const PATTERNS = ['ring', 'grid', 'star', 'all-to-all'] as const;
export type Pattern = (typeof PATTERNS)[number];

/** Measured traffic from one VM to another. `rate` has a unit, as in `40Mbit/s`. */
export interface Flow {
  readonly from: string;
  readonly to: string;
  readonly rate: string;
}

export const asPattern = (value: unknown): Pattern => asChoice(value, 'pattern', PATTERNS);

export function asRate(value: unknown): string {
  asNumber(valueOf(parseMbps(value)), 0, LIMITS.amount);
  return value as string;
}

export function asFlows(value: unknown): Flow[] {
  return asList(value, (item) => {
    const { from, to, rate } = asMapping(item, ['from', 'to', 'rate']);
    return {
      from: under(['from'], () => asName(from)),
      to: under(['to'], () => asName(to)),
      rate: under(['rate'], () => asRate(rate)),
    };
  });
}

/** Which of `count` members talk to each other, by position. A grid is filled row by row, and a star's hub is first. */
export function pairsOf(pattern: Pattern, count: number, columns = Math.ceil(Math.sqrt(count))): [number, number][] {
  const pairs: [number, number][] = [];
  for (let member = 1; member < count; member++) {
    if (pattern === 'star') pairs.push([0, member]);
    else if (pattern === 'all-to-all') for (let other = 0; other < member; other++) pairs.push([other, member]);
    else if (pattern === 'ring' || member % columns > 0) pairs.push([member - 1, member]);
    if (pattern === 'grid' && member >= columns) pairs.push([member - columns, member]);
  }
  if (pattern === 'ring' && count > 2) pairs.push([0, count - 1]);
  return pairs;
}
