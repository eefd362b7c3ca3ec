import { defineBuiltIn } from '../../define.ts';

/**
 * Every action of the VMs ends within this time of the plan's start.
 * With `stayingRunning`, it binds only the VMs that run before and after the plan.
 */
export const deadline = defineBuiltIn({
  fields: { vms: 'vms', within: 'duration', stayingRunning: 'flag?' },
  btrplace: { vms: 'vm', within: 'timestamp' },
  btrplaceImplies: { stayingRunning: true },
  late: true,
  expand({ vms, within, stayingRunning = false }, draft, rule) {
    const stays = (vm: number): boolean => draft.cluster.vms[vm].state === 'running' && draft.wanted[vm] === 'running';
    draft.add({
      kind: 'timeWindow',
      rule,
      vms: stayingRunning ? vms.filter(stays) : vms,
      latestEnd: Math.floor(within),
    });
  },
});
