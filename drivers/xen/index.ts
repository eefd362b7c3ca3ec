import { type Backend, claimOverShell, type Repair, vmDriver, VmLocks } from '../../src/plugin/backend/index.ts';
import { perform } from './actions.ts';
import { diagnose } from './diagnose.ts';
import { Pool, type Sighting } from './hosts.ts';
import type { XenOptions } from './options.ts';
import { xenProvisioner } from './provisioner.ts';
import { settle, settlingSteps } from './records.ts';
import { contentsOf } from './view.ts';

export type { XenHost, XenOptions } from './options.ts';

/** Runs Xen hosts with `xl`, on this machine or over ssh. */
export function xenBackend(options: XenOptions): Backend {
  const pool = new Pool(options);
  const locks = new VmLocks();

  function isUnsettled(seen: Sighting, vm: string): boolean {
    const steps = settlingSteps(seen, vm);
    return [...seen.surveys].some(([host, survey]) => steps(pool.hosts.get(host)!, survey).length > 0);
  }

  async function recover(signal?: AbortSignal): Promise<Repair[]> {
    const first = await pool.look(signal);
    const repairs: Repair[] = [];
    for (const { name: vm } of first.cluster.vms.filter(({ name }) => isUnsettled(first, name))) {
      await locks.holding(vm, async () => {
        const seen = await pool.look(signal);
        if (!isUnsettled(seen, vm)) return;
        const outcome = await settle(pool, seen, vm);
        const message = outcome.ok
          ? 'its image, configuration file and autostart flag match its state again'
          : outcome.message;
        repairs.push({ vm, result: outcome.ok ? 'finished' : 'pending', message });
      });
    }
    return repairs;
  }

  return {
    monitor: { observe: async (signal) => (await pool.look(signal)).cluster },
    driver: vmDriver((operation, context) => perform(pool, operation, context), locks),
    provisioner: xenProvisioner(pool, locks),
    diagnose: (signal) => diagnose(pool, signal),
    async contents(host, signal) {
      const poll = await pool.hosts.get(host)?.survey(signal, true);
      return poll?.ok ? contentsOf(poll.state) : undefined;
    },
    claim: (holder) => claimOverShell(options.hosts, holder, options.ssh),
    recover,
    setPoweredOff: (host, off) => pool.census.setPoweredOff(host, off),
    async close() {
      await Promise.all([...pool.hosts.values()].map((host) => host.close()));
    },
  };
}
