import { z } from 'zod';
import { backends } from '../../drivers/index.ts';
import { withoutAbsent } from '../plugin/backend/capacity.ts';
import { networkSchema } from '../formats/cluster-file/network.ts';
import { durationsSchema, hostFields, jobSchema, vmFields } from '../formats/cluster-file/schema.ts';
import { customRulesSchema } from '../formats/custom-rules.ts';
import { lendingSchema } from '../formats/lending.ts';
import { haSectionSchema } from '../formats/protection.ts';
import { listOf, nameSchema, ruleSchema } from '../formats/schemas.ts';
import { NAME } from '../formats/shapes.ts';
import { lenient } from '../formats/validate.ts';
import { text } from '../plugin/backend/setting.ts';
import { memorySchema } from './memory.ts';
import { serviceFields } from './service.ts';
import { hook, hookFields, metricsSchema, powerSchema, reserveSchema, section, sshSchema } from './sections.ts';

const { libvirt, ssh, xen } = backends;

/** A plug-in's own keys, which its schema checks once it is loaded. */
const pluginSettings = section(z.record(z.string(), z.unknown()));

const hostSchema = lenient(
  (host) => (typeof host === 'object' ? host : { name: host }),
  hostFields
    .omit({ state: true, unreachableBecause: true, powerControl: true, takenBack: true })
    .partial({ cpu: true, memory: true })
    .extend({
      ...libvirt.hostSettings.partial().shape,
      ...xen.hostSettings.shape,
      ...ssh.hostSettings.shape,
      settings: pluginSettings,
      reserve: reserveSchema.optional(),
      metricsName: nameSchema.optional(),
      power: powerSchema.optional(),
      lend: lendingSchema.optional(),
      ownerCpu: hook,
    })
    .refine(
      ({ lend, ownerCpu }) => !lend?.belowCpu === !ownerCpu,
      '"lend.belowCpu" and the "ownerCpu" hook go together',
    )
    .transform(({ memory, imageCapacity, ownerCpu, ...rest }) =>
      withoutAbsent({ ...rest, memoryMiB: memory, imageCapacityMiB: imageCapacity, ownerCpuHook: ownerCpu }),
    ),
  () => NAME,
);

/** What the operator knows about a VM and its hypervisor does not. */
const vmSettingsSchema = vmFields.pick({
  name: true,
  job: true,
  labels: true,
  resources: true,
  ha: true,
  migratable: true,
  pinnedBy: true,
  migrationMethod: true,
  needsApproval: true,
  durations: true,
});

export const configSchema = z.strictObject({
  driver: text.meta({ examples: ['libvirt', 'xen', 'ssh', './my-backend.ts'] }).optional(),
  hosts: listOf(hostSchema),
  reserve: reserveSchema.optional(),
  memory: section(memorySchema),
  libvirt: section(libvirt.settings),
  xen: section(xen.settings),
  commands: ssh.settings.optional(),
  settings: pluginSettings,
  ssh: section(sshSchema),
  power: section(z.strictObject(hookFields)),
  metrics: metricsSchema.optional(),
  vms: listOf(vmSettingsSchema),
  jobs: listOf(jobSchema.omit({ want: true })),
  customRules: customRulesSchema,
  ha: haSectionSchema.optional(),
  rules: listOf(ruleSchema),
  network: networkSchema.optional(),
  durations: durationsSchema.optional(),
  ...serviceFields,
});

/** Once it has been read, `driver` is absent only where there is none. `directory` is the file's own. */
export type Config = z.output<typeof configSchema> & { readonly directory: string };

export type VmSettings = z.output<typeof vmSettingsSchema>;
