import type { Vm } from './cluster.ts';

/** The priority with which a VM is restarted, or nothing if it is not protected. Higher goes first. */
export function haPriorityOf({ ha }: Pick<Vm, 'ha'>): number | undefined {
  if (!ha) return undefined;
  return ha === true ? 0 : (ha.priority ?? 0);
}
