import { defineBuiltIn } from '../../define.ts';

/** The hosts end powered off, and so hold no VM and no image. */
export const offline = defineBuiltIn({
  fields: { hosts: 'hosts' },
  shorthand: 'hosts',
  btrplace: { hosts: 'node' },
  expand({ hosts }, draft, rule) {
    draft.add({ kind: 'hostPower', rule, hosts, online: false });
  },
});
