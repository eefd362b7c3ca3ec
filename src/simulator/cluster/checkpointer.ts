import { getOrCreate } from '../../core/collections.ts';
import type { Checkpointer } from '../../plugin/backend/checkpointer.ts';
import type { Outcome } from '../../plugin/backend/driver.ts';
import type { Scenario } from '../../rules/scenario.ts';
import { secondsFor } from './durations.ts';
import type { Fabric } from './fabric.ts';
import type { Guest } from './guest.ts';
import { put } from './transitions.ts';

/** A copy, either way, takes as long as a suspend to the store. There is none without a store. */
export function simulatedCheckpointer(
  { cluster, physics }: Scenario,
  guestOf: (name: string) => Guest | undefined,
  fabric: Fabric,
): Checkpointer | undefined {
  const store = cluster.stores?.[0]?.name;
  if (store === undefined) return undefined;
  const kept = new WeakMap<Guest, Map<string, () => void>>();
  const copy = async (guest: Guest): Promise<void> => {
    if (physics?.instant) return;
    const change = { kind: 'suspend', vm: guest.spec.name, from: '', to: store } as const;
    await new Promise<void>((resolve) => {
      const done = (): void => {
        transfer.cancel();
        resolve();
      };
      const transfer = fabric.begin(
        secondsFor(cluster, change, guest.spec) * 1000,
        done,
        fabric.usageOf(change, guest),
      );
    });
  };
  return {
    async keep(vm, id): Promise<Outcome> {
      const guest = guestOf(vm);
      if (guest?.state !== 'sleeping') return { ok: false, message: `${vm} is not asleep` };
      getOrCreate(kept, guest, () => new Map<string, () => void>()).set(id, guest.snapshot());
      await copy(guest);
      return { ok: true };
    },
    async revert(vm, id): Promise<Outcome> {
      const guest = guestOf(vm);
      const restore = guest && kept.get(guest)?.get(id);
      if (!restore) return { ok: false, message: `there is no such copy of ${vm}`, permanent: true };
      await copy(guest);
      if (guest.state !== 'waiting') return { ok: false, message: `${vm} is ${guest.state}` };
      restore();
      put(guest, 'sleeping', undefined, store);
      return { ok: true };
    },
    async discard(vm, id): Promise<Outcome> {
      kept.get(guestOf(vm)!)?.delete(id);
      return { ok: true };
    },
  };
}
