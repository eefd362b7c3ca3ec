import { defineBuiltIn } from '../../define.ts';
import { Fault } from '../../input/fault.ts';
import { pairsOf } from '../../input/flows.ts';

/** All-to-all pairs grow with the square of this. */
const MAX_ALL_TO_ALL = 256;
/** `weight` is the price, in seconds of a plan's cost, of this much traffic on one link. */
const UNIT_MBPS = 100;
/** What 100 Mbit/s takes of a gigabit link in ten minutes. */
const DEFAULT_WEIGHT = 60;

/** Soft: VMs that talk to each other are charged for every network link between their hosts. */
export const traffic = defineBuiltIn({
  fields: { vms: 'vms?', pattern: 'pattern?', columns: 'count?', rate: 'rate?', flows: 'flows?', weight: 'count?' },
  expand({ vms, pattern, columns, rate, flows, weight = DEFAULT_WEIGHT }, draft, rule) {
    if (flows && [vms, pattern, rate].some((field) => field !== undefined)) {
      throw new Fault(
        [],
        'measured flows name their own VMs and rates, so "vms", "pattern" and "rate" do not go with them',
      );
    }
    if (!flows && !vms) throw new Fault([], 'it needs "vms", "flows" or "matrix"');
    if (columns !== undefined && (pattern !== 'grid' || columns === 0)) {
      throw new Fault(['columns'], 'only a grid has columns, and it has at least one');
    }
    pattern ??= 'all-to-all';
    if (vms && pattern === 'all-to-all' && vms.length > MAX_ALL_TO_ALL) {
      throw new Fault(['vms'], `all-to-all takes at most ${MAX_ALL_TO_ALL} VMs, and this has ${vms.length}`);
    }
    if (!draft.cluster.links?.length) {
      const fault = 'traffic is weighed by the links that it crosses, and the cluster has no "network"';
      if (!draft.names.onIgnored) throw new Fault([], fault);
      return draft.names.onIgnored(`${rule}: ${fault}`);
    }
    const talks =
      flows ??
      pairsOf(pattern, vms!.length, columns).map(([a, b]) => ({ a: vms![a], b: vms![b], mbps: rate ?? UNIT_MBPS }));
    const pairs = talks
      .map(({ a, b, mbps }) => ({ a, b, penalty: Math.round((weight * mbps) / UNIT_MBPS) }))
      .filter(({ a, b, penalty }) => a !== b && penalty > 0);
    draft.add({ kind: 'traffic', rule, pairs });
  },
});
