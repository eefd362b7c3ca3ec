import { getHeapStatistics } from 'node:v8';
import { InputError } from '../core/input-error.ts';
import { LIMITS } from '../rules/input/limits.ts';

const MIB = 2 ** 20;
/** The young generation counts as heap, and holds nothing for long. */
const YOUNG_BYTES = 48 * MIB;

/** Refuses a file before it is decoded or parsed, because running out of heap aborts the process. */
export function checkHeap(name: string, neededBytes: number): void {
  if (neededBytes < 4 * MIB) return;
  const { heap_size_limit: limit, used_heap_size: used } = getHeapStatistics();
  if (neededBytes <= limit - YOUNG_BYTES - used) return;
  throw new InputError(
    `${name}: it is too large to read in this process's heap of ${Math.round(limit / MIB)} MiB. If it is within the ` +
      `limits of ${LIMITS.hosts} hosts and ${LIMITS.vms} VMs, allow more with NODE_OPTIONS=--max-old-space-size=MIB`,
  );
}
