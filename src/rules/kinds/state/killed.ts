import { defineBuiltIn } from '../../define.ts';

/** The VMs end terminated. */
export const killed = defineBuiltIn({
  fields: { vms: 'vms' },
  shorthand: 'vms',
  btrplace: { vms: 'vm' },
  expand({ vms }, draft, rule) {
    draft.want(vms, 'terminated', `${rule} asks for it`);
  },
});
