import { defineBuiltIn } from '../../define.ts';

/** The VMs end waiting: they are stopped, and can be started again. */
export const ready = defineBuiltIn({
  fields: { vms: 'vms' },
  shorthand: 'vms',
  btrplace: { vms: 'vm' },
  expand({ vms }, draft, rule) {
    draft.want(vms, 'waiting', `${rule} asks for it`);
  },
});
