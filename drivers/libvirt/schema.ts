/** The libvirt parts of the configuration file, as people write them. */
import { z } from 'zod';
import { parseMbps, parseMemoryMiB, parseSeconds, type Parsed } from '../../src/core/units.ts';
import { withoutAbsent } from '../shared/capacity.ts';
import type { LibvirtSettings } from './options.ts';

function quantity(parse: (written: unknown) => Parsed): z.ZodType<number> {
  return z.transform((input, context) => {
    const parsed = parse(input);
    if ('value' in parsed) return parsed.value;
    context.issues.push({ code: 'custom', input, message: parsed.fault });
    return z.NEVER;
  });
}

const name = z.union([z.string().min(1), z.int().transform(String)]);
const path = z.string().startsWith('/', 'expected a path that begins with /');
const milliseconds = quantity(parseSeconds)
  .refine((seconds) => seconds > 0 && seconds <= 86_400, 'expected more than 0s and at most 1d')
  .transform((seconds) => Math.ceil(seconds * 1000));

/** What a libvirt host has beside its name and capacity. Spread it into a host's schema. */
export const libvirtHostFields = {
  uri: z.string().regex(/^\S+$/, 'expected a libvirt URI, such as qemu+ssh://host/system'),
  imageDirectory: path.optional(),
  migrationAddress: z
    .string()
    .regex(/^[\w.:-]+$/, 'expected a host name or an address')
    .optional(),
};

export const libvirtSettingsSchema: z.ZodType<LibvirtSettings> = z
  .strictObject({
    imageDirectory: path.optional(),
    stores: z
      .array(
        z
          .strictObject({ name, directory: path, capacity: quantity(parseMemoryMiB).optional() })
          .transform(({ capacity, ...store }) => withoutAbsent({ ...store, capacityMiB: capacity })),
      )
      .optional(),
    sharedStorage: z
      .array(
        z
          .union([path, z.strictObject({ path, hosts: z.array(name).optional() })])
          .transform((entry) => (typeof entry === 'string' ? { path: entry } : entry)),
      )
      .optional(),
    unmovable: z.enum(['leave', 'copyStorage', 'restart']).optional(),
    vms: z
      .record(
        z.string(),
        z.strictObject({
          job: name.optional(),
          labels: z.record(z.string(), name).optional(),
          resources: z.record(z.string(), z.number().min(0)).optional(),
          migrationMethod: z.enum(['live', 'copyStorage', 'restart']).optional(),
        }),
      )
      .optional(),
    bandwidth: quantity(parseMbps)
      .refine((mbps) => mbps >= 8, 'expected at least 8Mbit/s, the least that libvirt takes')
      .optional(),
    autoConverge: z.boolean().optional(),
    migrationTls: z.boolean().optional(),
    stopGrace: milliseconds.optional(),
    forceStop: z.boolean().optional(),
    cpuWindow: milliseconds.optional(),
    timeout: milliseconds.optional(),
    probeMigration: z.boolean().optional(),
  })
  .transform(({ bandwidth, stopGrace, cpuWindow, timeout, ...rest }) =>
    withoutAbsent({
      ...rest,
      bandwidthMbps: bandwidth,
      stopGraceMs: stopGrace,
      cpuWindowMs: cpuWindow,
      timeoutMs: timeout,
    }),
  );
