/** YAML takes `1e3` and `12.10` for numbers. As names they would lose characters, so where a name goes they stay text. */
import { type Event, EVENT_ID, getScalarValue, SCALAR_STYLE } from 'js-yaml';
import { RULES } from '../rules/catalogue.ts';
import { kindOf } from '../rules/define.ts';

const NOT_PLAIN_DIGITS = /-0|-?(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[+-]?\d+)?/iy;

/** The keys whose value is a name or a list of names, and those whose value maps names to names. */
const NAMES = new Set(
  'name job host store storage networks cpuFeatures after within migratingTo metricsName template user'.split(' '),
);
const LABELS = new Set(['labels', 'match']);
/** Outside a rule, one of these alone is a count. */
const LISTS = new Set(['hosts', 'vms']);

const IN_RULES = new Set<string>();
for (const [key, { fields, shorthand }] of RULES) {
  for (const [field, kind] of Object.entries(fields)) {
    if (!['vms', 'hosts', 'vmSets', 'hostGroups', 'resource'].includes(kindOf(kind))) continue;
    IN_RULES.add(field);
    if (field === shorthand) IN_RULES.add(key);
  }
}

/** An open list or mapping. `key` is a mapping's latest key. */
interface Level {
  readonly isMapping: boolean;
  count: number;
  key?: Event;
}

/** Marks those scalars as quoted. */
export function quoteNumericNames(text: string, events: readonly Event[]): void {
  const levels: Level[] = [];
  const keyOf = ({ key }: Level): string => (key?.type === EVENT_ID.SCALAR ? getScalarValue(text, key) : '');
  function holdsName(): boolean {
    const keys = levels.filter(({ isMapping }) => isMapping).map(keyOf);
    const [key, owner] = [keys.at(-1)!, keys.at(-2)!];
    if (owner === 'resources' || keys.includes('options') || keys.includes('settings')) return false;
    if (NAMES.has(key) || LABELS.has(owner) || (LISTS.has(key) && !levels.at(-1)!.isMapping)) return true;
    return keys.includes('flows') ? key !== 'rate' : IN_RULES.has(key) && (keys.includes('rules') || !LISTS.has(key));
  }

  for (const event of events) {
    if (event.type === EVENT_ID.POP) {
      levels.pop();
      continue;
    }
    const level = levels.at(-1);
    const isKey = level?.isMapping === true && level.count++ % 2 === 0;
    if (isKey) level.key = event;
    if (event.type === EVENT_ID.SCALAR) {
      NOT_PLAIN_DIGITS.lastIndex = event.valueStart;
      const isNumeric = NOT_PLAIN_DIGITS.test(text) && NOT_PLAIN_DIGITS.lastIndex === event.valueEnd;
      if (isNumeric && event.style === SCALAR_STYLE.PLAIN && (isKey || holdsName()))
        event.style = SCALAR_STYLE.SINGLE_QUOTED;
    } else if (event.type !== EVENT_ID.ALIAS) levels.push({ isMapping: event.type === EVENT_ID.MAPPING, count: 0 });
  }
}
