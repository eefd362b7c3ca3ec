import { z } from 'zod';
import type { Host, SharedStore, Vm, VmState } from '../../core/cluster.ts';
import { DEFAULT_DURATIONS, type DurationFormula, type DurationKind } from '../../core/durations.ts';
import { under } from '../../rules/input/fault.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import { validatePreference, VM_STATES } from '../../rules/input/validate.ts';
import { asMapping, asName, asRecord, isMapping } from '../../rules/input/values.ts';
import { validateBalance } from '../../rules/input/balance.ts';
import {
  asSeconds,
  coresSchema,
  jobTrafficSchema,
  labelsSchema,
  listOf,
  memoryMiBSchema,
  nameSchema,
  namesSchema,
  resourcesSchema,
  ruleSchema,
} from '../schemas.ts';
import { customRulesSchema } from '../custom-rules.ts';
import { groupsSchema, scopeFields } from '../groups.ts';
import { haSchema, haSectionSchema } from '../protection.ts';
import { AMOUNT, anyOf, BALANCE, DURATION, FLAG, mapping, NAME, NAMES, record } from '../shapes.ts';
import { checked } from '../validate.ts';
import { networkSchema } from './network.ts';

const actionSeconds = checked((value) => asSeconds(value, LIMITS.actionSeconds), DURATION).optional();
const coreCount = z.int().min(1).max(LIMITS.cores).optional();
const reason = z.string().min(1).optional();

/** What a host offers and a VM needs. */
const commonFields = {
  name: nameSchema,
  memory: memoryMiBSchema,
  resources: resourcesSchema.optional(),
  labels: labelsSchema.optional(),
  cpuFeatures: namesSchema.optional(),
  storage: namesSchema.optional(),
  networks: namesSchema.optional(),
};

/** A host as it is written. Extend it, then pass the result through `toHost`. */
export const hostFields = z.strictObject({
  ...commonFields,
  state: z.enum(['online', 'offline', 'unreachable']).default('online'),
  unreachableBecause: reason,
  cpu: coresSchema,
  cores: z.int().min(0).max(LIMITS.cores).optional(),
  imageCapacity: memoryMiBSchema.optional(),
  powerControl: z.boolean().optional(),
  speed: z.number().min(0.001).max(1000).optional(),
  watts: z.array(z.number().min(0).max(LIMITS.amount)).min(2).optional(),
  takenBack: z.strictObject({ within: actionSeconds }).optional(),
  durations: z.strictObject({ powerOn: actionSeconds, powerOff: actionSeconds }).optional(),
});

export function toHost({ memory, imageCapacity, takenBack, ...rest }: z.output<typeof hostFields>): Host {
  return {
    ...rest,
    memoryMiB: memory,
    ...(imageCapacity !== undefined && { imageCapacityMiB: imageCapacity }),
    ...(takenBack && { takenBack: { withinSeconds: takenBack.within } }),
  };
}

/** A VM as it is written. */
export const vmFields = z.strictObject({
  ...commonFields,
  job: nameSchema.optional(),
  state: z.enum(VM_STATES).optional(),
  want: z.enum(VM_STATES).optional(),
  host: nameSchema.optional(),
  store: nameSchema.optional(),
  vcpus: coreCount,
  cpu: coresSchema.optional(),
  ha: haSchema.optional(),
  migratable: z.boolean().optional(),
  pinnedBy: reason,
  migrationMethod: z.enum(['live', 'copyStorage', 'restart']).optional(),
  needsApproval: z.boolean().optional(),
  frozen: reason,
  migratingTo: nameSchema.optional(),
  paused: z.boolean().optional(),
  stoppedBy: z.enum(['guest', 'operator', 'crash']).optional(),
  autostart: z.enum(['on', 'takenOver']).optional(),
  restartBlockedBy: reason,
  durations: z
    .strictObject({
      start: actionSeconds,
      stop: actionSeconds,
      kill: actionSeconds,
      migrate: actionSeconds,
      suspend: actionSeconds,
      resume: actionSeconds,
    })
    .optional(),
});

type WrittenVm = z.output<typeof vmFields>;

export function impliedState({ host, store }: Pick<Vm, 'host' | 'store'>): VmState {
  if (store !== undefined) return 'sleeping';
  return host === undefined ? 'waiting' : 'running';
}

