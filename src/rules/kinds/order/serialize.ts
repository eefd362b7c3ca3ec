import { defineBuiltIn } from '../../define.ts';

/** The VMs migrate one at a time, in any order. */
export const serialize = defineBuiltIn({
  fields: { vms: 'vms' },
  shorthand: 'vms',
  btrplace: { vms: 'vms' },
  expand({ vms }, draft, rule) {
    draft.add({ kind: 'migrationLimit', rule, vms, per: 'cluster', max: 1 });
  },
});
