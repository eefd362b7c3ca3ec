import { memoize } from '../core/collections.ts';
import { makespanOf, type Join } from '../core/plan.ts';
import { describeChange } from './describe.ts';
import { cannotOverflow, type Ledger, overflowInAnyOrder, overflowOnTime } from './ledger.ts';
import { byEstimates, type Precedes } from './precedence.ts';
import type { Played, Replay } from './replay.ts';

/** Judges a replayed plan by its estimated times and then, if it has them, by its dependencies alone. */
export class Audit {
  readonly replay: Replay;
  /** Absent when only the times are judged. */
  readonly dependencies: Precedes | undefined;
  private readonly joins: ReadonlyMap<string, Join>;

  constructor(replay: Replay, dependencies: Precedes | undefined, joins: readonly Join[] = []) {
    this.joins = new Map(joins.map((join) => [join.id, join]));
    this.replay = replay;
    this.dependencies = dependencies;
  }

  precedes(earlier: Played, later: Played): boolean {
    return (this.dependencies ?? byEstimates)(earlier.action, later.action);
  }

  /** Reports `later` unless it is sure to wait for `earlier`, and tells whether it is. */
  requireOrder(earlier: Played, later: Played, rule: string): boolean {
    if (this.precedes(earlier, later)) return true;
    const awaited = describeChange(earlier.action);
    const fault = byEstimates(earlier.action, later.action)
      ? `must wait for ${awaited}, but does not depend on it`
      : `must wait for ${awaited}, which ends at ${earlier.end} s`;
    this.replay.blame(later, rule, fault, [earlier.vm]);
    return false;
  }

  /** Reports each of `later` that is not sure to wait for all of `earlier`. It takes linear time across a join. */
  requireAllBefore(earlier: readonly Played[], later: readonly Played[], rule: string): void {
    const lastEnd = makespanOf(earlier);
    const coversAll = memoize(({ actions }: Join): boolean => {
      const members = new Set(actions);
      return earlier.every(({ action }) => members.has(action.id));
    });
    const isJoined = ({ action }: Played): boolean =>
      action.after.some((id) => this.joins.has(id) && coversAll(this.joins.get(id)!));
    for (const step of later) {
      if (lastEnd <= step.start && (!this.dependencies || isJoined(step))) continue;
      earlier.every((other) => this.requireOrder(other, step, rule));
    }
  }

  /** `describeLoad` completes "... brings", as in `n1 to 9 GiB, over its 8 GiB`. */
  requireRoom(ledger: Ledger, rule: string, describeLoad: (load: number) => string): void {
    if (cannotOverflow(ledger)) return;
    const certain = overflowOnTime(ledger);
    if (certain) return this.replay.blame(certain.step, rule, `brings ${describeLoad(certain.load)}`);
    const possible = this.dependencies && overflowInAnyOrder(ledger, this.dependencies);
    if (!possible) return;
    const fault = `can bring ${describeLoad(possible.load)}, if real durations differ: a dependency is missing`;
    this.replay.blame(possible.step, rule, fault);
  }
}
