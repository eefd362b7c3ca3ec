import { InputError } from '../core/input-error.ts';
import { checkHeap } from './heap.ts';
import { MIB, placeAt, type Source } from './source.ts';

export const MAX_DEPTH = 32;
const MAX_COLLECTIONS = 8_000_000;
const MAX_LIST_CHARACTERS = 64 * MIB;
/** Measured on lists of VMs, with a third more for the parser's own use. */
const [BYTES_PER_COLLECTION, BYTES_PER_QUOTE] = [64, 6];

const TOKENS = Buffer.from('"\\]}[{');
const [QUOTE, BACKSLASH, CLOSE_BRACKET, CLOSE_BRACE] = TOKENS;
const IS_TOKEN = new Uint8Array(CLOSE_BRACE + 1).map((_, code) => Number(TOKENS.includes(code)));

/** Up to this size, a text may well have been typed, and the YAML parser reads it: it finds repeated keys too. */
export const TYPED_CHARACTERS = MIB;

/** The value of a text that is JSON, or undefined for one that may be YAML. */
export function parseJson(source: Source): unknown {
  const { name, text } = source;
  if (!/^\s*[{[]/.test(text)) return undefined;
  const large = text.length > TYPED_CHARACTERS;
  if (large) checkExtent(source);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    if (!large) return undefined;
    const [, cause, offset] = /^(.*?)(?: in JSON at position (\d+).*)?$/s.exec((error as SyntaxError).message)!;
    throw new InputError(`${offset ? placeAt(source, Number(offset)) : name}: it is not valid JSON: ${cause}`);
  }
  // A small text is checked last, as it might have been YAML, whose comments may hold any bracket.
  if (!large) checkExtent(source);
  return json;
}

/** Refuses what would exhaust the heap inside `JSON.parse`, which cannot be interrupted. */
function checkExtent(source: Source): void {
  const { text } = source;
  const refuse = (offset: number, cause: string): InputError => new InputError(`${placeAt(source, offset)}: ${cause}`);
  const opened: number[] = [];
  let [collections, quotes] = [0, 0];
  let quoted = false;
  let previous = 0;
  for (let at = 0; at < text.length; at++) {
    const token = text.charCodeAt(at);
    if (token > CLOSE_BRACE || IS_TOKEN[token] === 0) continue;
    if (at - previous > MAX_LIST_CHARACTERS)
      throw refuse(previous, `this value passes the limit of ${MAX_LIST_CHARACTERS / MIB} MiB`);
    previous = at;
    if (token === QUOTE) quoted = ++quotes % 2 === 1;
    else if (token === BACKSLASH) at++;
    else if (quoted) continue;
    else if (token === CLOSE_BRACKET || token === CLOSE_BRACE) opened.pop();
    else if (opened.push(at) > MAX_DEPTH) throw refuse(at, `nesting passes the limit of ${MAX_DEPTH} levels`);
    else if (++collections > MAX_COLLECTIONS)
      throw refuse(at, `it passes the limit of ${MAX_COLLECTIONS} lists and mappings`);
  }
  if (opened.length > 0) throw refuse(opened.at(-1)!, 'this bracket is never closed; is the file truncated?');
  checkHeap(source.name, collections * BYTES_PER_COLLECTION + quotes * BYTES_PER_QUOTE);
}
