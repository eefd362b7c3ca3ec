import { defineRule } from '../define.ts';
import { Fault } from '../fault.ts';

/** The pairs grow with the square of this. */
const MAX_VMS = 256;

/** Soft: each pair of the VMs that ends running costs `weight` for every network link between their hosts. */
export const traffic = defineRule({
  fields: { vms: 'vms', weight: 'count' },
  expand({ vms, weight }, draft, rule) {
    if (vms.length > MAX_VMS) throw new Fault(['vms'], `it takes at most ${MAX_VMS} VMs, and has ${vms.length}`);
    const pairs = vms.flatMap((a, at) => vms.slice(at + 1).map((b) => ({ a, b, penalty: weight })));
    draft.add({ kind: 'traffic', rule, pairs });
  },
});
