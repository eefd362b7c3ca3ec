/** `ha` on a VM, and the `ha` section that protects VMs by their names or labels. */
import type { Vm } from '../core/cluster.ts';
import type { VmSelection } from '../rules/define.ts';
import { expected, under } from '../rules/input/fault.ts';
import { LIMITS } from '../rules/input/limits.ts';
import { Names, type OnIgnored } from '../rules/compiler/names.ts';
import { asVms } from '../rules/input/validate.ts';
import { asList, asMapping, asNumber, isList, isMapping } from '../rules/input/values.ts';
import { anyOf, FLAG, list, mapping, NOTHING, VMS } from './shapes.ts';
import { checked } from './validate.ts';

export interface ProtectedSet {
  /** Default: every VM that is in no job. */
  readonly vms?: VmSelection;
  readonly priority: number;
}

const PRIORITY = { type: 'number' } as const;
const SET = mapping({ vms: VMS, priority: PRIORITY });

const priorityIn = ({ priority = 0 }: Record<string, unknown>): number =>
  under(['priority'], () => asNumber(priority, -LIMITS.amount, LIMITS.amount));

export const haSchema = checked(
  (value): NonNullable<Vm['ha']> => {
    if (typeof value === 'boolean') return value;
    if (!isMapping(value)) throw expected('true, false or { priority: N }', value);
    return { priority: priorityIn(asMapping(value, ['priority'])) };
  },
  anyOf(FLAG, mapping({ priority: PRIORITY })),
);

function asSet(value: unknown): ProtectedSet {
  if (!isMapping(value)) throw expected('{ vms: ..., priority: N }', value);
  const { vms } = asMapping(value, ['vms', 'priority']);
  return { ...(vms !== undefined && { vms: under(['vms'], () => asVms(vms)) }), priority: priorityIn(value) };
}

export const haSectionSchema = checked(
  (value): ProtectedSet[] => {
    if (value === true) return [{ priority: 0 }];
    if (value === false || value === null) return [];
    if (!isList(value) && !isMapping(value)) throw expected('true, or a list of { vms: ..., priority: N }', value);
    return isList(value) ? asList(value, asSet) : [asSet(value)];
  },
  anyOf(FLAG, NOTHING, SET, list(SET)),
);

/**
 * A VM's own `ha` holds, and otherwise the highest priority of the sets that have it. Without `onIgnored`, a name or a
 * label that matches nothing is a Fault.
 */
export function withProtection(
  vms: readonly Vm[],
  sets: readonly ProtectedSet[] = [],
  onIgnored?: OnIgnored,
): readonly Vm[] {
  if (sets.length === 0) return vms;
  const names = new Names({ hosts: [], vms }, onIgnored);
  const priorities = new Map<number, number>();
  sets.forEach(({ vms: selection, priority }, at) => {
    const chosen = selection
      ? under(['ha', at, 'vms'], () => names.selectVms(selection))
      : [...vms.keys()].filter((vm) => vms[vm].job === undefined);
    for (const vm of chosen) priorities.set(vm, Math.max(priority, priorities.get(vm) ?? -Infinity));
  });
  return vms.map((vm, at) =>
    vm.ha === undefined && priorities.has(at) ? { ...vm, ha: { priority: priorities.get(at)! } } : vm,
  );
}
