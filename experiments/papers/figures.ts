import { resolve } from 'node:path';
import { InputError } from '../../src/index.ts';

export const mean = (values: readonly number[]): number =>
  values.reduce((sum, value) => sum + value, 0) / values.length;

export const seedsUpTo = (count: number): number[] => Array.from({ length: count }, (_, index) => index + 1);

/** How far `ours` is below `baseline`, such as `41.5%`. */
export const below = (ours: number, baseline: number): string => `${(100 * (1 - ours / baseline)).toFixed(1)}%`;

/** Prints a Markdown table, whose heading is the keys of the first row. */
export function printTable(rows: readonly Readonly<Record<string, string | number>>[]): void {
  const heading = Object.keys(rows[0]);
  const cells = [heading, ...rows.map((row) => heading.map((key) => String(row[key] ?? '')))];
  const widths = heading.map((_, column) => Math.max(3, ...cells.map((row) => row[column].length)));
  cells.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  for (const row of cells) console.log(`| ${row.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`);
}

/** Reads the trace that the command line names, or ends the process with a message. */
export async function readArgument<T>(usage: string, read: (path: string) => Promise<T>): Promise<T> {
  try {
    if (process.argv.length !== 3) throw new InputError(`Usage: ${usage}`);
    // npm runs scripts in the package's folder, and says where it was called from.
    return await read(resolve(process.env.INIT_CWD ?? '.', process.argv[2]));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    console.error(error.message);
    return process.exit(2);
  }
}
