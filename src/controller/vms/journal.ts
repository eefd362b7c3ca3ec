import type { Context } from '../context.ts';
import { describeStep, hasBegun, type OperationRow } from '../dispatch/operations.ts';
import type { OperationTable } from '../dispatch/table.ts';
import { describePlace, type Observation, placeOf } from '../observe/observation.ts';
import type { Observer } from '../observe/observer.ts';
import type { JournalEntry, VmFacts } from '../state/records.ts';

export const ENTRIES_PER_VM = 50;

interface Parts {
  readonly observer: Observer;
  readonly table: OperationTable;
}

const isSame = (a: VmFacts['place'], b: VmFacts['place']): boolean =>
  a?.state === b?.state && a?.host === b?.host && a?.store === b?.store;

/**
 * What has happened to each VM, whoever did it. It is kept apart from the plans and the notices, from which a busy
 * cluster soon crowds out a quiet VM. It also keeps the VM's place, and so finds what changed while no controller ran.
 */
export class VmJournal {
  private readonly context: Context;
  private readonly parts: Parts;
  /** The VMs whose place this process has compared with the store's. */
  private readonly compared = new Set<string>();

  constructor(context: Context, parts: Parts) {
    this.context = context;
    this.parts = parts;
    if (!context.state.isDurable) return;
    context.events
      .on('operationEnded', (row) => this.noteOperation(row))
      .on('notice', ({ vm, kind, message }) => vm !== undefined && this.add(vm, { kind, message }))
      .on('observation', (observation) => this.compare(observation));
  }

  /** Oldest first. */
  of(vm: string): readonly JournalEntry[] {
    return this.context.state.table('journals').get(vm)?.entries ?? [];
  }

  private noteOperation(row: OperationRow): void {
    const { action, plan } = row;
    if (!('vm' in action) || !hasBegun(row)) return;
    const ending = action.status === 'done' ? '' : ` (${action.status}: ${action.message})`;
    const message = `${describeStep(action)}${ending}${action.reason && `: ${action.reason}`}`;
    this.add(action.vm, { kind: action.kind, message, plan: plan.record.id, by: plan.record.decidedBy });
  }

  private add(vm: string, entry: Omit<JournalEntry, 'atMs'>): void {
    const { state, clock } = this.context;
    const seen = this.parts.observer.latest?.vms.get(vm);
    const entries = [...this.of(vm), { atMs: Math.round(clock.nowMs()), ...entry }].slice(-ENTRIES_PER_VM);
    state.record(['journals', vm, { place: placeOf(seen), entries }]);
  }

  private compare({ vms, unreachable, unreported, cluster }: Observation): void {
    const { state } = this.context;
    const journals = state.table('journals');
    const busy = this.parts.table.vmsUnderWay();
    for (const vm of vms.values()) {
      const { name } = vm;
      if (busy.has(name) || unreported.has(name) || unreachable.has(vm.host) || vm.migratingTo !== undefined) continue;
      const [journal, place] = [journals.get(name), placeOf(vm)];
      // A host that is silent may still run it.
      if (!place && unreachable.has(journal?.place?.host)) continue;
      if (!journal && place) state.record(['journals', name, { place, entries: [] }]);
      else if (journal && !isSame(journal.place, place)) {
        const when = this.compared.has(name) ? '' : ', after a time in which no controller watched';
        const message = `${name} was ${describePlace(journal.place)} and was found ${describePlace(place)}${when}`;
        this.add(name, { kind: 'vm', message });
      }
      this.compared.add(name);
    }
    if (this.compared.size > vms.size) for (const name of this.compared) if (!vms.has(name)) this.compared.delete(name);
    if (cluster.hosts.some((host) => host.state !== 'online')) return;
    for (const name of journals.keys()) if (!vms.has(name) && !busy.has(name)) state.record(['journals', name]);
  }
}
