/** What a user typed into a search box, without the spaces that pasting adds. Case does not count. */
export class Search {
  readonly text: string;

  constructor(typed = '') {
    this.text = typed.trim().toLowerCase();
  }

  /** False when nothing was typed. */
  finds(name: string | undefined): boolean {
    return this.text !== '' && name !== undefined && name.toLowerCase().includes(this.text);
  }

  /** The items that have a matching name, exact matches first. All of them when nothing was typed. */
  among<T>(items: readonly T[], namesOf: (item: T) => readonly (string | undefined)[]): readonly T[] {
    if (this.text === '') return items;
    const [exact, partial]: T[][] = [[], []];
    for (const item of items) {
      const found = namesOf(item).filter((name) => this.finds(name));
      if (found.length > 0) (found.some((name) => name!.toLowerCase() === this.text) ? exact : partial).push(item);
    }
    return [...exact, ...partial];
  }
}
