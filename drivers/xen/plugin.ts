import { defineBackend, setting, z } from '../../src/plugin/backend/index.ts';

const { hostPath, milliseconds } = setting;

export default defineBackend({
  name: 'xen',
  settings: z
    .strictObject({
      configDirectory: hostPath.optional(),
      autostartDirectory: hostPath.optional(),
      imageDirectory: hostPath.optional(),
      stores: z.array(setting.imageStore).optional(),
      sharedStorage: z.array(setting.sharedPath(setting.text)).optional(),
      stopGrace: milliseconds.optional(),
      forceStop: z.boolean().optional(),
      cpuWindow: milliseconds.optional(),
      timeout: milliseconds.optional(),
    })
    .transform(({ stopGrace, cpuWindow, timeout, ...rest }) => ({
      ...rest,
      stopGraceMs: stopGrace,
      cpuWindowMs: cpuWindow,
      timeoutMs: timeout,
    })),
  hostSettings: z.strictObject({
    ...setting.shellHost,
    migrationAddress: setting.address.optional(),
    imageDirectory: hostPath.optional(),
  }),
  open: async ({ settings, hosts, ssh, migrationMethods }) =>
    (await import('./index.ts')).xenBackend({ ...settings, hosts, ssh, migrationMethods }),
});
