import { describeChange } from './describe.ts';
import { cannotOverflow, type Ledger, overflowInAnyOrder, overflowOnTime } from './ledger.ts';
import { byEstimates, type Precedes } from './precedence.ts';
import type { Played, Replay } from './replay.ts';

/** Judges a replayed plan by its estimated times and then, if it has them, by its dependencies alone. */
export class Audit {
  readonly replay: Replay;
  /** Absent when only the times are judged. */
  readonly dependencies: Precedes | undefined;

  constructor(replay: Replay, dependencies: Precedes | undefined) {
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
