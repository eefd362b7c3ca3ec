import { defineBuiltIn } from '../../define.ts';

/** The VMs change state one after another, in the order written. Migrations are free. */
export const seq = defineBuiltIn({
  fields: { vms: 'vms' },
  shorthand: 'vms',
  btrplace: { vms: 'vms' },
  expand({ vms }, draft, rule) {
    draft.add({ kind: 'order', rule, stages: vms.map((vm) => [vm]), actions: 'stateChanges' });
  },
});
