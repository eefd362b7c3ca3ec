import { defineBuiltIn } from '../../define.ts';

/** The VMs' migrations switch over at one time: at their end or, for those that use `postCopy`, at their start. */
export const sync = defineBuiltIn({
  fields: { vms: 'vms', postCopy: 'vms?' },
  shorthand: 'vms',
  btrplace: { vms: 'vms' },
  expand({ vms, postCopy = [] }, draft, rule) {
    const members = new Set(vms);
    draft.add({ kind: 'synchronised', rule, vms, postCopy: postCopy.filter((vm) => members.has(vm)) });
  },
});
