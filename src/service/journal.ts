import type { OperationHooks } from '../controller/execution.ts';
import type { Action } from '../core/plan.ts';
import type { Operation, Outcome } from '../plugin/backend/driver.ts';
import type { Context } from './context.ts';
import type { JobBook } from './job-book.ts';
import type { Plans } from './plans.ts';
import type { Sight } from './sight.ts';
import type { Change, JournalEntry, VmRecord } from './store/records.ts';

/** An action also carries its estimates and its reason, which recovery has no use for. */
function bare(operation: Operation): Operation {
  const { id: _id, start: _start, end: _end, after: _after, reason: _reason, ...rest } = operation as Action;
  return rest;
}

/** Where an operation leaves its VM. */
export function placeAfter(operation: Operation, isStore: (name: string) => boolean): VmRecord['place'] {
  if (!('to' in operation)) return undefined;
  if (operation.kind !== 'suspend') return { state: 'running', host: operation.to };
  return isStore(operation.to) ? { state: 'sleeping', store: operation.to } : { state: 'sleeping', host: operation.to };
}

/** No operation is sent before its entry is durable, so a successor knows of everything that may have been done. */
export class Journal implements OperationHooks {
  private readonly context: Context;
  private readonly sight: Sight;
  private readonly book: JobBook;
  private readonly plans: Plans;
  private readonly guard: () => void;
  private readonly open = new WeakMap<Operation, string>();
  private sequence = 0;

  constructor(context: Context, sight: Sight, book: JobBook, plans: Plans, guard: () => void) {
    this.context = context;
    this.sight = sight;
    this.book = book;
    this.plans = plans;
    this.guard = guard;
    for (const key of context.state.table('journal').keys()) this.sequence = Math.max(this.sequence, Number(key));
  }

  /** In the order in which they were begun. */
  entries(): JournalEntry[] {
    return [...this.context.state.table('journal')].sort(([a], [b]) => Number(a) - Number(b)).map(([, entry]) => entry);
  }

  async before(operation: Operation, action: Action | undefined): Promise<void> {
    const { state, clock } = this.context;
    this.guard();
    const live = action && this.plans.current;
    const job =
      'vm' in operation && operation.kind !== 'migrate' ? this.book.owning(operation.vm)?.spec.name : undefined;
    const key = String(++this.sequence);
    const entry: JournalEntry = {
      operation: bare(operation),
      atMs: Math.round(clock.nowMs()),
      estimateSeconds: action?.kind === operation.kind ? action.end - action.start : 0,
      plan: live?.record.id,
      action: action?.id,
      job,
      heading: job === undefined ? undefined : live?.wanted.get(job),
    };
    try {
      await state.commit(['journal', key, entry]);
      this.open.set(operation, key);
    } catch (error) {
      // A full disk must not leave a VM paused, and a successor that knows nothing of this would only repeat it.
      if (operation.kind !== 'unpause') throw error;
    }
    this.guard();
  }

  async after(operation: Operation, outcome: Outcome): Promise<void> {
    const { state } = this.context;
    const key = this.open.get(operation);
    const entry = state.table('journal').get(key!);
    if (!entry) return;
    const changes: Change[] = [['journal', key!, { outcome, ...entry }]];
    const moves = outcome.ok && 'vm' in operation && operation.kind !== 'pause' && operation.kind !== 'unpause';
    const job = moves ? this.book.owning(operation.vm) : undefined;
    if (moves && job) {
      const stores = this.sight.latest?.cluster.stores ?? [];
      const place = placeAfter(operation, (place) => stores.some(({ name }) => name === place));
      const { madeOn } = state.table('vms').get(operation.vm) ?? {};
      changes.push(['vms', operation.vm, { job: job.spec.name, place, madeOn }]);
    }
    await state.commit(...changes);
  }

  /** Call it once all that the entries tell is stored elsewhere. The oldest go first, so that no older one speaks last. */
  clear(): Promise<void> {
    const keys = [...this.context.state.table('journal').keys()].sort((a, b) => Number(a) - Number(b));
    return this.context.state.commitEach(keys.map((key) => ['journal', key]));
  }
}
