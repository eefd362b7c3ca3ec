import type { Backend } from '../../plugin/backend/backend.ts';
import type { Driver } from '../../plugin/backend/driver.ts';
import type { Provisioner } from '../../plugin/backend/provisioner.ts';
import type { Guest } from './guest.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';
import { put } from './transitions.ts';

const BUSY_RETRY_MS = 1000;

/** Has the guest compute for a while, and then power itself off. */
export function workThenPowerOff(guest: Guest, workMs: number): void {
  guest.compute(workMs, () => {
    if (guest.busy) return workThenPowerOff(guest, BUSY_RETRY_MS);
    guest.stoppedBy = 'guest';
    put(guest, 'waiting', undefined);
  });
}

/** It outlives each back end, as a real domain's notes do. */
const created = new WeakSet<Guest>();

/** Makes the guest one that the provisioner made, and may delete. */
export function markCreated(guest: Guest, workMs: number): void {
  workThenPowerOff(guest, workMs);
  created.add(guest);
}

/** A template's definition is the number of seconds for which its guests compute. */
function provisionerOf(cluster: SimulatedCluster): Provisioner {
  return {
    async create({ vm: name, job, template, host = '', vcpus = 1, memoryMiB = 1024 }) {
      let guest = cluster.guest(name);
      if (!guest) {
        guest = cluster.declare({ name, job, state: 'waiting', vcpus, cpu: vcpus, memoryMiB });
        markCreated(guest, Number(template.definition) * 1000);
        cluster.define(guest);
      }
      if (!created.has(guest) || guest.spec.job !== job)
        return { ok: false, message: `the name ${name} is taken`, permanent: true };
      return { ok: true, created: { vm: name, id: name, host, files: [] } };
    },
    async delete(name) {
      const guest = cluster.guest(name);
      if (!guest) return { ok: true };
      if (!created.has(guest)) return { ok: false, message: `vmshift did not create ${name}`, permanent: true };
      if (guest.state === 'running' || guest.busy) return { ok: false, message: `${name} is running` };
      cluster.forget(guest);
      return { ok: true };
    },
    assignJob: async () => ({ ok: false, message: "a simulated VM's job is fixed", permanent: true }),
  };
}

/** As on real hosts, the domain of a VM that is terminated stays, until it is deleted. */
function keepingDomains(cluster: SimulatedCluster): Driver {
  return {
    async execute(operation, context) {
      const outcome = await cluster.execute(operation, context);
      const guest = operation.kind === 'stop' ? cluster.guest(operation.vm) : undefined;
      if (guest?.state === 'terminated') put(guest, 'waiting', undefined);
      return outcome;
    },
  };
}

/** A simulated cluster in the place of real hosts. With `isPlain`, a VM that is terminated is gone. */
export function simulatedBackend(cluster: SimulatedCluster, { isPlain = false } = {}): Backend {
  return {
    monitor: cluster,
    driver: isPlain ? cluster : keepingDomains(cluster),
    provisioner: provisionerOf(cluster),
    checkpointer: cluster.checkpointer,
    diagnose: async () => [],
    async contents(host) {
      const { hosts, vms } = await cluster.observe();
      if (hosts.find(({ name }) => name === host)?.state !== 'online') return undefined;
      const here = vms.filter((vm) => vm.host === host || vm.migratingTo === host);
      return {
        running: here.filter(({ state }) => state === 'running').map(({ name }) => name),
        savedImages: here.filter(({ state }) => state === 'sleeping').map(({ name }) => ({ vm: name })),
        shutOff: [],
      };
    },
    close: async () => {},
  };
}