function contradictionIn(vm: WrittenVm, state: VmState): [key: keyof WrittenVm, cause: string] | undefined {
  if (vm.vcpus === undefined && vm.cpu === undefined) return ['vcpus', 'it is missing'];
  if (vm.store !== undefined && (vm.host !== undefined || state !== 'sleeping')) {
    return ['store', 'only a sleeping VM has a store, and then it has no host'];
  }
  if (vm.host !== undefined && state !== 'running' && state !== 'sleeping') {
    return ['host', `a ${state} VM has no host; to choose where it may start, use a fence rule`];
  }
  if (vm.migratingTo !== undefined && (state !== 'running' || vm.migratingTo === vm.host)) {
    return ['migratingTo', 'only a running VM migrates, and to another host'];
  }
  if (vm.want !== undefined && vm.job !== undefined) return ['want', `the VM is in a job; set "want" on the job`];
  if (vm.pinnedBy !== undefined && vm.migratable !== false) return ['pinnedBy', 'it goes with "migratable: false"'];
  return undefined;
}

export const hostSchema = hostFields.transform(toHost);

export const vmSchema = vmFields.transform((written, context): { vm: Vm; want?: VmState } => {
  const { memory, want, ...rest } = written;
  const state = written.state ?? impliedState(written);
  const fault = contradictionIn(written, state);
  if (fault) context.issues.push({ code: 'custom', input: written, path: [fault[0]], message: fault[1] });
  const vcpus = written.vcpus ?? Math.max(1, Math.ceil(written.cpu ?? 1));
  return { vm: Object.assign(rest, { state, vcpus, cpu: written.cpu ?? vcpus, memoryMiB: memory }), want };
});

export const jobSchema = z.strictObject({
  name: nameSchema,
  want: z.enum(VM_STATES).optional(),
  ...scopeFields,
  groups: groupsSchema(z.strictObject({ vms: namesSchema })).optional(),
  after: namesSchema.optional(),
  traffic: jobTrafficSchema.optional(),
});

export const storeFields = z.strictObject({ name: nameSchema, capacity: memoryMiBSchema.optional() });

export function toStore({ name, capacity }: z.output<typeof storeFields>): SharedStore {
  return { name, ...(capacity !== undefined && { capacityMiB: capacity }) };
}

export const storeSchema = storeFields.transform(toStore);

const formulaSchema = checked(
  (value): DurationFormula => {
    if (!isMapping(value)) return { seconds: asSeconds(value, LIMITS.actionSeconds), secondsPerGiB: 0 };
    const { base = 0, perGiB = 0 } = asMapping(value, ['base', 'perGiB']);
    return {
      seconds: under(['base'], () => asSeconds(base, LIMITS.actionSeconds)),
      secondsPerGiB: under(['perGiB'], () => asSeconds(perGiB, LIMITS.secondsPerGiB)),
    };
  },
  anyOf(DURATION, mapping({ base: DURATION, perGiB: DURATION })),
).optional();

export const durationsSchema = z.strictObject(
  Object.fromEntries(Object.keys(DEFAULT_DURATIONS).map((kind) => [kind, formulaSchema])) as Record<
    DurationKind,
    typeof formulaSchema
  >,
);

/** The whole file. Other files that hold a cluster extend it, and pass the result to `clusterOf` and `goalOf`. */
export const clusterFileSchema = z.strictObject({
  hosts: z.array(hostSchema),
  vms: listOf(vmSchema),
  jobs: listOf(jobSchema),
  stores: listOf(storeSchema),
  network: networkSchema.optional(),
  durations: durationsSchema.optional(),
  customRules: customRulesSchema,
  ha: haSectionSchema.optional(),
  rules: listOf(ruleSchema),
  preferences: listOf(
    checked(
      validatePreference,
      mapping({ vms: NAMES, hosts: NAMES, avoid: FLAG, weight: AMOUNT }, 'vms', 'hosts', 'weight'),
    ),
  ),
  balance: checked(validateBalance, BALANCE).optional(),
  example: checked((value) => asRecord(value, asName), record(NAME)).optional(),
});

export type ClusterFile = z.output<typeof clusterFileSchema>;
