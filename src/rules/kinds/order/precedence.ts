import { defineBuiltIn } from '../../define.ts';
import { Fault, shown } from '../../input/fault.ts';

/** The migrations of `first` end before those of `second` start. Neither has to migrate. */
export const precedence = defineBuiltIn({
  fields: { first: 'vms', second: 'vms' },
  btrplace: { first: 'vm1', second: 'vm2' },
  expand({ first, second }, draft, rule) {
    const earlier = new Set(first);
    const both = second.find((vm) => earlier.has(vm));
    if (both !== undefined)
      throw new Fault(['second'], `VM ${shown(draft.cluster.vms[both].name)} cannot migrate before itself`);
    draft.add({ kind: 'order', rule, stages: [first, second], actions: 'migrations' });
  },
});
