import { defineBuiltIn } from '../../define.ts';

/** The VMs do not migrate. They may still change state. */
export const root = defineBuiltIn({
  fields: { vms: 'vms', soft: 'softness?' },
  shorthand: 'vms',
  btrplace: { vms: 'vm' },
  expand({ vms }, draft, rule) {
    draft.add({ kind: 'pinned', rule, vms, frozen: false });
  },
});
