import { z } from 'zod';
import type { Host, Link } from '../../core/cluster.ts';
import { Fault, shown, under, unknown } from '../../rules/input/fault.ts';
import { Directory } from '../../rules/compiler/names.ts';
import { asHosts } from '../../rules/input/validate.ts';
import { asRecord, isMapping } from '../../rules/input/values.ts';
import { asMbps, mbpsSchema, nameSchema } from '../schemas.ts';
import { anyOf, HOSTS, RATE, record } from '../shapes.ts';
import { checked } from '../validate.ts';

/** One bandwidth for all, or one for each host or label value, with an optional `default`. */
const bandwidths = checked(
  (value) => new Map(Object.entries(isMapping(value) ? asRecord(value, asMbps) : { default: asMbps(value) })),
  anyOf(RATE, record(RATE)),
);
const link = z.strictObject({ name: nameSchema, hosts: checked(asHosts, HOSTS), bandwidth: mbpsSchema });

/** Beside `links`, the key `host` gives each host a link, and any other key gives one to each value of that label. */
export const networkSchema = z.object({ links: z.array(link).optional() }).catchall(bandwidths);

export function linksOf(
  { links: listed = [], ...levels }: z.output<typeof networkSchema>,
  hosts: readonly Host[],
): Link[] {
  const directory = new Directory('host', 'hosts', hosts);
  const namesOf = (indexes: readonly number[]): string[] => indexes.map((host) => hosts[host].name);
  const linksOfLevel = (level: string, mbps: ReadonlyMap<string, number>): Link[] => {
    const groups =
      level === 'host' ? new Map(hosts.map(({ name }, host) => [name, [host]])) : directory.labels.get(level);
    if (!groups)
      throw new Fault([], unknown('key or host label', level, ['host', 'links', ...directory.labels.keys()]));
    const odd = [...mbps.keys()].find((value) => value !== 'default' && !groups.has(value));
    if (odd !== undefined) throw new Fault([odd], unknown(level, odd, ['default', ...groups.keys()]));
    return [...groups].flatMap(([value, behind]) => {
      const bandwidthMbps = mbps.get(value) ?? mbps.get('default');
      return bandwidthMbps === undefined ? [] : [{ name: `${level} ${value}`, hosts: namesOf(behind), bandwidthMbps }];
    });
  };
  return under(['network'], () => {
    const links = [
      ...Object.entries(levels).flatMap(([level, mbps]) => under([level], () => linksOfLevel(level, mbps))),
      ...listed.map(({ name, hosts: chosen, bandwidth }, at) => ({
        name,
        hosts: namesOf(under(['links', at, 'hosts'], () => directory.select(chosen))),
        bandwidthMbps: bandwidth,
      })),
    ];
    checkTree(links);
    return links;
  });
}

/** In a tree, the hosts behind a link are all behind the same larger links. */
function checkTree(links: readonly Link[]): void {
  const innermost = new Map<string, Link>();
  for (const link of links.toSorted((a, b) => b.hosts.length - a.hosts.length)) {
    const outer = [...new Set(link.hosts.map((host) => innermost.get(host)))];
    if (outer.length > 1) {
      const crossed = outer.find(
        (other) => other && new Set([...other.hosts, ...link.hosts]).size > other.hosts.length,
      )!;
      throw new Fault(
        [],
        `the network is not a tree: only some hosts of ${shown(link.name)} are behind ${shown(crossed.name)}`,
      );
    }
    for (const host of link.hosts) innermost.set(host, link);
  }
}
