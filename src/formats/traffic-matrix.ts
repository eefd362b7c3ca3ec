/** Measured traffic in CSV, and the `matrix` key that brings it into a file's `traffic`. */
import { createRequire } from 'node:module';
import { dirname, isAbsolute, join } from 'node:path';
import type Papa from 'papaparse';
import { InputError } from '../core/input-error.ts';
import { Fault, shown, under } from '../rules/fault.ts';
import { asRate, type Flow } from '../rules/flows.ts';
import { asName, isList, isMapping } from '../rules/values.ts';
import { MIB, readSourceSync, type Source } from './source.ts';

const MAX_BYTES = 16 * MIB;
const BARE_NUMBER = /^\d*\.?\d+(?:e[+-]?\d+)?$/i;

/**
 * Reads a list of flows under the header `from,to,rate`, or a table with senders down its first column and receivers
 * along its first row. `unit` goes with the numbers that have none.
 */
export function parseTrafficMatrix({ name, text }: Source, unit?: string): Flow[] {
  // Few files have a matrix, and every command would pay for loading the parser.
  const papa = createRequire(import.meta.url)('papaparse') as typeof Papa;
  const { data, errors } = papa.parse<string[]>(text.replaceAll(/\r\n?/g, '\n'), {
    skipEmptyLines: 'greedy',
    transform: (cell) => cell.trim(),
  });
  const refuse = (row: number, cause: string): InputError => new InputError(`${name}, row ${row + 1}: ${cause}`);
  if (errors.length > 0)
    throw refuse(errors[0].row ?? 0, errors[0].type === 'Delimiter' ? 'expected columns of CSV' : errors[0].message);
  const [header, ...rows] = data;
  const flowColumns = ['from', 'to', 'rate'].map((key) => header.findIndex((cell) => cell.toLowerCase() === key));
  const isFlowList = !flowColumns.includes(-1);
  if (!isFlowList && !rows.some(([sender]) => header.includes(sender, 1))) {
    throw refuse(0, 'expected the header "from,to,rate", or the names of the VMs that are also down the first column');
  }
  const seen = new Set<string>();
  return rows.flatMap((cells, index) => {
    const row = index + 1;
    if (cells.length !== header.length)
      throw refuse(row, `it has ${cells.length} columns, and the header has ${header.length}`);
    const written = isFlowList
      ? [flowColumns.map((column) => cells[column])]
      : cells.slice(1).map((cell, column) => [cells[0], header[column + 1], cell]);
    return written.flatMap(([from, to, cell]) => {
      const isBare = BARE_NUMBER.test(cell);
      if (cell === '' || (isBare && Number(cell) === 0)) return [];
      if (isBare && unit === undefined)
        throw refuse(row, `${cell} has no unit; add one, or "unit: Mbit/s" beside "matrix"`);
      const pair = JSON.stringify([from, to]);
      if (seen.has(pair)) throw refuse(row, `the flow from ${shown(from)} to ${shown(to)} is given twice`);
      seen.add(pair);
      try {
        return {
          from: asName(from),
          to: asName(to),
          rate: asRate(isBare ? `${Number(Number(cell).toFixed(6))}${unit}` : cell),
        };
      } catch (error) {
        throw error instanceof Fault ? refuse(row, error.reason) : error;
      }
    });
  });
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
