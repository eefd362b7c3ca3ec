import { defineBuiltIn } from '../../define.ts';

/** The VMs' next amount of a resource, higher or lower than the present one. Of several, the highest counts. */
export const preserve = defineBuiltIn({
  fields: { vms: 'vms', resource: 'resource', amount: 'amount' },
  btrplace: { vms: 'vm', resource: 'rc', amount: 'amount' },
  expand({ vms, resource, amount }, draft) {
    const { next } = resource;
    const preserved = draft.shared(next, () => new Set<number>());
    for (const vm of vms) {
      next[vm] = Math.max(Math.ceil(amount), preserved.has(vm) ? next[vm] : 0);
      preserved.add(vm);
    }
  },
});
