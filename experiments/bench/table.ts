export type Cell = string | number | undefined;

/** Prints the heading of a Markdown table, and gives a way to print each row as soon as it is known. */
export function startTable(...heading: string[]): (...cells: Cell[]) => void {
  const print = (...cells: Cell[]): void => {
    const texts = cells.map((cell) =>
      typeof cell === 'number' ? Math.round(cell).toLocaleString('en') : (cell ?? '-'),
    );
    console.log(`| ${texts.map((text) => text.replaceAll('|', '\\|')).join(' | ')} |`);
  };
  console.log();
  print(...heading);
  print(...heading.map(() => '---'));
  return print;
}

export function fixed(value: number | undefined): Cell {
  return value?.toFixed(2);
}
