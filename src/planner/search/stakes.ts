import type { Assignment } from './assignment.ts';

/** What is at stake counts for at most this many typical migrations in a change that makes or mends a fault. */
const MOST_BESIDE_FAULTS = 1.5;

/**
 * What a tentative change gains or loses on soft rules. Their weights may dwarf those of faults, and a search that took
 * them at face value would overload hosts to keep a soft rule. So a gain counts in full only if it makes no fault, and
 * a loss only if it mends none.
 */
export class Stakes {
  /** What the change adds to the soft rules' penalties, in the search's units. */
  change = 0;
  /** The part of `change` that is left out of the assignment's `delta`. */
  withheld = 0;
  /** True while any change may serve to mend a fault: there is no plan yet, or the fault is in no one place. */
  isPressed = true;
  private readonly assignment: Assignment;
  private readonly most: number;

  constructor(assignment: Assignment) {
    this.assignment = assignment;
    this.most = MOST_BESIDE_FAULTS * assignment.space.typicalSeconds;
  }

  /** The gain that is counted and would not be, should the change turn out to make a fault in timing or N+1. */
  get gainAtRisk(): number {
    return Math.max(0, this.withheld - this.change - this.most);
  }

  /** Judges the change as it now stands, and returns what that adds to `delta`. */
  revalue(): number {
    const { change, most, withheld } = this;
    if (change < -most && this.makesFault()) this.withheld = change + most;
    else if (change > most && (this.isPressed || this.mendsFault())) this.withheld = change - most;
    else this.withheld = 0;
    return withheld - this.withheld;
  }

  clear(): void {
    this.change = this.withheld = 0;
  }

  private makesFault(): boolean {
    const { assignment } = this;
    const { changed, to, hosts, occupancy } = assignment;
    return changed.some(
      (vm) =>
        (to[vm] >= 0 && assignment.isOverloaded(to[vm])) ||
        [...assignment.termsOf(vm), ...(occupancy?.claimantsOf(to[vm]) ?? [])].some(
          (term) => !term.soft && term.value > term.tolerated && term.blames(vm, hosts),
        ),
    );
  }

  private mendsFault(): boolean {
    const { assignment } = this;
    const { changed, oldTo, overloadedPlaces, unmetTerms, occupancy } = assignment;
    return changed.some(
      (vm, at) =>
        (oldTo[at] >= 0 && overloadedPlaces.has(oldTo[at])) ||
        [...assignment.termsOf(vm), ...(occupancy?.claimantsOf(oldTo[at]) ?? [])].some(
          (term) => !term.soft && unmetTerms.has(term.index),
        ),
    );
  }
}
