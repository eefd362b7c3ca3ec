import {
  constructFromEvents,
  CORE_SCHEMA,
  type Event,
  EVENT_ID,
  floatCoreTag,
  getScalarValue,
  intCoreTag,
  mergeTag,
  NOT_RESOLVED,
  parseEvents,
  type ScalarTagDefinition,
  YAMLException,
} from 'js-yaml';
import { InputError } from '../core/input-error.ts';
import type { Path } from '../rules/input/fault.ts';
import { checkHeap } from './heap.ts';
import { MAX_DEPTH } from './json.ts';
import { quoteNumericNames } from './numeric-names.ts';
import { MIB, placeAt, type Source } from './source.ts';

const MAX_CHARACTERS = 64 * MIB;
const MAX_VALUES = 8_000_000;
/** Measured: the parser's events and the data take up to 160, and a growing list is copied. */
const BYTES_PER_VALUE = 200;

/** `007` and `0x1f` stay text: as names they would lose characters, and as amounts they are ambiguous. */
function decimalOnly(tag: ScalarTagDefinition<number>): ScalarTagDefinition<number> {
  return {
    ...tag,
    resolve: (text, ...rest) => (/^\+|^-?0[\dxob]/.test(text) ? NOT_RESOLVED : tag.resolve(text, ...rest)),
  };
}

const SCHEMA = CORE_SCHEMA.withTags(mergeTag, decimalOnly(intCoreTag), decimalOnly(floatCoreTag));

/** Each value but the first follows a separator, so counting those bounds the memory. A short text counts as none. */
function valuesIn(text: string): number {
  if (text.length < MIB / 8) return 0;
  const separators = /[,[{:]|[-?]\s/g;
  let count = 0;
  while (count <= MAX_VALUES && separators.test(text)) count++;
  return count;
}

/** Refuses a text that is too much to parse. */
function checkExtent({ name, text }: Source): void {
  const refuse = (limit: string): InputError =>
    new InputError(`${name}: it passes the limit of ${limit} for YAML; write it as JSON`);
  if (text.length > MAX_CHARACTERS) throw refuse(`${MAX_CHARACTERS / MIB} MiB`);
  const values = valuesIn(text);
  if (values > MAX_VALUES) throw refuse(`${MAX_VALUES} values`);
  checkHeap(name, values * BYTES_PER_VALUE);
}

export function parseYaml(source: Source): unknown {
  const { name, text } = source;
  checkExtent(source);
  try {
    const events = parseEvents(text, { maxDepth: MAX_DEPTH });
    quoteNumericNames(text, events);
    const all = constructFromEvents(events, { source: text, schema: SCHEMA, maxTotalMergeKeys: MAX_VALUES });
    const documents = all.filter((document) => document !== null);
    if (documents.length === 0) throw new InputError(`${name}: it is empty`);
    if (typeof documents[0] === 'string') refuseForeignSyntax(source);
    if (documents.length > 1)
      throw new InputError(`${name}: it holds ${documents.length} YAML documents; remove the "---" between them`);
    if (events.some((event) => event.type === EVENT_ID.ALIAS)) checkExpansion(name, documents[0]);
    return documents[0];
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    refuseForeignSyntax(source);
    const { mark, reason } = error;
    const atEnd = mark !== undefined && mark.position >= text.trimEnd().length;
    const cause = reason.includes('maxDepth') ? `nesting passes the limit of ${MAX_DEPTH} levels` : reason;
    throw new InputError(
      `${mark ? placeAt(source, mark.position) : name}: ${cause}${atEnd ? '; is the file truncated?' : ''}`,
    );
  }
}

/** For a text that did not parse: the parser's own message for these points far from the cause. */
function refuseForeignSyntax(source: Source): void {
  const space = /(?:^ *-?|:)(\u00a0)/m.exec(source.text);
  if (space) {
    const place = placeAt(source, space.index + space[0].length - 1);
    throw new InputError(`${place}: this is a no-break space, as pasted from a page; type an ordinary one`);
  }
  const found = /^[ \t]*(```|\/\/)/m.exec(source.text);
  if (!found) return;
  const cause = found[1] === '//' ? 'a comment starts with #, not //' : 'remove the Markdown fence around the data';
  throw new InputError(`${placeAt(source, found.index)}: ${cause}`);
}

/** Aliases are cheap to parse, but whoever walks the data pays for every copy. */
function checkExpansion(name: string, document: unknown): void {
  const sizes = new Map<object, number>();
  const sizeOf = (value: unknown, depth: number): number => {
    if (typeof value !== 'object' || value === null) return 1;
    if (depth > MAX_DEPTH)
      throw new InputError(`${name}: through its aliases, nesting passes the limit of ${MAX_DEPTH} levels`);
    const size =
      sizes.get(value) ?? Object.values(value).reduce((sum: number, item) => sum + sizeOf(item, depth + 1), 1);
    if (size > MAX_VALUES) throw new InputError(`${name}: its aliases expand past the limit of ${MAX_VALUES} values`);
    sizes.set(value, size);
    return size;
  };
  sizeOf(document, 0);
}

/** The file, line and column of the deepest key or item on a path that the text spells out. */
export function locate(source: Source, path: Path): string {
  const { text } = source;
  let events: Event[];
  try {
    checkExtent(source);
    events = parseEvents(text, { maxDepth: MAX_DEPTH });
  } catch {
    // JSON.parse accepted a text that the YAML parser does not, so the path alone has to do.
    return source.name;
  }
  const skip = (from: number): number => {
    let next = from;
    let depth = 0;
    do {
      const { type } = events[next++];
      if (type === EVENT_ID.MAPPING || type === EVENT_ID.SEQUENCE) depth++;
      else if (type === EVENT_ID.POP) depth--;
    } while (depth > 0);
    return next;
  };
  let node = 1;
  let offset = startOf(events[node]);
  for (const step of path) {
    const { type } = events[node];
    if (type !== EVENT_ID.MAPPING && type !== EVENT_ID.SEQUENCE) break;
    let child = node + 1;
    for (let index = 0; events[child].type !== EVENT_ID.POP; index++) {
      const event = events[child];
      const key = type === EVENT_ID.SEQUENCE ? index : event.type === EVENT_ID.SCALAR && getScalarValue(text, event);
      if (key === step) break;
      child = type === EVENT_ID.SEQUENCE ? skip(child) : skip(skip(child));
    }
    if (events[child].type === EVENT_ID.POP) break;
    offset = Math.max(offset, startOf(events[child]));
    node = type === EVENT_ID.SEQUENCE ? child : skip(child);
  }
  return placeAt(source, offset);
}

function startOf(event: Event): number {
  if (event.type === EVENT_ID.SCALAR) return Math.max(0, event.valueStart);
  if (event.type === EVENT_ID.ALIAS) return event.anchorStart;
  return 'start' in event ? event.start : 0;
}
