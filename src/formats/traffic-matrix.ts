/** Measured traffic in CSV, and the `matrix` key that brings it into a file's `traffic`. */
import { dirname, isAbsolute, join } from 'node:path';
import { sumOf } from '../core/collections.ts';
import type { InputError } from '../core/input-error.ts';
import { parseMbps } from '../core/units.ts';
import { Fault, shown, under } from '../rules/input/fault.ts';
import { asRate, type Flow } from '../rules/input/flows.ts';
import { asName, isList, isMapping, valueOf } from '../rules/input/values.ts';
import { numberReader, readTable, type Row, rowError } from './csv-table.ts';
import { MIB, readSourceSync, type Source } from './source.ts';

const MAX_BYTES = 16 * MIB;
const FLOW_COLUMNS = ['from', 'to', 'rate'];
const TOTAL = /^(?:(?:grand |sub-?)?total(?:s|e|es)?|sum|summe|gesamt|somme):?$/i;
/** A number, then perhaps a unit. */
const RATE = /^(.*\d|)\s*(\D+)?$/s;

interface Cell {
  readonly row: number;
  readonly from: string;
  readonly to: string;
  readonly text: string;
}

const flowColumnsOf = (header: readonly string[]): number[] =>
  FLOW_COLUMNS.map((key) => header.findIndex((cell) => cell.toLowerCase() === key));

function isHeader(cells: readonly string[], below: readonly Row[]): boolean {
  if (!flowColumnsOf(cells).includes(-1)) return true;
  const receivers = new Set(cells.slice(1).filter(Boolean));
  // Under a list's first flow, the second may well be sent by its receiver.
  const isRate = (cell = ''): boolean => /^[-\d.,]|^$/.test(cell);
  return below.some(({ cells: [sender, first] }) => receivers.has(sender) && isRate(first));
}

/** Each cell that holds a rate, in either layout. */
function cellsOf(source: Source): Cell[] {
  const [header, ...rows] = readTable(source, isHeader) ?? [];
  if (!header) {
    const layouts =
      'under the header "from,to,rate", or under the names of the VMs that are also down the first column, spelt the same';
    throw rowError(source, 1, `expected columns of CSV, ${layouts}`);
  }
  const width = header.cells.findLastIndex(Boolean) + 1;
  const flowColumns = flowColumnsOf(header.cells);
  const senders = new Set(rows.map(({ cells }) => cells[0]));
  // A column that names no sender and holds no figure is someone's remarks.
  const receivers = [...header.cells.keys()].filter(
    (column) =>
      column > 0 && (senders.has(header.cells[column]) || rows.some(({ cells }) => /^\d/.test(cells[column]))),
  );
  return rows.flatMap(({ number: row, cells }) => {
    if (cells.length < width || cells.slice(width).some(Boolean))
      throw rowError(source, row, `it has ${cells.length} columns, and the header has ${width}`);
    const written = flowColumns.includes(-1)
      ? receivers.map((column) => [cells[0], header.cells[column], cells[column] ?? ''])
      : [flowColumns.map((column) => cells[column])];
    return written.filter(([, , text]) => text !== '').map(([from, to, text]) => ({ row, from, to, text }));
  });
}

/** A spreadsheet's totals are no VMs. What tells them from a VM of that name is that they add up. */
function withoutTotals(flows: readonly Flow[]): Flow[] {
  const mbpsOf = ({ rate }: Flow): number => valueOf(parseMbps(rate));
  const others = flows.filter(({ from, to }) => !TOTAL.test(from) && !TOTAL.test(to));
  const sumMbps = sumOf(others, mbpsOf);
  const isTotal = (end: 'from' | 'to', other: 'from' | 'to'): boolean => {
    const totals = flows.filter((flow) => TOTAL.test(flow[end]) && !TOTAL.test(flow[other]));
    return Math.abs(sumOf(totals, mbpsOf) - sumMbps) <= 0.02 * sumMbps;
  };
  const [hasRow, hasColumn] = [isTotal('from', 'to'), isTotal('to', 'from')];
  return flows.filter(({ from, to }) => !(hasRow && TOTAL.test(from)) && !(hasColumn && TOTAL.test(to)));
}

/**
 * Reads a list of flows under the header `from,to,rate`, or a table with senders down its first column and receivers
 * along its first row. `unit` goes with the numbers that have none.
 */
export function parseTrafficMatrix(source: Source, unit?: string): Flow[] {
  // In a list, a total has a label and nothing else before its figure.
  const cells = cellsOf(source).filter(({ from, to }) => !TOTAL.test(from + to) || (from !== '' && to !== ''));
  const readNumber = numberReader(cells.map(({ text }) => RATE.exec(text)![1]));
  const seen = new Set<string>();
  const flows = cells.flatMap(({ row, from, to, text }) => {
    const refuse = (cause: string): InputError => rowError(source, row, cause);
    const [, digits, ownUnit] = RATE.exec(text)!;
    const amount = readNumber(digits);
    if (amount === 'ambiguous')
      throw refuse(
        `in ${shown(text)}, the mark may be for decimals or for thousands; save the file without thousands separators, and with a decimal point`,
      );
    if (amount === 0 || text === '-') return [];
    if (amount !== undefined && (ownUnit ?? unit) === undefined)
      throw refuse(`${text} has no unit; add one, or "unit: Mbit/s" beside "matrix"`);
    const pair = JSON.stringify([from, to]);
    if (seen.has(pair)) throw refuse(`the flow from ${shown(from)} to ${shown(to)} is given twice`);
    seen.add(pair);
    try {
      const rate = amount === undefined ? text : `${Number(amount.toFixed(6))}${ownUnit ?? unit}`;
      return { from: asName(from), to: asName(to), rate: asRate(rate) };
    } catch (error) {
      throw error instanceof Fault ? refuse(error.reason) : error;
    }
  });
  return withoutTotals(flows);
}

function withFlows(traffic: unknown, folder: string): unknown {
  if (isList(traffic)) return traffic.map((family, at) => under([at], () => withFlows(family, folder)));
  if (!isMapping(traffic) || traffic.matrix === undefined) return traffic;
  const { matrix, unit, ...rest } = traffic;
  if (rest.flows !== undefined) throw new Fault(['matrix'], 'give "matrix" or "flows", not both');
  if (typeof matrix !== 'string') throw new Fault(['matrix'], 'expected the path of a CSV file');
  if (unit !== undefined) under(['unit'], () => asRate(`1${asName(unit)}`));
  const source = readSourceSync(isAbsolute(matrix) ? matrix : join(folder, matrix), MAX_BYTES);
  return { ...rest, flows: parseTrafficMatrix(source, unit as string | undefined) };
}

/**
 * Replaces each `matrix` in a local file's `traffic`, at its top or in its jobs and rules, by the flows that it holds.
 * Paths are relative to the file. Data from the network never comes here, so it can name no path.
 */
export function withMatrices(data: unknown, source: Source): unknown {
  if (!isMapping(data)) return data;
  const result = { ...data };
  if (data.traffic !== undefined)
    result.traffic = under(['traffic'], () => withFlows(data.traffic, dirname(source.name)));
  for (const section of ['jobs', 'rules']) {
    const items = data[section];
    if (isList(items))
      result[section] = items.map((item, at) => under([section, at], () => withMatrices(item, source)));
  }
  return result;
}
