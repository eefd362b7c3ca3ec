/** Gives an assignment's actions their times, and prices them. Two kinds trade exactness against speed. */
export interface Timing {
  /** The price of all the actions, at their times. */
  readonly total: number;
  /** Each leg's start, as of the last commit when no update is under way. */
  readonly start: Int32Array;
  /** How many actions cannot start, or start too late. */
  readonly faults: number;
  /** For each place, the price of the waiting done by the actions that arrive there: the most that room could save. */
  readonly waitPrice: Float64Array;
  /**
   * Follows the assignment's tentative changes. It gives up, with false, on a cycle of waits or once `total` is
   * well past `limit`. Either `commit` or `undo` comes next.
   */
  update(vms: readonly number[], limit: number): boolean;
  commit(): void;
  /** Call it after the assignment's own `undo`. */
  undo(vms: readonly number[]): void;
}
