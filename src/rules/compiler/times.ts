import { DEFAULT_DURATIONS, type DurationKind, estimateSeconds, MEGABITS_PER_GIB } from '../../core/durations.ts';
import type { Problem } from '../../core/problem.ts';
import type { Draft } from './draft.ts';
import { under } from '../input/fault.ts';

const wholeSeconds = (seconds: number): number => Math.max(1, Math.ceil(seconds));

export function secondsOf({ cluster, wanted }: Draft): Problem['seconds'] {
  const { hosts, vms } = cluster;
  const memoryMiB = vms.map((vm) => vm.memoryMiB);
  const estimated = (kind: DurationKind, count = vms.length, growsWithMemory = true): Int32Array => {
    const formula = cluster.durations?.[kind] ?? DEFAULT_DURATIONS[kind];
    const column = new Int32Array(count).fill(estimateSeconds(formula, 0));
    if (growsWithMemory && formula.secondsPerGiB !== 0)
      for (let vm = 0; vm < count; vm++) column[vm] = estimateSeconds(formula, memoryMiB[vm]);
    return column;
  };
  const seconds = {
    start: estimated('start'),
    stop: estimated('stop'),
    migrate: estimated('migrate'),
    suspendLocal: estimated('suspendLocal'),
    suspendRemote: estimated('suspendRemote'),
    resumeLocal: estimated('resumeLocal'),
    resumeRemote: estimated('resumeRemote'),
    powerOn: estimated('powerOn', hosts.length, false),
    powerOff: estimated('powerOff', hosts.length, false),
  };
  vms.forEach(({ durations }, vm) => {
    if (!durations) return;
    const { start, migrate, suspend, resume } = durations;
    const stop = wanted[vm] === 'terminated' ? (durations.kill ?? durations.stop) : durations.stop;
    if (start !== undefined) seconds.start[vm] = wholeSeconds(start);
    if (stop !== undefined) seconds.stop[vm] = wholeSeconds(stop);
    if (migrate !== undefined) seconds.migrate[vm] = wholeSeconds(migrate);
    if (suspend !== undefined) seconds.suspendLocal[vm] = seconds.suspendRemote[vm] = wholeSeconds(suspend);
    if (resume !== undefined) seconds.resumeLocal[vm] = seconds.resumeRemote[vm] = wholeSeconds(resume);
  });
  hosts.forEach(({ durations }, host) => {
    if (durations?.powerOn !== undefined) seconds.powerOn[host] = wholeSeconds(durations.powerOn);
    if (durations?.powerOff !== undefined) seconds.powerOff[host] = wholeSeconds(durations.powerOff);
  });
  return seconds;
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
