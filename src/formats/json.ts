import { InputError } from '../core/input-error.ts';
import { checkHeap } from './heap.ts';
import { MIB, placeAt, type Source } from './source.ts';

export const MAX_DEPTH = 32;
const MAX_COLLECTIONS = 8_000_000;
/** A key lies within so many characters of its value, and a file whose sections are wanted has fewer than so many. */
const [LABEL_CHARACTERS, MOST_SECTIONS] = [64, 64];
const MAX_LIST_CHARACTERS = 64 * MIB;
/** Measured on lists of VMs, with a third more for the parser's own use. */
const [BYTES_PER_COLLECTION, BYTES_PER_STRING] = [64, 12];

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_MAPPING, CLOSE_MAPPING] = Buffer.from('"\\[]{}');

/** Up to this size, a text may well have been typed, and the YAML parser reads it: it finds repeated keys too. */
export const TYPED_CHARACTERS = MIB;

/** Where each list or mapping that lies directly inside the outermost one opens, and where it has ended. */
type Sections = (readonly [start: number, end: number])[];

const sectionsOf = new WeakMap<object, { readonly text: string; readonly sections: Sections }>();

/** The text of the list or mapping under a plain key of what `parseJson` gave, unless a repeated key leaves that in doubt. */
export function sectionText(json: object, key: string): string | undefined {
  const { text = '', sections = [] } = sectionsOf.get(json) ?? {};
  const keys = Object.entries(json).flatMap(([each, value]) => (typeof value === 'object' && value ? each : []));
  const label = new RegExp(`[{,]\\s*"${key}"\\s*:\\s*$`);
  const section = sections.find(([start]) => label.test(text.slice(Math.max(0, start - LABEL_CHARACTERS), start)));
  return section && sections.length === keys.length && keys.length < MOST_SECTIONS ? text.slice(...section) : undefined;
}

/** The value of a text that is JSON, or undefined for one that may be YAML. */
export function parseJson(source: Source): unknown {
  const { name, text } = source;
  if (!/^\s*[{[]/.test(text)) return undefined;
  const large = text.length > TYPED_CHARACTERS;
  const sections = large ? checkExtent(source) : undefined;
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    if (!large) return undefined;
    const [, cause, offset] = /^(.*?)(?: in JSON at position (\d+).*)?$/s.exec((error as SyntaxError).message)!;
    throw new InputError(`${offset ? placeAt(source, Number(offset)) : name}: it is not valid JSON: ${cause}`);
  }
  // A small text is checked last, as it might have been YAML, whose comments may hold any bracket.
  sectionsOf.set(json as object, { text, sections: sections ?? checkExtent(source) });
  return json;
}

/** Refuses what would exhaust the heap inside `JSON.parse`, which cannot be interrupted. */
function checkExtent(source: Source): Sections {
  const { text } = source;
  const refuse = (offset: number, cause: string): InputError => new InputError(`${placeAt(source, offset)}: ${cause}`);
  const tooLong = `this value passes the limit of ${MAX_LIST_CHARACTERS / MIB} MiB`;
  const opened: number[] = [];
  const sections: Sections = [];
  let collections = 0;
  let strings = 0;
  let previous = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code !== QUOTE && code < OPEN_LIST) continue;
    const opens = code === OPEN_LIST || code === OPEN_MAPPING;
    if (!opens && code !== QUOTE && code !== CLOSE_LIST && code !== CLOSE_MAPPING) continue;
    if (at - previous > MAX_LIST_CHARACTERS) throw refuse(previous, tooLong);
    previous = at;
    if (code === QUOTE) {
      strings++;
      for (at++; at < text.length && text.charCodeAt(at) !== QUOTE; at++) if (text.charCodeAt(at) === BACKSLASH) at++;
    } else if (!opens) {
      const start = opened.pop();
      if (opened.length === 1 && sections.length < MOST_SECTIONS) sections.push([start!, at + 1]);
    } else if (opened.push(at) > MAX_DEPTH) throw refuse(at, `nesting passes the limit of ${MAX_DEPTH} levels`);
    else if (++collections > MAX_COLLECTIONS)
      throw refuse(at, `it passes the limit of ${MAX_COLLECTIONS} lists and mappings`);
  }
  if (opened.length > 0) throw refuse(opened.at(-1)!, 'this bracket is never closed; is the file truncated?');
  checkHeap(source.name, collections * BYTES_PER_COLLECTION + strings * BYTES_PER_STRING);
  return sections;
}
