import { defineBuiltIn } from '../../define.ts';

/** The hosts end powered on. */
export const online = defineBuiltIn({
  fields: { hosts: 'hosts' },
  shorthand: 'hosts',
  btrplace: { hosts: 'node' },
  expand({ hosts }, draft, rule) {
    draft.add({ kind: 'hostPower', rule, hosts, online: true });
  },
});
