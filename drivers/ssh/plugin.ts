import { defineBackend, setting, withoutAbsent, z } from '../../src/plugin/backend/index.ts';

const command = setting.command.optional();
const store = z
  .strictObject({ name: setting.name, capacity: setting.memoryMiB.optional() })
  .transform(({ name, capacity }) => withoutAbsent({ name, capacityMiB: capacity }));

export default defineBackend({
  name: 'ssh',
  settings: z
    .strictObject({
      observe: setting.command,
      start: command,
      stop: command,
      pause: command,
      unpause: command,
      migrate: command,
      copyStorage: command,
      suspend: command,
      resume: command,
      discard: command,
      stores: z.array(store).optional(),
      timeout: setting.milliseconds.optional(),
    })
    .transform(({ stores, timeout, ...commands }) => ({ commands, stores, observeTimeoutMs: timeout })),
  hostSettings: z.strictObject({ ...setting.shellHost, migrationAddress: setting.address.optional() }),
  open: async ({ settings, hosts, ssh, migrationMethods }) =>
    (await import('./index.ts')).sshBackend({ ...settings, hosts, ssh, migrationMethods }),
});
