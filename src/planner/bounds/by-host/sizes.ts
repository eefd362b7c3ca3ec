import { append, sumOf } from '../../../core/collections.ts';
import type { Problem } from '../../../core/problem.ts';
import { domainsOf } from '../../domains.ts';
import type { Dimension } from '../../loads.ts';
import type { Size } from './types.ts';

/** More tolls than this would be slow to settle, and each host would weigh too many arrivals. */
const MOST_SIZES = 16;
/** Ever coarser ratios within which amounts count as alike. */
const RATIOS = [1.05, 1.2, 1.5, 2, 4, Infinity];
/** Amounts below this share of a host's mean spare room all count as alike. */
const NEGLIGIBLE = 0.25;

export interface Traveller {
  readonly vm: number;
  readonly waitsForRoom: boolean;
  readonly isNewcomer: boolean;
}

/** Sorts the VMs that could arrive anywhere into a few sizes. `sizeOf` is -1 for the other VMs. */
export function sortBySize(
  problem: Problem,
  dimensions: readonly Dimension[],
  travellers: readonly Traveller[],
): { sizes: Size[]; sizeOf: Int32Array } {
  const hosts = [...problem.cluster.hosts.keys()].filter((host) => domainsOf(problem).mayHoldVms(host));
  const floors = dimensions.map(({ endCapacity, landing }) => {
    const spare = sumOf(hosts, (host) => endCapacity[host]) - sumOf(landing, Number);
    return Math.min(Number.MAX_VALUE, Math.max(0.5, (NEGLIGIBLE * spare) / (hosts.length || 1)));
  });
  let groups = new Map<number, Traveller[]>();
  for (const ratio of RATIOS) {
    groups = new Map();
    for (const traveller of travellers) {
      // A clash of keys only merges two sizes.
      let key = Number(traveller.waitsForRoom);
      dimensions.forEach(({ landing }, at) => {
        const steps = Math.log(landing[traveller.vm] / floors[at]) / Math.log(ratio);
        key = (key * 1021 + (steps > 0 ? 2 * Math.ceil(steps) : 0)) % 2 ** 40;
      });
      append(groups, key, traveller);
      if (groups.size > MOST_SIZES) break;
    }
    if (groups.size <= MOST_SIZES) break;
  }
  const sizeOf = new Int32Array(problem.origin.length).fill(-1);
  const sizes = Array.from(groups.values(), (members, size): Size => {
    for (const { vm } of members) sizeOf[vm] = size;
    return {
      amounts: dimensions.map(({ landing }) =>
        members.reduce((least, { vm }) => Math.min(least, landing[vm]), Infinity),
      ),
      waitsForRoom: members.every(({ waitsForRoom }) => waitsForRoom),
      count: members.length,
      newcomers: members.filter(({ isNewcomer }) => isNewcomer).length,
      seconds: sumOf(members, ({ vm }) => problem.seconds.migrate[vm]) / members.length,
    };
  });
  return { sizes, sizeOf };
}
