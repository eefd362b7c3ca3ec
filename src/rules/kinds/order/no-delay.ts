import { defineBuiltIn } from '../../define.ts';

/** Every action of the VMs starts at once. */
export const noDelay = defineBuiltIn({
  fields: { vms: 'vms' },
  shorthand: 'vms',
  btrplace: { vms: 'vm' },
  expand({ vms }, draft, rule) {
    draft.add({ kind: 'timeWindow', rule, vms, latestStart: 0 });
  },
});
