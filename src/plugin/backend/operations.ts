import { InputError } from '../../core/input-error.ts';
import type { Driver, OperationContext, Outcome } from './driver.ts';
import { failure, type Failure, type VmOperation } from './preconditions.ts';
import { deadline, rootMessage } from './failures.ts';

export function checkHostNames(hosts: readonly { readonly name: string }[]): void {
  const twice = hosts.find((host, index) => hosts.findIndex((other) => other.name === host.name) < index);
  if (twice) throw new InputError(`Two hosts are named ${twice.name}.`);
}

/** Lets one thing at a time happen to each VM. */
export class VmLocks {
  readonly #held = new Set<string>();

  isHeld(vm: string): boolean {
    return this.#held.has(vm);
  }

  async holding<T>(vm: string, work: () => Promise<T>): Promise<T | Failure> {
    if (this.#held.has(vm)) return failure(`another operation on ${vm} is under way`);
    this.#held.add(vm);
    try {
      return await work();
    } finally {
      this.#held.delete(vm);
    }
  }
}

export type Perform = (operation: VmOperation, context: OperationContext) => Promise<Outcome>;

/** A driver of VMs alone. Power is for hooks to add. */
export function vmDriver(perform: Perform, locks = new VmLocks()): Driver {
  return {
    async execute(operation, context) {
      if (!('vm' in operation)) return failure(`${operation.host} has no ${operation.kind} hook`, true);
      if (context.signal.aborted) return failure(`not begun: ${rootMessage(context.signal.reason)}`);
      return locks.holding(operation.vm, () => perform(operation, context));
    },
  };
}

/** Moves a VM by shutting it down and booting it. One that will not boot at its destination is booted where it was. */
export async function restart(
  perform: Perform,
  move: { vm: string; from: string; to: string },
  context: OperationContext,
): Promise<Outcome> {
  const { vm, from, to } = move;
  const stopped = await perform({ kind: 'stop', vm, from, leaves: 'waiting' }, context);
  if (!stopped.ok) return stopped;
  const started = await perform({ kind: 'start', vm, to }, context);
  if (started.ok) return started;
  const back = await perform({ kind: 'start', vm, to: from }, { signal: deadline(120_000) });
  return { ...started, message: `${started.message}. ${back.ok ? `It was booted again on ${from}` : back.message}` };
}
