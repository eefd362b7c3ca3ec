import { defineRule } from '../define.ts';

/** Every action of the VMs ends within this time of the plan's start. */
export const deadline = defineRule({
  fields: { vms: 'vms', within: 'duration' },
  btrplace: { vms: 'vm', within: 'timestamp' },
  expand({ vms, within }, draft, rule) {
    draft.add({ kind: 'timeWindow', rule, vms, latestEnd: Math.floor(within) });
  },
});
