import {
  type Backend,
  claimOverShell,
  type Cluster,
  type MigrationMethod,
  type Outcome,
  type Repair,
  vmDriver,
  VmLocks,
} from '../../src/plugin/backend/index.ts';
import { perform } from './actions.ts';
import { diagnose } from './diagnose.ts';
import { Pool, type Sighting } from './hosts.ts';
import type { XenOptions } from './options.ts';
import { xenProvisioner } from './provisioner.ts';
import { settle, settlingSteps } from './records.ts';
import { removeStaleFiles, spentListsOf, staleFilesOf } from './stale.ts';
import { contentsOf, withMethod } from './view.ts';

export type { XenHost, XenOptions } from './options.ts';

/** Runs Xen hosts with `xl`, on this machine or over ssh. */
export function xenBackend(options: XenOptions): Backend {
  const pool = new Pool(options);
  const locks = new VmLocks();
  const configured = new Map(Object.entries(options.migrationMethods ?? {}));
  let chosen: ReadonlyMap<string, MigrationMethod> = new Map();

  async function observe(signal?: AbortSignal): Promise<Cluster> {
    const { cluster } = await pool.look(signal);
    return { ...cluster, vms: cluster.vms.map((vm) => withMethod(vm, chosen.get(vm.name) ?? configured.get(vm.name))) };
  }

  function isUnsettled(seen: Sighting, vm: string): boolean {
    const steps = settlingSteps(seen, vm);
    return [...seen.surveys].some(([host, survey]) => steps(pool.hosts.get(host)!, survey).length > 0);
  }

  const hasStaleFiles = (seen: Sighting, vm: string): boolean =>
    staleFilesOf(seen, vm).length + spentListsOf(pool, seen, vm).length > 0;

  async function repair(vm: string, signal?: AbortSignal): Promise<Repair[]> {
    const repairs: Repair[] = [];
    const report = (outcome: Outcome, done: string): void =>
      void repairs.push({
        vm,
        result: outcome.ok ? 'finished' : 'pending',
        message: outcome.ok ? done : outcome.message,
      });
    let seen = await pool.look(signal);
    if (hasStaleFiles(seen, vm)) {
      const files = staleFilesOf(seen, vm).map(({ host, path }) => `${path} on ${host}`);
      const outcome = await removeStaleFiles(pool, seen, vm);
      if (files.length > 0) report(outcome, `it was restarted elsewhere, so ${files.join(' and ')} was removed`);
      seen = await pool.look(signal);
    }
    if (isUnsettled(seen, vm))
      report(await settle(pool, seen, vm), 'its image, configuration file and autostart flag match its state again');
    return repairs;
  }

  async function recover(signal?: AbortSignal): Promise<Repair[]> {
    const first = await pool.look(signal);
    const listed = [...first.surveys.values()].flatMap(({ stale }) => [...stale.keys()]);
    const vms = new Set([
      ...listed.filter((vm) => hasStaleFiles(first, vm)),
      ...first.cluster.vms.map(({ name }) => name).filter((vm) => isUnsettled(first, vm)),
    ]);
    const repairs: Repair[] = [];
    for (const vm of vms) await locks.holding(vm, async () => repairs.push(...(await repair(vm, signal))));
    return repairs;
  }

  return {
    monitor: { observe },
    chooseMigrationMethods: (methods) => void (chosen = methods),
    driver: vmDriver((operation, context) => perform(pool, operation, context), locks),
    provisioner: xenProvisioner(pool, locks),
    diagnose: (signal) => diagnose(pool, signal),
    async contents(host, signal) {
      const poll = await pool.hosts.get(host)?.survey(signal, true);
      return poll?.ok ? contentsOf(poll.state) : undefined;
    },
    claim: (holder) => claimOverShell(options.hosts, holder, options.ssh),
    recover,
    hostRecords: pool.census.hostRecords,
    setPoweredOff: (host, off) => pool.census.setPoweredOff(host, off),
    async close() {
      await Promise.all([...pool.hosts.values()].map((host) => host.close()));
    },
  };
}
