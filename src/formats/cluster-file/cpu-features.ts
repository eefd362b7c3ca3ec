/** A hypervisor lists over a hundred CPU features for each host and VM, which would bury everything else in a file. */
import { dump } from 'js-yaml';
import type { Cluster } from '../../core/cluster.ts';
import { getOrCreate } from '../../core/collections.ts';

/** A longer list is written once, under a name. */
const LONGEST_INLINE = 4;
const WIDTH = 116;

/** Without the features that every reachable host has. They keep no VM from any host, so every plan is the same. */
export function withoutCommonFeatures(cluster: Cluster): Cluster {
  const offers = cluster.hosts.flatMap(({ state, cpuFeatures }) =>
    state === 'unreachable' ? [] : new Set(cpuFeatures),
  );
  const common = new Set([...(offers[0] ?? [])].filter((feature) => offers.every((offer) => offer.has(feature))));
  const trimmed = <T extends { readonly cpuFeatures?: readonly string[] }>(item: T): T => ({
    ...item,
    cpuFeatures: item.cpuFeatures?.filter((feature) => !common.has(feature)),
  });
  return { ...cluster, hosts: cluster.hosts.map(trimmed), vms: cluster.vms.map(trimmed) };
}

/** Gives each long list of features a YAML anchor. */
export class FeatureAnchors {
  private readonly anchors = new Map<string, string>();

  /** Nothing for a list that is short enough to stay where it is. */
  anchorOf(features: readonly string[] = []): string | undefined {
    if (features.length <= LONGEST_INLINE) return undefined;
    return getOrCreate(this.anchors, JSON.stringify(features), () => `cpu-${this.anchors.size + 1}`);
  }

  /** The section that defines them, which must come before their use. */
  get section(): string {
    const definitions = Array.from(this.anchors, ([features, anchor]) => {
      const lines = [`  - &${anchor} [`];
      for (const feature of JSON.parse(features) as string[]) {
        const word = dump([feature], { flowLevel: 0, lineWidth: -1 }).trim().slice(1, -1);
        if (lines.at(-1)!.length + word.length > WIDTH) lines.push('   ');
        lines[lines.length - 1] += ` ${word},`;
      }
      return `${lines.join('\n').slice(0, -1)} ]\n`;
    });
    return definitions.length > 0 ? `x-cpu-features:\n${definitions.join('')}` : '';
  }
}
