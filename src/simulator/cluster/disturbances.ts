/** What happens to a simulated cluster by the clock, whatever the loop does. */
import type { Clock } from '../../controller/clock.ts';
import type { Scenario } from '../../rules/scenario.ts';
import { exponential, randomFor } from '../chance.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';

/** `onChange` is called whenever a host goes or comes back. */
export function scheduleOutages(
  cluster: SimulatedCluster,
  scenario: Scenario,
  clock: Clock,
  seed: number,
  onChange: () => void,
): void {
  const {
    outages = [],
    hostUptimeSeconds,
    repairSeconds = 600,
    crashShare = 0.5,
    untilSeconds = Infinity,
  } = scenario.faults ?? {};
  const cutOff = (host: string, forSeconds: number, crash: boolean, afterwards?: () => void): void => {
    const restore = cluster.cutOff(host, crash);
    onChange();
    clock.after(forSeconds * 1000, () => {
      restore();
      onChange();
      afterwards?.();
    });
  };
  for (const { host, atSeconds, forSeconds, crash = false } of outages) {
    clock.after(atSeconds * 1000, () => cutOff(host, forSeconds, crash));
  }
  if (hostUptimeSeconds === undefined) return;
  const endMs = clock.nowMs() + untilSeconds * 1000;
  scenario.cluster.hosts.forEach(({ name }, index) => {
    const random = randomFor(seed, 'outages', index);
    const scheduleNext = (): void => {
      const delayMs = exponential(hostUptimeSeconds, random) * 1000;
      if (clock.nowMs() + delayMs >= endMs) return;
      clock.after(delayMs, () =>
        cutOff(name, exponential(repairSeconds, random), random.next() < crashShare, scheduleNext),
      );
    };
    scheduleNext();
  });
}

export function playDemand(cluster: SimulatedCluster, { demand = [] }: Scenario, clock: Clock): void {
  for (const { vm, stepSeconds, cpu } of demand) {
    const guest = cluster.guest(vm)!;
    const play = (step: number): void => {
      guest.setDemand(cpu[step]);
      if (step + 1 < cpu.length) clock.after(stepSeconds * 1000, () => play(step + 1));
    };
    play(0);
  }
}

/** Owners come and go at random, beginning away. */
export function playOwners(cluster: SimulatedCluster, scenario: Scenario, clock: Clock, seed: number): void {
  const hardware = new Map(Object.entries(scenario.hardware ?? {}));
  scenario.cluster.hosts.forEach(({ name, cpu }, index) => {
    const owner = hardware.get(name)?.owner;
    if (!owner) return;
    const random = randomFor(seed, 'owners', index);
    const play = (isBusy: boolean): void => {
      cluster.setOwnerCpu(name, isBusy ? cpu : 0);
      clock.after(exponential(isBusy ? owner.busySeconds : owner.awaySeconds, random) * 1000, () => play(!isBusy));
    };
    play(false);
  });
}
