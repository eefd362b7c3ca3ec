/** Readers of what `xl` prints. Each throws on text that it does not understand. */
import { z } from 'zod';

export interface XenInfo {
  readonly cores: number;
  readonly memoryMiB: number;
  readonly freeMiB: number;
  readonly version: string;
  /** The processor's feature words, in hexadecimal and joined by colons. */
  readonly features: string;
}

export function parseInfo(text: string): XenInfo {
  const field = (name: string): string => new RegExp(`^${name} *: (.*)$`, 'm').exec(text)?.[1].trim() ?? '';
  const [cores, memoryMiB, freeMiB] = ['nr_cpus', 'total_memory', 'free_memory'].map((name) => parseInt(field(name)));
  if (!(cores > 0 && memoryMiB > 0 && freeMiB >= 0))
    throw new Error('`xl info` gave no nr_cpus, total_memory or free_memory');
  return { cores, memoryMiB, freeMiB, version: field('xen_version'), features: field('hw_caps') };
}

export interface Domain {
  readonly name: string;
  readonly id: number;
  readonly memoryMiB: number;
  readonly vcpus: number;
  readonly paused: boolean;
  /** It has shut down, crashed or is dying, and still holds its memory. */
  readonly halted: boolean;
  readonly cpuSeconds: number;
}

const ROW = /^(.+?) +(\d+) +(\d+) +(\d+) +([a-zA-Z-]{6}) +(\d+\.\d)(?: +[\da-f-]{36}.*)?$/;

export function parseList(text: string): Domain[] {
  const [heading, ...rows] = text.split('\n').filter((line) => line.trim() !== '');
  if (!/^Name\s+ID\s+Mem/.test(heading ?? '')) throw new Error('`xl list` printed no table');
  const domains = rows.map((row): Domain => {
    const [, name, id, memory, vcpus, state, seconds] = ROW.exec(row.trimEnd()) ?? [];
    if (name === undefined) throw new Error(`\`xl list\` printed ${JSON.stringify(row.slice(0, 100))}`);
    const [paused, halted] = [state.includes('p'), /[scdS]/.test(state)];
    return {
      name,
      id: Number(id),
      memoryMiB: Number(memory),
      vcpus: Number(vcpus),
      paused,
      halted,
      cpuSeconds: Number(seconds),
    };
  });
  if (!domains.some(({ id }) => id === 0)) throw new Error('`xl list` does not list dom0');
  return domains;
}

export interface DomainConfig {
  readonly name: string;
  readonly vcpus: number;
  readonly memoryMiB: number;
  readonly disks: readonly { readonly path: string; readonly writable: boolean }[];
  /** Files of dom0 that a boot reads. */
  readonly bootFiles: readonly string[];
  readonly bridges: readonly string[];
  readonly hasFixedMac: boolean;
  readonly pinnedBy?: string;
}

const devices = z.array(z.unknown()).default([]);

const Config = z
  .object({
    c_info: z.object({ name: z.string(), driver_domain: z.string().optional() }),
    b_info: z.object({
      max_vcpus: z.number().optional(),
      max_memkb: z.number(),
      kernel: z.string().optional(),
      ramdisk: z.string().optional(),
      bootloader: z.string().optional(),
      disable_migrate: z.string().optional(),
    }),
    disks: z.array(z.object({ pdev_path: z.string().optional(), readwrite: z.number().optional() })).default([]),
    nics: z.array(z.object({ bridge: z.string().optional(), mac: z.string().optional() })).default([]),
    pcidevs: devices,
    usbdevs: devices,
    dtdevs: devices,
    p9s: devices,
  })
  .transform(({ c_info: identity, b_info: build, disks, nics, ...other }): DomainConfig => {
    const pins = {
      'a passthrough device': other.pcidevs.length + other.usbdevs.length + other.dtdevs.length > 0,
      'a folder of its host': other.p9s.length > 0,
      'being a driver domain': identity.driver_domain === 'True',
      nomigrate: build.disable_migrate === 'True',
    };
    return {
      name: identity.name,
      vcpus: build.max_vcpus || 1,
      memoryMiB: Math.ceil(build.max_memkb / 1024),
      disks: disks.flatMap(({ pdev_path: path, readwrite }) => (path ? [{ path, writable: readwrite === 1 }] : [])),
      bootFiles: build.bootloader ? [] : [build.kernel, build.ramdisk].filter((path) => path !== undefined),
      bridges: [...new Set(nics.flatMap(({ bridge }) => bridge ?? []))],
      hasFixedMac: nics.some(({ mac }) => mac !== undefined),
      pinnedBy: Object.entries(pins).find(([, holds]) => holds)?.[0],
    };
  });

function parseJson<T>(command: string, text: string, schema: z.ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    throw new Error(`\`${command}\` printed something other than the JSON of Xen 4.5 and later`);
  }
}

/** From `xl create --dryrun`. */
export function parseConfig(text: string): DomainConfig {
  return parseJson('xl create -n', text, Config);
}

/** By domain id. A domain whose configuration cannot be read is left out. */
export function parseLongList(text: string): Map<number, DomainConfig> {
  const entries = parseJson('xl list -l', text, z.array(z.object({ domid: z.number(), config: z.unknown() })));
  return new Map(
    entries.flatMap(({ domid, config }) => {
      const { data } = Config.safeParse(config);
      return data ? [[domid, data] as const] : [];
    }),
  );
}
