/** PlanetLab CPU traces, on the cluster of Beloglazov and Buyya (Concurrency and Computation, 2012). */
import { readdir, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { parseTar } from 'nanotar';
import type { Host, Vm } from '../../core/cluster.ts';
import { range, sumOf } from '../../core/collections.ts';
import { InputError } from '../../core/input-error.ts';
import { shown } from '../../rules/input/fault.ts';
import type { Scenario } from '../../rules/scenario.ts';
import { readBytes, readSource, type Source } from '../source.ts';

const STEP_SECONDS = 300;
/** The faster host's core counts as one. */
const CORE_MIPS = 2660;
const HOST_MIB = 4096;

/** HP ProLiant ML110 G4 and G5, with two cores each. */
const HOST_TYPES = [
  { model: 'G4', mips: 1860, watts: [86, 89.4, 92.6, 96, 99.5, 102, 106, 108, 112, 114, 117] },
  { model: 'G5', mips: 2660, watts: [93.7, 97, 101, 105, 110, 116, 121, 125, 129, 133, 135] },
];
const VM_TYPES = [
  { mips: 2500, memoryMiB: 870 },
  { mips: 2000, memoryMiB: 1740 },
  { mips: 1000, memoryMiB: 1740 },
  { mips: 500, memoryMiB: 613 },
];

export interface PlanetLabOptions {
  /** Default: 800. */
  readonly hosts?: number;
  /** Its cluster and settings are used in place of the published hosts. */
  readonly on?: Scenario;
}

/**
 * Reads one day: a folder, or a tar archive of one, with a file for each VM and a CPU percentage on each line.
 * The VMs start packed by first fit on their full size, and the published hosts that this leaves empty start powered off.
 */
export async function readPlanetLab(path: string, options: PlanetLabOptions = {}): Promise<Scenario> {
  const traces = (await sourcesIn(path)).sort((a, b) => (a.name < b.name ? -1 : 1));
  if (traces.length === 0) throw new InputError(`${path}: it holds no trace`);
  const on = options.on ?? { cluster: { hosts: range(options.hosts ?? 800).map(publishedHost), vms: [] } };
  const { hosts, vms: standing } = on.cluster;
  const slots = hosts
    .filter(({ state }) => state === 'online')
    .map(({ name, cpu, memoryMiB }) => {
      const here = standing.filter(({ host, state }) => host === name && state === 'running');
      const freeMips = Math.round(CORE_MIPS * (cpu - sumOf(here, (vm) => vm.cpu)));
      return { name, freeMips, freeMiB: memoryMiB - sumOf(here, (vm) => vm.memoryMiB) };
    });
  const names = new Set<string>();
  const placed = traces.map((trace, index) => {
    const name = basename(trace.name);
    if (names.has(name)) throw new InputError(`${path}: it holds two traces named ${shown(name)}; give one day`);
    if (standing.some((vm) => vm.name === name))
      throw new InputError(`${path}: its trace ${shown(name)} has the name of one of the scenario's VMs`);
    names.add(name);
    const { mips, memoryMiB } = VM_TYPES[Math.floor((index * VM_TYPES.length) / traces.length)];
    const slot = slots.find(({ freeMips, freeMiB }) => freeMips >= mips && freeMiB >= memoryMiB);
    if (!slot) throw new InputError(`${path}: its ${traces.length} VMs do not fit on ${slots.length} hosts`);
    slot.freeMips -= mips;
    slot.freeMiB -= memoryMiB;
    const cpu = percentagesIn(trace).map((percent) => Math.round((10 * percent * mips) / CORE_MIPS) / 1000);
    const vm: Vm = { name, state: 'running', host: slot.name, vcpus: 1, cpu: cpu[0], memoryMiB };
    return { vm, demand: { vm: name, stepSeconds: STEP_SECONDS, cpu } };
  });
  const used = new Set(placed.map(({ vm }) => vm.host));
  return {
    ...on,
    cluster: {
      ...on.cluster,
      hosts: hosts.map((host) => (options.on || used.has(host.name) ? host : { ...host, state: 'offline' })),
      vms: [...standing, ...placed.map(({ vm }) => vm)],
    },
    demand: [...(on.demand ?? []), ...placed.map(({ demand }) => demand)],
    // Each sample is already a mean over five minutes.
    loop: { intervalSeconds: STEP_SECONDS, smoothingSeconds: 0, sustainSeconds: 0, ...on.loop },
  };
}

function publishedHost(index: number): Host {
  const { model, mips, watts } = HOST_TYPES[index % HOST_TYPES.length];
  const cpu = Math.round((2000 * mips) / CORE_MIPS) / 1000;
  return { name: `n${index + 1}`, state: 'online', cpu, cores: 2, memoryMiB: HOST_MIB, labels: { model }, watts };
}

async function sourcesIn(path: string): Promise<Source[]> {
  // Archivers and file managers leave hidden files of their own.
  const isTrace = (name: string): boolean => !basename(name).startsWith('.');
  if ((await stat(path).catch(() => undefined))?.isDirectory()) {
    const sources: Source[] = [];
    for (const name of (await readdir(path)).filter(isTrace)) sources.push(await readSource(join(path, name)));
    return sources;
  }
  const { name, bytes } = await readBytes(path);
  if (bytes.toString('latin1', 257, 262) !== 'ustar')
    throw new InputError(`${name}: expected a folder or a tar archive`);
  try {
    return parseTar(new Uint8Array(bytes))
      .filter((entry) => entry.type === 'file' && isTrace(entry.name))
      .map((entry) => ({ name: `${name}/${entry.name}`, text: entry.text }));
  } catch {
    throw new InputError(`${name}: the archive is truncated or damaged`);
  }
}

function percentagesIn({ name, text }: Source): number[] {
  return text
    .trimEnd()
    .split(/\r\n?|\n/)
    .map((line, index) => {
      if (/^\s*\d+(?:\.\d+)?\s*$/.test(line) && Number(line) <= 100) return Number(line);
      throw new InputError(`${name}:${index + 1}: expected a percentage from 0 to 100, found ${shown(line)}`);
    });
}
