/** A set of small whole numbers from which a random member can be drawn in constant time. */
export class IndexSet {
  readonly items: number[] = [];
  /** Each member's place in `items`, plus one. */
  private readonly places: Int32Array;

  constructor(capacity: number) {
    this.places = new Int32Array(capacity);
  }

  has(item: number): boolean {
    return this.places[item] > 0;
  }

  toggle(item: number, member: boolean): void {
    const place = this.places[item];
    if (member === place > 0) return;
    if (member) {
      this.places[item] = this.items.push(item);
      return;
    }
    const last = this.items.pop()!;
    if (last !== item) {
      this.items[place - 1] = last;
      this.places[last] = place;
    }
    this.places[item] = 0;
  }
}

/** Takes an item out of a short list, and keeps the others in order. */
export function discard<T>(list: T[], item: T): void {
  for (let place = list.indexOf(item) + 1; place < list.length; place++) list[place - 1] = list[place];
  list.pop();
}
