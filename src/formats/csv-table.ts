/** A table as spreadsheets save it: any usual separator, titles above the header, and numbers in the locale's style. */
import { createRequire } from 'node:module';
import type Papa from 'papaparse';
import { InputError } from '../core/input-error.ts';
import type { Source } from './source.ts';

const SEPARATORS = [',', ';', '\t', '|'];
const MOST_TITLE_ROWS = 20;

export interface Row {
  /** As a spreadsheet counts it. */
  readonly number: number;
  readonly cells: readonly string[];
}

export const rowError = ({ name }: Source, row: number, cause: string): InputError =>
  new InputError(`${name}, row ${row}: ${cause}`);

/** The rows that are not empty, from the first that `isHeader` accepts. Undefined if it accepts none. */
export function readTable(
  source: Source,
  isHeader: (cells: readonly string[], below: readonly Row[]) => boolean,
): Row[] | undefined {
  // Few files have a table, and every command would pay for loading the parser.
  const papa = createRequire(import.meta.url)('papaparse') as typeof Papa;
  const text = source.text.replaceAll(/\r\n?/g, '\n');
  // Excel's "sep=;" line needs no reading: it is a title like any other.
  for (const delimiter of SEPARATORS.filter((separator) => text.includes(separator))) {
    const { data, errors } = papa.parse<string[]>(text, { delimiter, newline: '\n', transform: (cell) => cell.trim() });
    const rows = data.map((cells, at) => ({ number: at + 1, cells })).filter(({ cells }) => cells.some(Boolean));
    const top = rows.slice(0, MOST_TITLE_ROWS + 1).findIndex(({ cells }, at) => isHeader(cells, rows.slice(at + 1)));
    if (top < 0) continue;
    const error = errors.find(({ row = 0 }) => row + 1 >= rows[top].number);
    if (error) throw rowError(source, (error.row ?? 0) + 1, error.message);
    return rows.slice(top);
  }
  return undefined;
}

type Mark = '.' | ',';

const styleOf = (group: Mark, decimal: Mark): RegExp =>
  new RegExp(
    `^(?:[1-9]\\d{0,2}(?:[${group}\\s'’]\\d{3})+|\\d+|(?=[${decimal}]\\d))(?:[${decimal}]\\d*)?(?:e[+-]?\\d+)?$`,
    'i',
  );
const STYLES = { '.': styleOf(',', '.'), ',': styleOf('.', ',') };

/** The decimal marks with which the text is a number. `1,234` has two. */
const marksOf = (text: string): Mark[] => (['.', ','] as const).filter((mark) => STYLES[mark].test(text));

/**
 * Reads the numbers of one table. Where a number alone does not show its decimal mark, the others do.
 * If none does, a point is a decimal mark. The reader gives undefined for a text that is no number.
 */
export function numberReader(all: readonly string[]): (text: string) => number | 'ambiguous' | undefined {
  const shown = new Set(all.map(marksOf).flatMap((marks) => (marks.length === 1 ? marks : [])));
  return (text) => {
    const marks = marksOf(text);
    if (marks.length === 0) return undefined;
    const isPlain = !/[.,]/.test(text) || (shown.size === 0 && text.includes('.'));
    const [mark] = marks.length === 1 || isPlain ? marks : shown.size === 1 ? shown : [];
    if (mark === undefined) return 'ambiguous';
    return Number(text.replaceAll(mark === '.' ? /[,\s'’]/g : /[.\s'’]/g, '').replace(',', '.'));
  };
}
