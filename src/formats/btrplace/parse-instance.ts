import { getOrCreate } from '../../core/collections.ts';
import { InputError } from '../../core/input-error.ts';
import { isList, isMapping } from '../../rules/input/values.ts';
import { parseJson } from '../json.ts';
import type { Source } from '../source.ts';

const PARTITION_KEYS = ['parts', 'pParts'];
const STAND_IN = 'vmshift partition';

/**
 * Gives what `parseJson` gives, with equal partitions as one array.
 * BtrPlace writes a partition of the nodes out in full in every constraint that uses it, which can be nine tenths of a
 * file. Comparing that text is far quicker than parsing it, so each partition is cut out and parsed only once.
 */
export function parseSharingPartitions(source: Source): unknown {
  const { rest, partitions, cuts } = cutPartitions(source.text);
  if (partitions.length === 0) return parseJson(source);
  try {
    const json = parseJson({ ...source, text: rest });
    const values = partitions.map((text) => parseJson({ ...source, text }));
    if (isMapping(json) && isList(json.constraints) && !values.includes(undefined)) {
      let restored = 0;
      for (const constraint of json.constraints.filter(isMapping)) {
        for (const key of PARTITION_KEYS) {
          const part = constraint[key];
          if (!isMapping(part) || !(STAND_IN in part)) continue;
          constraint[key] = values[part[STAND_IN] as number];
          restored++;
        }
      }
      if (restored === cuts) return json;
    }
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  // Only the whole text gives a fault its true line and column.
  return parseJson(source);
}

function cutPartitions(text: string): { rest: string; partitions: string[]; cuts: number } {
  const opening = new RegExp(`"(?:${PARTITION_KEYS.join('|')})"\\s*:\\s*(?=\\[\\s*\\[)`, 'g');
  const closing = /\]\s*\]|"/g;
  const numbers = new Map<string, number>();
  const pieces: string[] = [];
  let from = 0;
  let last = '';
  while (opening.test(text)) {
    const start = opening.lastIndex;
    if (last === '' || text.slice(start, start + last.length) !== last) {
      closing.lastIndex = start;
      if (closing.exec(text)?.[0].endsWith(']') !== true) break;
      last = text.slice(start, closing.lastIndex);
    }
    pieces.push(text.slice(from, start), `{"${STAND_IN}":${getOrCreate(numbers, last, () => numbers.size)}}`);
    opening.lastIndex = from = start + last.length;
  }
  return { rest: [...pieces, text.slice(from)].join(''), partitions: [...numbers.keys()], cuts: pieces.length / 2 };
}
