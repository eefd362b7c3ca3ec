import { z } from 'zod';
import { libvirtHostFields, libvirtSettingsSchema } from '../../drivers/libvirt/schema.ts';
import { withoutAbsent } from '../../drivers/shared/capacity.ts';
import { networkSchema } from '../formats/cluster-file/network.ts';
import { durationsSchema, hostFields, jobSchema, vmFields } from '../formats/cluster-file/schema.ts';
import { lendingSchema } from '../formats/lending.ts';
import { listOf, nameSchema, ruleSchema } from '../formats/schemas.ts';
import { NAME } from '../formats/shapes.ts';
import { lenient } from '../formats/validate.ts';
import { serviceFields } from './service.ts';
import {
  commandsSchema,
  hook,
  hookFields,
  hostPath,
  metricsSchema,
  powerSchema,
  reserveSchema,
  section,
  sshSchema,
  text,
  xenSchema,
} from './sections.ts';

const hostSchema = lenient(
  (host) => (typeof host === 'object' ? host : { name: host }),
  hostFields
    .omit({ state: true, unreachableBecause: true, powerControl: true, takenBack: true })
    .partial({ cpu: true, memory: true })
    .extend({
      uri: libvirtHostFields.uri.optional(),
      migrationAddress: libvirtHostFields.migrationAddress,
      imageDirectory: hostPath.optional(),
      destination: text.optional(),
      local: z.boolean().optional(),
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
  migratable: true,
  pinnedBy: true,
  migrationMethod: true,
  durations: true,
});

export const configSchema = z.strictObject({
  driver: z.enum(['libvirt', 'xen', 'ssh']).optional(),
  hosts: listOf(hostSchema),
  reserve: reserveSchema.optional(),
  libvirt: section(libvirtSettingsSchema),
  xen: section(xenSchema),
  commands: commandsSchema.optional(),
  ssh: section(sshSchema),
  power: section(z.strictObject(hookFields)),
  metrics: metricsSchema.optional(),
  vms: listOf(vmSettingsSchema),
  jobs: listOf(jobSchema.omit({ want: true })),
  rules: listOf(ruleSchema),
  network: networkSchema.optional(),
  durations: durationsSchema.optional(),
  ...serviceFields,
});

/** Once it has been read, `driver` is absent only where there is none. */
export type Config = z.output<typeof configSchema>;

export type VmSettings = z.output<typeof vmSettingsSchema>;
