import type { Vm } from '../../core/cluster.ts';
import { DEFAULT_DURATIONS, type DurationKind, estimateSeconds, MEGABITS_PER_GIB } from '../../core/durations.ts';
import type { Problem } from '../../core/problem.ts';
import type { Draft } from './draft.ts';
import { under } from '../input/fault.ts';

const wholeSeconds = (seconds: number): number => Math.max(1, Math.ceil(seconds));

export function secondsOf({ cluster, wanted }: Draft): Problem['seconds'] {
  const { hosts, vms } = cluster;
  const column = (kind: DurationKind, count: number, own: (index: number) => number | undefined): Int32Array => {
    const formula = cluster.durations?.[kind] ?? DEFAULT_DURATIONS[kind];
    const seconds = new Int32Array(count);
    const ofHosts = kind === 'powerOn' || kind === 'powerOff';
    for (let index = 0; index < count; index++) {
      const given = own(index);
      seconds[index] =
        given === undefined ? estimateSeconds(formula, ofHosts ? 0 : vms[index].memoryMiB) : wholeSeconds(given);
    }
    return seconds;
  };
  const ofVms = (kind: DurationKind, key: keyof NonNullable<Vm['durations']>): Int32Array =>
    column(kind, vms.length, (vm) => vms[vm].durations?.[key]);
  return {
    start: ofVms('start', 'start'),
    stop: column('stop', vms.length, (vm) => {
      const { durations } = vms[vm];
      return wanted[vm] === 'terminated' ? (durations?.kill ?? durations?.stop) : durations?.stop;
    }),
    migrate: ofVms('migrate', 'migrate'),
    suspendLocal: ofVms('suspendLocal', 'suspend'),
    suspendRemote: ofVms('suspendRemote', 'suspend'),
    resumeLocal: ofVms('resumeLocal', 'resume'),
    resumeRemote: ofVms('resumeRemote', 'resume'),
    powerOn: column('powerOn', hosts.length, (host) => hosts[host].durations?.powerOn),
    powerOff: column('powerOff', hosts.length, (host) => hosts[host].durations?.powerOff),
  };
}

export function networkOf({ cluster, names }: Draft): Problem['network'] {
  const { links = [] } = cluster;
  const linksOf = cluster.hosts.map((): number[] => []);
  links.forEach((link, index) => {
    for (const host of under(['links', index, 'hosts'], () => names.hosts.select(link.hosts)))
      linksOf[host].push(index);
  });
  const { seconds, secondsPerGiB } = cluster.durations?.migrate ?? DEFAULT_DURATIONS.migrate;
  const wholeMbps = (mbps: number): number => Math.max(1, Math.floor(mbps));
  return {
    linksOf,
    linkMbps: links.map((link) => wholeMbps(link.bandwidthMbps)),
    migrationMbps: wholeMbps(MEGABITS_PER_GIB / secondsPerGiB),
    migrationSetupSeconds: seconds,
  };
}
