/** The memory that `xl list` does not show. */
import { sumOf } from '../../src/plugin/backend/index.ts';
import type { Survey } from './survey.ts';

/** What libxl sets aside beside a guest's memory: 1 MiB a vCPU and up to 8 KiB a MiB for page tables, and 2 MiB more. */
export function overheadMiB({ vcpus, memoryMiB }: { vcpus: number; memoryMiB: number }): number {
  return vcpus + Math.ceil(memoryMiB / 128) + 2;
}

/** What is neither free, nor a domain's, nor a guest's overhead. It is rounded up, so that it seldom changes. */
export function hypervisorMiB({ info, domains }: Pick<Survey, 'info' | 'domains'>): number {
  const takenMiB = sumOf(domains, ({ id, memoryMiB, config }) => memoryMiB + (id && config ? overheadMiB(config) : 0));
  return Math.max(0, Math.ceil((info.memoryMiB - info.freeMiB - takenMiB) / 16) * 16);
}
