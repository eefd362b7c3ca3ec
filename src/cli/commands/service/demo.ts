import { realClock } from '../../../controller/clock.ts';
import type { Cluster, Host, Vm } from '../../../core/cluster.ts';
import { range } from '../../../core/collections.ts';
import type { DurationModel } from '../../../core/durations.ts';
import { Random } from '../../../core/random.ts';
import type { Setup, VmTemplate } from '../../../controller/context.ts';
import { simulatedBackend } from '../../../simulator/cluster/backend.ts';
import { SimulatedCluster } from '../../../simulator/cluster/simulated-cluster.ts';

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

/** Hosts with two servers each, whose load wanders. The simulated cluster runs `speed` times faster than real time. */
export function demoCluster(hostCount: number, speed: number): Pick<Setup, 'backend' | 'templates' | 'loop'> {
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
  const cluster: Cluster = { hosts, vms, stores: [{ name: 'nas' }], durations: DURATIONS };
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

  const random = new Random(1);
  const wander = setInterval(() => {
    for (const { name, vcpus } of vms) {
      const guest = simulated.guest(name)!;
      guest.setDemand(+Math.min(vcpus / 2, Math.max(0.2, guest.demand + 0.4 * (random.next() - 0.5))).toFixed(2));
    }
  }, DEMAND_STEP_MS).unref();
  const close = async (): Promise<void> => {
    clearInterval(wander);
    for (const cancel of timers) cancel();
  };
  return {
    backend: { ...simulatedBackend(simulated), close },
    templates: TEMPLATES,
    loop: { intervalSeconds: 2, smoothingSeconds: 10, sustainSeconds: 20, restSeconds: 60 },
  };
}
