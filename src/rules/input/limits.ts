import { Fault } from './fault.ts';

/** Input past these is refused. They keep every sum exact, and every problem within a default Node heap. */
export const LIMITS = {
  hosts: 200_000,
  vms: 1_000_000,
  resources: 64,
  /** VMs and hosts chosen by all the rules together. */
  ruleMembers: 50_000_000,
  primitives: 4_000_000,
  nameLength: 256,
  cores: 100_000,
  memoryMiB: 2 ** 30,
  /** Counts, weights and amounts of named resources. */
  amount: 2 ** 31 - 1,
  ratio: 1000,
  actionSeconds: 7 * 86_400,
  secondsPerGiB: 1800,
} as const;

export function checkCount(section: 'hosts' | 'vms', items: readonly unknown[]): void {
  if (items.length > LIMITS[section]) {
    throw new Fault([section], `there are ${items.length}, and the limit is ${LIMITS[section]}`);
  }
}
