import type { Context } from '../context.ts';
import type { OperationRow } from '../dispatch/operations.ts';

/** The VMs that left each host during its last maintenance, so that they can be brought back. */
export class Evacuees {
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
    context.events.on('operationEnded', (row) => this.noteOperation(row));
  }

  of(host: string): readonly string[] {
    return this.context.state.table('evacuees').get(host)?.vms ?? [];
  }

  /** The list stands until VMs leave the host in its next maintenance. */
  noteReturned(host: string): void {
    const { state } = this.context;
    if (state.table('evacuees').has(host)) state.record(['evacuees', host, { vms: this.of(host), isOver: true }]);
  }

  private noteOperation({ action }: OperationRow): void {
    const { state } = this.context;
    if (action.kind !== 'migrate' || action.status !== 'done' || !state.table('drains').has(action.from)) return;
    const earlier = state.table('evacuees').get(action.from)?.isOver ? [] : this.of(action.from);
    state.record(['evacuees', action.from, { vms: [...new Set([...earlier, action.vm])] }]);
  }
}
