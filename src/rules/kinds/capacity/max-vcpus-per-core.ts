import { defineBuiltIn } from '../../define.ts';
import { coresOf, wholePart } from '../../compiler/resources.ts';

/** Each of the hosts, or of all hosts, runs at most `ratio` vCPUs for each of its cores. Throughout, by default. */
export const maxVcpusPerCore = defineBuiltIn({
  fields: { hosts: 'hosts?', ratio: 'ratio', continuous: 'flag?', soft: 'softness?' },
  shorthand: 'ratio',
  expand({ hosts, ratio, continuous = true }, draft, rule) {
    const { cluster } = draft;
    const weights = draft.shared('vcpus', () => {
      const now = new Float64Array(cluster.vms.map((vm) => vm.vcpus));
      return { now, next: now };
    });
    for (const host of hosts ?? draft.allHosts) {
      if (cluster.hosts[host].state === 'unreachable') continue;
      const max = wholePart(ratio * coresOf(cluster.hosts[host]));
      draft.add({ kind: 'limit', rule, hosts: [host], weights, max, continuous });
    }
  },
});
