import type { Problem } from '../../core/problem.ts';
import type { Draft } from '../compiler/draft.ts';

/** No VM arrives or ends on a host that its owner takes back, and those that run there leave by its deadline. */
export function addTakenBack(draft: Draft): void {
  draft.cluster.hosts.forEach(({ name, takenBack }, host) => {
    if (!takenBack) return;
    const rule = `takenBack(${name})`;
    draft.add({ kind: 'allowedHosts', rule, vms: 'all', hosts: [host], exclude: true, arrivalsOnly: false });
    if (takenBack.withinSeconds === undefined) return;
    draft.add({ kind: 'timeWindow', rule, vms: draft.runningOn(host), latestEnd: Math.floor(takenBack.withinSeconds) });
  });
}

/** The jobs on such hosts, unless someone has said what state they are to be in. */
export function evictableJobs({ cluster, names, origin, askedBy }: Draft): Problem['evictable'] {
  if (!cluster.hosts.some(({ takenBack }) => takenBack)) return undefined;
  return [...names.jobs].flatMap(([name, vms]) => {
    const there = vms.find((vm) => cluster.vms[vm].state === 'running' && cluster.hosts[origin[vm]].takenBack);
    return there === undefined || vms.some((vm) => askedBy.has(vm))
      ? []
      : { name, vms, host: cluster.hosts[origin[there]].name };
  });
}
