import { getOrCreate } from '../../core/collections.ts';
import { InputError } from '../../core/input-error.ts';
import { isList, isMapping } from '../../rules/input/values.ts';
import { parseJson } from '../json.ts';
import { decode, type RawSource } from '../source.ts';

const PARTITION_KEYS = ['parts', 'pParts'];
/** How both keys end. */
const KEY_END = Buffer.from('arts"');
const OPENING = new RegExp(`"(?:${PARTITION_KEYS.join('|')})"\\s*:\\s*(?=\\[\\s*\\[)`);
/** A key, and the brackets that follow it, lie this near its end unless the indentation is extreme. */
const [BYTES_BEFORE, BYTES_AFTER] = [3, 64];
const STAND_IN = 'vmshift partition';
const [QUOTE, BRACKET, SPACE] = Buffer.from('"] ');

/**
 * Gives what `parseJson` gives, with equal partitions as one array. Gives nothing for a file with no partitions, or
 * with a fault, since only the whole text gives a fault its true line and column.
 * BtrPlace writes a partition of the nodes out in full in every constraint that uses it, which can be nine tenths of a
 * file. Comparing those bytes is far quicker than decoding and parsing them, so each partition is parsed only once.
 */
export function parseSharingPartitions({ name, bytes }: RawSource): unknown {
  const { pieces, partitions, cuts } = cutPartitions(bytes);
  if (cuts === 0) return undefined;
  const parse = (part: Buffer): unknown => parseJson(decode({ name, bytes: part }));
  try {
    const json = parse(Buffer.concat(pieces));
    const values = partitions.map(parse);
    if (!isMapping(json) || !isList(json.constraints) || values.includes(undefined)) return undefined;
    let restored = 0;
    for (const constraint of json.constraints) {
      if (!isMapping(constraint) || (constraint.parts ?? constraint.pParts) === undefined) continue;
      for (const key of PARTITION_KEYS) {
        const part = constraint[key];
        if (!isMapping(part) || !(STAND_IN in part)) continue;
        constraint[key] = values[part[STAND_IN] as number];
        restored++;
      }
    }
    return restored === cuts ? json : undefined;
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** The list of lists that opens at `start`, unless it holds text or is never closed. */
function partitionAt(bytes: Buffer, start: number): Buffer | undefined {
  let afterBracket = false;
  for (let at = start; at < bytes.length && bytes[at] !== QUOTE; at++) {
    if (afterBracket && bytes[at] === BRACKET) return bytes.subarray(start, at + 1);
    if (bytes[at] > SPACE) afterBracket = bytes[at] === BRACKET;
  }
  return undefined;
}

/** `pieces` are the file with a stand-in for each partition. */
function cutPartitions(bytes: Buffer): { pieces: Buffer[]; partitions: Buffer[]; cuts: number } {
  const standIns = new Map<string, Buffer>();
  const [pieces, partitions]: Buffer[][] = [[], []];
  let last: { readonly partition: Buffer; readonly standIn: Buffer } | undefined;
  let from = 0;
  for (let at = bytes.indexOf(KEY_END, BYTES_BEFORE); at >= 0; at = bytes.indexOf(KEY_END, Math.max(from, at + 1))) {
    const opening = OPENING.exec(bytes.toString('latin1', at - BYTES_BEFORE, at + BYTES_AFTER));
    if (!opening || opening.index >= BYTES_BEFORE) continue;
    const start = at - BYTES_BEFORE + opening.index + opening[0].length;
    if (!last?.partition.equals(bytes.subarray(start, start + last.partition.length))) {
      const partition = partitionAt(bytes, start);
      if (!partition) break;
      const standIn = getOrCreate(standIns, partition.toString('latin1'), () =>
        Buffer.from(`{"${STAND_IN}":${partitions.push(partition) - 1}}`),
      );
      last = { partition, standIn };
    }
    pieces.push(bytes.subarray(from, start), last.standIn);
    from = start + last.partition.length;
  }
  return { pieces: [...pieces, bytes.subarray(from)], partitions, cuts: pieces.length / 2 };
}
