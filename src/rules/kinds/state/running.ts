import { defineBuiltIn } from '../../define.ts';

/** The VMs end running: they are started or resumed if need be. */
export const running = defineBuiltIn({
  fields: { vms: 'vms' },
  shorthand: 'vms',
  btrplace: { vms: 'vm' },
  expand({ vms }, draft, rule) {
    draft.want(vms, 'running', `${rule} asks for it`);
  },
});
