import { readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import {
  admit,
  Census,
  cpuDemand,
  defineBackend,
  describeHost,
  DONE,
  failure,
  type HostReport,
  type HostSettings,
  rootMessage,
  setting,
  type Vm,
  vmDriver,
  z,
} from 'vmshift/backend';

/** A VM is the file ROOT/HOST/VM.json. */
const vmFile = z.object({
  state: z.enum(['waiting', 'running', 'paused', 'sleeping']),
  vcpus: z.int(),
  memoryMiB: z.int(),
  stoppedBy: z.enum(['guest', 'operator', 'crash']).optional(),
});

const STATE_AFTER = {
  start: 'running',
  stop: 'waiting',
  pause: 'paused',
  unpause: 'running',
  migrate: 'running',
  suspend: 'sleeping',
  resume: 'paused',
} as const;

/** A stand-in for a hypervisor: each host is a folder. Replace the file calls with your own hypervisor's. */
export default defineBackend({
  name: 'folders',
  settings: z.strictObject({ root: setting.text }),
  hostSettings: z.strictObject({ ram: setting.memoryMiB.default(16_384) }),

  open({ settings, hosts, directory }) {
    const root = resolve(directory, settings.root);
    const census = new Census();
    const pathOf = (host: string, vm: string): string => join(root, host, `${vm}.json`);
    const readVm = async (path: string) => vmFile.parse(JSON.parse(await readFile(path, 'utf8')));
    /** The host that holds each VM's file. */
    const homes = new Map<string, string>();

    // Files change in several steps, so one thing happens at a time. A real hypervisor needs no such queue.
    let queue: Promise<unknown> = Promise.resolve();
    function inTurn<T>(work: () => Promise<T>): Promise<T> {
      const result = queue.then(work);
      queue = result.catch(() => {});
      return result;
    }

    async function describeVm(host: string, name: string): Promise<Vm> {
      const { state, ...vm } = await readVm(pathOf(host, name));
      homes.set(name, host);
      const common = { ...vm, name, cpu: cpuDemand(undefined, vm.vcpus) };
      if (state === 'waiting') return { ...common, state };
      return state === 'paused' ? { ...common, host, state: 'running', paused: true } : { ...common, host, state };
    }

    async function report(host: HostSettings & { ram: number }): Promise<HostReport> {
      try {
        const names = (await readdir(join(root, host.name))).flatMap((file) => /^(.+)\.json$/.exec(file)?.[1] ?? []);
        const vms = await Promise.all(names.map((name) => describeVm(host.name, name)));
        return { host: describeHost(host, { cores: 8, memoryMiB: host.ram }), vms };
      } catch (error) {
        // A host that cannot be read is unreachable, never empty. The census remembers its VMs.
        return { host: describeHost(host, {}, rootMessage(error)), vms: [] };
      }
    }
    const observe = async () => census.take(await Promise.all(hosts.map(report)));

    return {
      monitor: { observe: () => inTurn(observe) },
      driver: vmDriver((operation) =>
        inTurn(async () => {
          const admitted = admit(operation, await observe());
          if (!admitted.ok) return admitted;
          const { kind, vm } = operation;
          const [from, to] = [homes.get(vm)!, 'to' in operation ? operation.to : homes.get(vm)!];
          try {
            const { vcpus, memoryMiB } = await readVm(pathOf(from, vm));
            const stoppedBy = kind === 'stop' ? 'operator' : undefined;
            await writeFile(
              pathOf(from, vm),
              JSON.stringify({ state: STATE_AFTER[kind], vcpus, memoryMiB, stoppedBy }),
            );
            await rename(pathOf(from, vm), pathOf(to, vm));
            return DONE;
          } catch (error) {
            return failure(rootMessage(error));
          }
        }),
      ),
      async contents(host) {
        const cluster = await inTurn(observe);
        if (cluster.hosts.find(({ name }) => name === host)?.state !== 'online') return undefined;
        const here = (state: Vm['state']): string[] =>
          cluster.vms.filter((vm) => vm.state === state && homes.get(vm.name) === host).map(({ name }) => name);
        return {
          running: here('running'),
          savedImages: here('sleeping').map((vm) => ({ vm })),
          shutOff: here('waiting').map((vm) => ({ vm, autostart: false })),
        };
      },
      hostRecords: census.hostRecords,
      setPoweredOff: (host, off) => census.setPoweredOff(host, off),
    };
  },
});
