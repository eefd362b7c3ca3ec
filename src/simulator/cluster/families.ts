import type { Cluster } from '../../core/cluster.ts';
import { append } from '../../core/collections.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { compile } from '../../rules/compile.ts';
import type { Guest } from './guest.ts';

export interface Flow {
  readonly a: Guest;
  readonly b: Guest;
  readonly mbps: number;
}

/** A rule's weight is the price of 100 Mbit/s, so at this one a pair's price is its rate in kbit/s. */
const WEIGHT_OF_KBPS = 100_000;

/** Who talks to whom, however little the rules tell the planner to care. */
export function flowsOf({ hosts, links }: Cluster, guests: readonly Guest[], rules: readonly Rule[]): Flow[] {
  const vms = guests.map(({ spec: { name, job, labels, vcpus, cpu, memoryMiB } }) => {
    return { name, job, labels, vcpus, cpu, memoryMiB, state: 'waiting' as const };
  });
  const weighed = rules.flatMap((rule) =>
    'traffic' in rule ? { traffic: { ...(rule.traffic as object), weight: WEIGHT_OF_KBPS } } : [],
  );
  return compile({ hosts, links, vms }, { rules: weighed }, 'cost', { live: true }).primitives.flatMap((each) =>
    each.kind === 'traffic'
      ? each.pairs.map(({ a, b, penalty }) => ({ a: guests[a], b: guests[b], mbps: penalty / 1000 }))
      : [],
  );
}

/** The flows of each set of VMs that talk to each other, directly or not. */
export function familiesOf(flows: readonly Flow[]): Flow[][] {
  const flowsAt = new Map<Guest, Flow[]>();
  for (const flow of flows) for (const guest of [flow.a, flow.b]) append(flowsAt, guest, flow);
  const families: Flow[][] = [];
  // A Map and a Set are iterated as they change.
  for (const own of flowsAt.values()) {
    const family = new Set(own);
    for (const { a, b } of family) {
      for (const guest of [a, b]) {
        for (const flow of flowsAt.get(guest) ?? []) family.add(flow);
        flowsAt.delete(guest);
      }
    }
    families.push([...family]);
  }
  return families;
}
