import { defineBuiltIn } from '../../define.ts';

/** The VMs end sleeping: they are suspended if need be. */
export const sleeping = defineBuiltIn({
  fields: { vms: 'vms' },
  shorthand: 'vms',
  btrplace: { vms: 'vm' },
  expand({ vms }, draft, rule) {
    draft.want(vms, 'sleeping', `${rule} asks for it`);
  },
});
