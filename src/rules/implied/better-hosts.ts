import type { Host } from '../../core/cluster.ts';
import { range } from '../../core/collections.ts';
import { wattsPerWork } from '../../core/power.ts';
import type { Draft } from '../compiler/draft.ts';

/** A VM pays a second for each grade, which in all is less than making way by a migration would cost. */
const MOST_GRADES = 5;

/** Where the actions cost about the same, VMs start on faster hosts, and the more efficient hosts are powered on. */
export function addBetterHosts(draft: Draft): void {
  const { hosts, vms } = draft.cluster;
  const usable = (host: Host): boolean =>
    host.state === 'online' || (host.state === 'offline' && host.powerControl !== false);
  const toRun = (): number[] => range(vms.length).filter((vm) => draft.wanted[vm] === 'running');
  if (hosts.some(({ speed }) => speed !== undefined)) {
    const arriving = toRun().filter((vm) => vms[vm].state !== 'running');
    avoidWorse(draft, 'faster hosts', arriving, (host) => (usable(host) ? -(host.speed ?? 1) : undefined));
  }
  if (hosts.some(({ watts, state }) => watts && state === 'offline')) {
    const waste = (host: Host): number | undefined =>
      usable(host) && host.state === 'offline' ? wattsPerWork(host) : undefined;
    avoidWorse(draft, 'efficient hosts', toRun(), waste);
  }
}

function avoidWorse(draft: Draft, rule: string, vms: number[], badnessOf: (host: Host) => number | undefined): void {
  if (vms.length === 0) return;
  const badness = draft.cluster.hosts.map(badnessOf);
  const levels = [...new Set(badness.filter((each) => each !== undefined))].sort((a, b) => a - b);
  const grades = Math.min(MOST_GRADES, levels.length - 1);
  for (let grade = 1; grade <= grades; grade++) {
    const least = levels[Math.round((grade * (levels.length - 1)) / grades)];
    const hosts = range(badness.length).filter((host) => (badness[host] ?? -Infinity) >= least);
    draft.add({ kind: 'preference', rule, vms, hosts, exclude: true, penalty: 1 });
  }
}
