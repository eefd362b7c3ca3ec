import { defineBackend, z } from '../../src/plugin/backend/index.ts';
import { libvirtHostFields, libvirtSettingsSchema } from './schema.ts';

export default defineBackend({
  name: 'libvirt',
  settings: libvirtSettingsSchema,
  hostSettings: z.strictObject(libvirtHostFields),
  async open({ settings, hosts, migrationMethods }) {
    const chosen = Object.entries(migrationMethods).map(
      ([name, migrationMethod]) => [name, { ...settings.vms?.[name], migrationMethod }] as const,
    );
    const vms = { ...settings.vms, ...Object.fromEntries(chosen) };
    return (await import('./index.ts')).createLibvirtBackend({ ...settings, vms, hosts });
  },
});
