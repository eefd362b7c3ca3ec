import { coalesce, realClock } from '../../../controller/clock.ts';
import type { Cluster, Host, Vm } from '../../../core/cluster.ts';
import { range } from '../../../core/collections.ts';
import type { DurationModel } from '../../../core/durations.ts';
import { Random } from '../../../core/random.ts';
import type { Setup, VmTemplate } from '../../../controller/context.ts';
import type { Driver } from '../../../plugin/backend/driver.ts';
import { markCreated, simulatedBackend } from '../../../simulator/cluster/backend.ts';
import { SimulatedCluster } from '../../../simulator/cluster/simulated-cluster.ts';
import { type DemoMemory, type RecalledVm, recallVms } from './demo-vms.ts';

const HOSTS_IN_RACK = 4;
const DEMAND_STEP_MS = 15_000;

/** Quick, so that there is something to watch. */
const DURATIONS: Partial<DurationModel> = {
  start: { seconds: 2, secondsPerGiB: 0 },
  stop: { seconds: 2, secondsPerGiB: 0 },
  migrate: { seconds: 1, secondsPerGiB: 0.5 },
  suspendLocal: { seconds: 1, secondsPerGiB: 0.75 },
  suspendRemote: { seconds: 2, secondsPerGiB: 1.5 },
  resumeLocal: { seconds: 1, secondsPerGiB: 0.5 },
  resumeRemote: { seconds: 2, secondsPerGiB: 1.25 },
};

const TEMPLATES = new Map<string, VmTemplate>([
  ['small', { definition: '300', vcpus: 1, memoryMiB: 2048 }],
  ['large', { definition: '600', vcpus: 4, memoryMiB: 8192 }],
]);

/** Lets the created VMs go on with their work, and returns what saves them all. */
function carryOn(
  simulated: SimulatedCluster,
  recalled: readonly RecalledVm[],
  memory?: DemoMemory,
): () => Promise<void> {
  for (const { vm, template, workedMs } of recalled) {
    const seconds = Number(TEMPLATES.get(template!)?.definition);
    if (seconds) markCreated(simulated.guest(vm.name)!, Math.max(1, 1000 * seconds - workedMs));
  }
  const workedBefore = new Map(recalled.map(({ vm, workedMs }) => [simulated.guest(vm.name), workedMs]));
  return coalesce(async () => {
    if (!memory) return;
    const vms = (await simulated.observe()).vms.map(({ name, state, host, store }) => {
      const guest = simulated.guest(name);
      return { name, state, host, store, workedMs: (workedBefore.get(guest) ?? 0) + (guest?.progressMs ?? 0) };
    });
    // A full disk is the controller's to report, and the simulated hosts go on as real ones would.
    await memory.save(vms).catch(() => {});
  });
}

/** Hosts with two servers each, whose load wanders. The simulated cluster runs `speed` times faster than real time. */
export function demoCluster(
  hostCount: number,
  speed: number,
  memory?: DemoMemory,
): Pick<Setup, 'backend' | 'templates' | 'loop'> {
  const hosts = range(hostCount).map((at): Host => ({
    name: `n${at + 1}`,
    state: 'online',
    cpu: 8,
    memoryMiB: 32_768,
    labels: { rack: `r${Math.floor(at / HOSTS_IN_RACK) + 1}` },
    powerControl: false,
  }));
  const vms = hosts.flatMap(({ name: host }, at): Vm[] => [
    { name: `web-${at + 1}`, state: 'running', host, vcpus: 2, cpu: 0.8, memoryMiB: 4096 },
    { name: `db-${at + 1}`, state: 'running', host, vcpus: 4, cpu: 1, memoryMiB: 8192 },
  ]);
  const fresh: Cluster = { hosts, vms, stores: [{ name: 'nas' }], durations: DURATIONS };
  const recalled = memory ? recallVms(fresh, memory) : [];
  const cluster = memory ? { ...fresh, vms: recalled.map(({ vm }) => vm) } : fresh;
  const clock = realClock(speed);
  // The simulation must not keep a controller that has stopped from exiting.
  const timers = new Set<() => void>();
  const after = (delayMs: number, callback: () => void): (() => void) => {
    const stop = clock.after(delayMs, () => {
      cancel();
      callback();
    });
    const cancel = (): void => {
      timers.delete(cancel);
      stop();
    };
    timers.add(cancel);
    return cancel;
  };
  const simulated = new SimulatedCluster(
    { cluster, physics: { actionJitter: 0.2 } },
    { nowMs: () => clock.nowMs(), after },
  );

  const save = carryOn(simulated, recalled, memory);
  const backend = simulatedBackend(simulated);
  const servers = new Set(vms.map(({ name }) => name));
  const driver: Driver = {
    async execute(operation, context) {
      const outcome = await backend.driver.execute(operation, context);
      // The controller itself stores where the jobs' VMs are.
      if ('vm' in operation && servers.has(operation.vm)) void save();
      return outcome;
    },
  };

  const random = new Random(1);
  const wander = setInterval(() => {
    for (const { name, vcpus } of vms) {
      const guest = simulated.guest(name)!;
      guest.setDemand(+Math.min(vcpus / 2, Math.max(0.2, guest.demand + 0.4 * (random.next() - 0.5))).toFixed(2));
    }
    void save();
  }, DEMAND_STEP_MS).unref();
  const close = async (): Promise<void> => {
    clearInterval(wander);
    for (const cancel of timers) cancel();
    await save();
  };
  return {
    backend: { ...backend, driver, close },
    templates: TEMPLATES,
    loop: { intervalSeconds: 2, smoothingSeconds: 10, sustainSeconds: 20, restSeconds: 60 },
  };
}
