import type { Copy } from '../hosts/host.ts';
import type { CpuSample } from '../native/read-calls.ts';

/** The kernel counts CPU time in hundredths of a second, so a shorter span says little. */
export const SHORTEST_SPAN_MS = 800;

/** Turns each VM's running total of CPU time into cores in demand, averaged over a window. */
export class DemandMeter {
  readonly #windowMs: number;
  readonly #vms = new Map<string, { run: string; samples: CpuSample[]; cores?: number }>();

  constructor(windowMs: number) {
    this.#windowMs = windowMs;
  }

  /** The last measure stands while the VM is paused or asleep, and until it is measured on a new host. */
  coresOf(uuid: string): number | undefined {
    return this.#vms.get(uuid)?.cores;
  }

  add(copy: Pick<Copy, 'paused'> & { readonly host: { readonly name: string } }, sample: CpuSample): void {
    const run = `${sample.id} ${copy.host.name}`;
    const vm = this.#vms.get(sample.uuid) ?? { run, samples: [] };
    this.#vms.set(sample.uuid, vm);
    const latest = vm.samples.at(-1);
    if (latest && sample.atMs <= latest.atMs) return;
    if (copy.paused || vm.run !== run || (latest && sample.demandNs < latest.demandNs)) vm.samples = [];
    vm.run = run;
    if (copy.paused) return;
    vm.samples.push(sample);
    while (vm.samples.length > 2 && sample.atMs - vm.samples[1].atMs >= this.#windowMs) vm.samples.shift();
    const [oldest] = vm.samples;
    const spanMs = sample.atMs - oldest.atMs;
    if (spanMs >= SHORTEST_SPAN_MS) vm.cores = (sample.demandNs - oldest.demandNs) / 1e6 / spanMs;
  }

  keepOnly(uuids: { has(uuid: string): boolean }): void {
    for (const uuid of this.#vms.keys()) if (!uuids.has(uuid)) this.#vms.delete(uuid);
  }
}
