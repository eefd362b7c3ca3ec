/** How much memory a running VM counts for. */
import { z } from 'zod';
import type { Vm } from '../core/cluster.ts';
import { TEXT } from '../formats/shapes.ts';
import { checked } from '../formats/validate.ts';
import { expected } from '../rules/input/fault.ts';

const DEFAULT_MARGIN = 0.25;

const marginSchema = checked((value) => {
  const percent = typeof value === 'string' ? /^(\d{1,3}(?:\.\d+)?)\s*%$/.exec(value.trim())?.[1] : undefined;
  if (percent === undefined) throw expected('a percentage, such as 25%', value);
  return Number(percent) / 100;
}, TEXT);

export const memorySchema = z
  .strictObject({ count: z.enum(['maximum', 'current']).default('maximum'), margin: marginSchema.optional() })
  .refine(({ count, margin }) => count === 'current' || margin === undefined, '"margin" goes with "count: current"');

/** A VM that is not running counts for its maximum, which it may take as it boots. */
export function withMemoryCounted(vms: readonly Vm[], counting?: z.output<typeof memorySchema>): readonly Vm[] {
  if (counting?.count !== 'current') return vms;
  const { margin = DEFAULT_MARGIN } = counting;
  return vms.map((vm) => {
    if (vm.state !== 'running' || vm.currentMemoryMiB === undefined) return vm;
    return {
      ...vm,
      bootMemoryMiB: vm.memoryMiB,
      memoryMiB: Math.min(vm.memoryMiB, Math.ceil(vm.currentMemoryMiB + vm.currentMemoryMiB * margin)),
    };
  });
}
