import type { VmState } from './cluster.ts';
import type { VmActionKind } from './plan.ts';

const TRANSITIONS: Readonly<Record<VmState, Partial<Record<VmState, VmActionKind>>>> = {
  waiting: { running: 'start', terminated: 'stop' },
  running: { waiting: 'stop', sleeping: 'suspend', terminated: 'stop' },
  sleeping: { running: 'resume', waiting: 'stop', terminated: 'stop' },
  terminated: {},
};

/** The one action that takes a VM between two states. There is none for equal states, or where no action leads. */
export function transition(from: VmState, to: VmState): VmActionKind | undefined {
  return TRANSITIONS[from][to];
}
