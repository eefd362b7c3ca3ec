/** The simulated VMs of a demo with a state folder outlive it, as real ones outlive a controller. */
import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { afterSteps } from '../../../controller/dispatch/projection.ts';
import { declared } from '../../../controller/jobs/submission.ts';
import type { Tables } from '../../../controller/state/records.ts';
import type { Cluster, Vm } from '../../../core/cluster.ts';
import type { Store } from '../../../service/store/store.ts';

const savedSchema = z.array(
  z.object({
    name: z.string(),
    state: z.enum(['waiting', 'running', 'sleeping', 'terminated']),
    host: z.string().optional(),
    store: z.string().optional(),
    workedMs: z.number(),
  }),
);

export type SavedVm = z.infer<typeof savedSchema>[number];

export interface DemoMemory {
  /** The controller's records. */
  readonly records: ReadonlyMap<string, string>;
  /** Absent beside a restored backup, or a state that an older version wrote. */
  readonly saved?: readonly SavedVm[];
  save(vms: readonly SavedVm[]): Promise<void>;
}

export async function openDemoMemory(store: Store, directory: string): Promise<DemoMemory> {
  const path = join(directory, 'demo-vms.json');
  const records = await store.read();
  const saved = await readFile(path, 'utf8')
    .then((text) => savedSchema.parse(JSON.parse(text)))
    .catch(() => undefined);
  const save = (vms: readonly SavedVm[]): Promise<void> =>
    writeFile(`${path}.new`, JSON.stringify(vms)).then(() => rename(`${path}.new`, path));
  // Whoever deletes the state wants a new demo.
  return { records, saved: records.size > 0 ? saved : undefined, save };
}

/** What cannot be read is left out. The controller reports the damage. */
function tableOf<Name extends keyof Tables>({ records }: DemoMemory, name: Name): Map<string, Tables[Name]> {
  const rows = [...records].filter(([key]) => key.startsWith(`${name}/`));
  try {
    return new Map(rows.map(([key, text]) => [key.slice(name.length + 1), JSON.parse(text) as Tables[Name]]));
  } catch {
    return new Map();
  }
}

/** With no file to go by, the servers are where the plans took them. */
function afterPlans(fresh: Cluster, memory: DemoMemory): readonly Vm[] {
  const plans = [...tableOf(memory, 'plans').values()].sort((a, b) => a.id - b.id);
  const done = plans.flatMap(({ actions }) => actions.filter(({ status }) => status === 'done'));
  const servers = new Map(fresh.vms.map((vm) => [vm.name, vm]));
  return afterSteps(fresh, done, (name) => servers.get(name)).vms;
}

export interface RecalledVm {
  readonly vm: Vm;
  /** Of a VM that the controller created. */
  readonly template?: string;
  readonly workedMs: number;
}

/** The controller's word on a job's VM comes first, since the file may be a moment behind after a kill. */
export function recallVms(fresh: Cluster, memory: DemoMemory): RecalledVm[] {
  const [records, paused] = [tableOf(memory, 'vms'), tableOf(memory, 'paused')];
  const saved = new Map(memory.saved?.map((vm) => [vm.name, vm]));
  const hosts = new Set(fresh.hosts.map(({ name }) => name));
  const servers = (memory.saved ? fresh.vms : afterPlans(fresh, memory)).map((vm) => ({ vm, template: undefined }));
  const created = [...tableOf(memory, 'jobs')].flatMap(([job, { members }]) =>
    members
      .filter(({ name }) => records.get(name)?.madeOn !== undefined)
      .map((member) => ({ vm: declared(member, job), template: member.template })),
  );
  return [...servers, ...created].map(({ vm, template }) => {
    const { name } = vm;
    const last: Partial<Vm> = records.has(name) ? (records.get(name)!.place ?? {}) : (saved.get(name) ?? vm);
    // The demo may have been given fewer hosts than before.
    const {
      state = 'waiting',
      host,
      store,
    } = last.host === undefined || hosts.has(last.host) ? last : ({} as Partial<Vm>);
    const place = { state, host, store, paused: state === 'running' && paused.has(name) };
    return { vm: { ...vm, ...place }, template, workedMs: saved.get(name)?.workedMs ?? 0 };
  });
}
