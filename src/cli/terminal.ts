import { EXIT } from './exit.ts';

export { counted } from '../core/wording.ts';

/** Shows control characters and direction overrides as escapes, so that a name cannot steer or fake the display. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** One long cell overflows its own row rather than widening every row. */
const WIDEST_COLUMN = 64;

/** Indented lines with aligned columns. Columns that are empty below the heading are left out. */
export function table(
  heading: readonly string[],
  rows: readonly (readonly string[])[],
  rightAligned: readonly string[] = [],
): string[] {
  const columns = [...heading.keys()].filter((column) => rows.some((row) => row[column] !== ''));
  const cells = [heading, ...rows].map((row) => columns.map((column) => printable(row[column])));
  const widths = columns.map((_, at) =>
    cells.reduce((widest, row) => Math.max(widest, Math.min(row[at].length, WIDEST_COLUMN)), 0),
  );
  const pad = (cell: string, at: number): string =>
    rightAligned.includes(heading[columns[at]]) ? cell.padStart(widths[at]) : cell.padEnd(widths[at]);
  return cells.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd());
}

/** Keeps a reader that has gone away, such as `head`, from being a failure. Any other failure to write is one. */
export function tolerateClosedPipes(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return;
    console.error(`vmshift: cannot write the output: ${error.message}`);
    process.once('exit', () => (process.exitCode = EXIT.failed));
  });
}
