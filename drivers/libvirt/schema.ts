/** The libvirt parts of the configuration file, as people write them. */
import { setting, withoutAbsent, z } from '../../src/plugin/backend/index.ts';
import type { LibvirtSettings } from './options.ts';

const { hostPath: path, milliseconds, name } = setting;

/** What a libvirt host has beside its name and capacity. Spread it into a host's schema. */
export const libvirtHostFields = {
  uri: z.string().regex(/^\S+$/, 'expected a libvirt URI, such as qemu+ssh://host/system'),
  imageDirectory: path.optional(),
  migrationAddress: setting.address.optional(),
};

export const libvirtSettingsSchema: z.ZodType<LibvirtSettings> = z
  .strictObject({
    imageDirectory: path.optional(),
    stores: z.array(setting.imageStore).optional(),
    sharedStorage: z.array(setting.sharedPath(path)).optional(),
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
    bandwidth: setting.mbps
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
