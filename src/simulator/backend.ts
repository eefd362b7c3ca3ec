import type { Backend } from '../plugin/backend/backend.ts';
import type { Provisioner } from '../plugin/backend/provisioner.ts';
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

/** A template's definition is the number of seconds for which its guests compute. */
function provisionerOf(cluster: SimulatedCluster): Provisioner {
  const created = new WeakSet<Guest>();
  return {
    async create({ vm: name, job, template, host = '', vcpus = 1, memoryMiB = 1024 }) {
      let guest = cluster.guest(name);
      if (!guest) {
        guest = cluster.declare({ name, job, state: 'waiting', vcpus, cpu: vcpus, memoryMiB });
        workThenPowerOff(guest, Number(template.definition) * 1000);
        created.add(guest);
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

/** A simulated cluster in the place of real hosts. */
export function simulatedBackend(cluster: SimulatedCluster): Backend {
  return {
    monitor: cluster,
    driver: cluster,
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
