import { defineBuiltIn } from '../../define.ts';
import { wholePart } from '../../compiler/resources.ts';

/** Each of the hosts, or of all hosts, offers `ratio` times its capacity, throughout. Of several, the lowest counts. */
export const overbook = defineBuiltIn({
  fields: { hosts: 'hosts?', resource: 'resource', ratio: 'ratio' },
  btrplace: { hosts: 'node', resource: 'rc', ratio: 'ratio' },
  expand({ hosts, resource, ratio }, draft) {
    const { capacity } = resource;
    const { physical, overbooked } = draft.shared(capacity, () => ({
      physical: capacity.slice(),
      overbooked: new Set<number>(),
    }));
    for (const host of hosts ?? draft.allHosts) {
      capacity[host] = Math.min(wholePart(physical[host] * ratio), overbooked.has(host) ? capacity[host] : Infinity);
      overbooked.add(host);
    }
  },
});
