import { z } from 'zod';
import { cpuDemand, type HostContents, splitBusy, type Vm, withoutAbsent } from '../../src/plugin/backend/index.ts';

const name = z.string().min(1);

const ObservedVm = z.strictObject({
  name,
  state: z.enum(['running', 'paused', 'sleeping', 'waiting']),
  vcpus: z.int().positive(),
  memoryMiB: z.number().positive(),
  currentMemoryMiB: z.number().positive().optional(),
  cpu: z.number().nonnegative().optional(),
  job: name.optional(),
  store: name.optional(),
  autostart: z.boolean().optional(),
  pinnedBy: name.optional(),
  frozen: name.optional(),
  storage: z.array(name).optional(),
  networks: z.array(name).optional(),
  stoppedBy: z.enum(['guest', 'operator', 'crash']).optional(),
});

const Observation = z.strictObject({
  cores: z.int().positive(),
  memoryMiB: z.number().positive(),
  vms: z
    .array(ObservedVm)
    .refine((vms) => new Set(vms.map((vm) => vm.name)).size === vms.length, 'a VM is listed twice'),
});

/** What the operator's `observe` command prints about one host, and the VMs that commands there are working on. */
export type Observation = z.infer<typeof Observation> & { readonly busy: readonly string[] };

export function parseObservation(whole: string): Observation {
  const { busy, rest: output } = splitBusy(whole);
  let data: unknown;
  try {
    data = JSON.parse(output);
  } catch {
    throw new Error(`the observe command printed no JSON, but ${JSON.stringify(output.slice(0, 80))}`);
  }
  const parsed = Observation.safeParse(data);
  if (parsed.success) return { ...parsed.data, busy };
  const [{ path, message }] = parsed.error.issues;
  throw new Error(`in what the observe command printed, at ${path.join('.') || 'the top'}: ${message}`);
}

export function vmsOf(observation: Observation, host: string): Vm[] {
  return observation.vms.map(({ state, autostart: _autostart, store, ...vm }) => {
    const inStore = state === 'sleeping' && store !== undefined;
    return withoutAbsent<Vm>({
      ...vm,
      state: state === 'paused' ? 'running' : state,
      paused: state === 'paused' || undefined,
      host: state === 'waiting' || inStore ? undefined : host,
      store: inStore ? store : undefined,
      cpu: cpuDemand(vm.cpu, vm.vcpus, state === 'paused'),
      memoryMiB: Math.ceil(vm.memoryMiB),
      migratable: vm.pinnedBy === undefined ? undefined : false,
    });
  });
}

export function contentsOf({ vms }: Observation): HostContents {
  return {
    running: vms.filter((vm) => vm.state === 'running' || vm.state === 'paused').map((vm) => vm.name),
    savedImages: vms.filter((vm) => vm.state === 'sleeping' && vm.store === undefined).map((vm) => ({ vm: vm.name })),
    shutOff: vms
      .filter((vm) => vm.state === 'waiting')
      .map((vm) => ({ vm: vm.name, autostart: vm.autostart ?? false })),
  };
}
