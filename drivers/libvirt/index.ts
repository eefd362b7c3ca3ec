import type { Backend } from '../../src/plugin/backend/index.ts';
import { createAutostart } from './operations/autostart.ts';
import { createCheckpointer } from './operations/checkpointer.ts';
import { claim } from './hosts/claim.ts';
import { diagnose } from './doctor/diagnose.ts';
import { diagnoseRestarts } from './doctor/restarts.ts';
import { createDriver } from './operations/driver.ts';
import { recover } from './settle/recover.ts';
import { contentsOf, createReader } from './monitor/monitor.ts';
import type { LibvirtOptions } from './options.ts';
import { createProvisioner } from './operations/provisioner.ts';
import { Site } from './site.ts';

export type * from './options.ts';

export type LibvirtBackend = Backend & Required<Omit<Backend, 'checkpointer'>>;

/** Hosts that run libvirt, at any URI. It connects when it is first used. */
export function createLibvirtBackend(options: LibvirtOptions): LibvirtBackend {
  const site = new Site(options);
  const read = createReader(site);
  return {
    monitor: { observe: async () => (await read()).cluster },
    driver: createDriver(site),
    provisioner: createProvisioner(site),
    checkpointer: createCheckpointer(site),
    diagnose: async (signal) => diagnose(site, await read(), signal),
    diagnoseRestarts: async (vms) => diagnoseRestarts(site, await read(), vms),
    autostart: createAutostart(site),
    claim: (holder) => claim(site, holder),
    contents: (host) => contentsOf(site, host),
    recover: (signal) => recover(site, signal),
    setPoweredOff: (host, off) => site.inventory.setPoweredOff(host, off),
    chooseMigrationMethods(chosen) {
      site.chosenMethods = new Map(chosen);
    },
    hostRecords: { read: () => site.inventory.readRecords(), restore: (records) => site.records.inherit(records) },
    close: () => site.bridge.close(),
  };
}
