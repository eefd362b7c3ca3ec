import { z } from 'zod';
import type { Signal } from '../../core/signals.ts';
import { GRAPH_SHAPES } from '../../core/task-graphs.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import type { Faults, Physics, VmGroup } from '../../rules/scenario.ts';
import { isList, isMapping } from '../../rules/input/values.ts';
import { clusterFileSchema, hostFields, storeFields, vmFields } from '../cluster-file/schema.ts';
import { groupsSchema, scopeFields } from '../groups.ts';
import { jsonSchemaOf } from '../json-schema.ts';
import { lendingSchema } from '../lending.ts';
import { given, loopSchema, oneOrMore, policySchema, positiveSecondsSchema } from '../loop-settings.ts';
import {
  coresSchema,
  jobTrafficSchema,
  listOf,
  mbpsSchema,
  nameSchema,
  namesSchema,
  ruleSchema,
  secondsSchema,
} from '../schemas.ts';
import { checked, validate } from '../validate.ts';

const share = z.number().min(0).max(1);
const copies = (most: number): z.ZodOptional<z.ZodInt> => z.int().min(1).max(most).optional();

const spell = secondsSchema.refine((seconds) => seconds >= 1, 'expected at least 1s');

const hostSchema = hostFields.omit({ takenBack: true }).extend({
  count: copies(LIMITS.hosts),
  diskBandwidth: mbpsSchema.optional(),
  lend: lendingSchema.optional(),
  owner: z.strictObject({ away: spell, busy: spell }).optional(),
});

const groupSchema = vmFields
  .pick({
    vcpus: true,
    cpu: true,
    memory: true,
    resources: true,
    labels: true,
    cpuFeatures: true,
    storage: true,
    networks: true,
    migratable: true,
    durations: true,
  })
  .extend({ count: copies(LIMITS.vms) })
  .transform(({ count = 1, memory, vcpus, ...rest }): VmGroup => {
    return { ...rest, count, vcpus: vcpus ?? Math.max(1, Math.ceil(rest.cpu ?? 1)), memoryMiB: memory };
  });

const graphSchema = z.strictObject({ graph: z.enum(GRAPH_SHAPES), task: secondsSchema });
const tasksSchema = z
  .array(
    z.strictObject({
      name: nameSchema.optional(),
      vm: z.int().min(1),
      time: secondsSchema,
      cpu: coresSchema.optional(),
      after: namesSchema.optional(),
    }),
  )
  .min(1);

const jobSchema = z
  .strictObject({
    name: nameSchema,
    count: copies(LIMITS.vms),
    submit: secondsSchema.default(0),
    every: secondsSchema.default(0),
    vms: oneOrMore(groupSchema).optional(),
    groups: groupsSchema(z.strictObject({ vms: groupSchema })).optional(),
    readyAfter: secondsSchema.optional(),
    resizes: z
      .array(z.strictObject({ after: secondsSchema, group: nameSchema, count: z.int().min(1).max(10_000) }))
      .optional(),
    retries: z.int().min(0).optional(),
    checkpoint: positiveSecondsSchema.optional(),
    work: checked(
      (work) => {
        if (isList(work)) return validate(tasksSchema, work);
        return isMapping(work) ? validate(graphSchema, work) : validate(secondsSchema, work);
      },
      () => ({
        anyOf: [secondsSchema, graphSchema, tasksSchema].map((form) => ({ ...jsonSchemaOf(form), $schema: undefined })),
      }),
    ),
    idleCpu: coresSchema.optional(),
    estimate: secondsSchema.optional(),
    wallTime: positiveSecondsSchema.optional(),
    priority: z.number().optional(),
    owner: nameSchema.optional(),
    ...scopeFields,
    after: namesSchema.optional(),
    traffic: jobTrafficSchema.optional(),
    rules: z.array(ruleSchema).optional(),
  })
  .refine(({ vms, groups }) => !vms !== !groups, { path: ['vms'], message: 'give either "vms" or "groups"' });

const physicsSchema = z
  .strictObject({
    instant: z.boolean(),
    monitoringLag: secondsSchema,
    planningTime: secondsSchema,
    actionJitter: share,
    taskJitter: share,
    migrationSlowdown: share,
  })
  .partial()
  .transform(({ monitoringLag, planningTime, ...rest }): Physics =>
    given({ ...rest, monitoringLagSeconds: monitoringLag, planningSeconds: planningTime }),
  );

const outageSchema = z.strictObject({
  host: nameSchema,
  at: secondsSchema,
  for: secondsSchema,
  crash: z.boolean().optional(),
});

const faultsSchema = z
  .strictObject({
    actionFailureRate: share,
    hostUptime: spell,
    repairTime: secondsSchema,
    crashShare: share,
    until: secondsSchema,
    outages: listOf(outageSchema),
  })
  .partial()
  .transform(({ hostUptime, repairTime, until, outages, ...rest }): Faults =>
    given({
      ...rest,
      hostUptimeSeconds: hostUptime,
      repairSeconds: repairTime,
      untilSeconds: until,
      outages: outages?.map(({ host, at, crash, ...span }) => ({ host, atSeconds: at, forSeconds: span.for, crash })),
    }),
  );

const signalSchema = (least: number): z.ZodType<Signal> =>
  z
    .strictObject({ step: positiveSecondsSchema, values: z.array(z.number().min(least).max(LIMITS.amount)).min(1) })
    .transform(({ step, values }) => ({ stepSeconds: step, values }));

const effort = z.int().min(0).max(LIMITS.amount).optional();

export const scenarioSchema = clusterFileSchema.omit({ example: true, balance: true }).extend({
  hosts: z.array(hostSchema).min(1),
  stores: listOf(storeFields.extend({ diskBandwidth: mbpsSchema.optional() })),
  jobs: listOf(jobSchema),
  demand: listOf(z.strictObject({ vm: nameSchema, step: positiveSecondsSchema, cpu: z.array(coresSchema).min(1) })),
  duration: positiveSecondsSchema.optional(),
  warmUp: secondsSchema.optional(),
  // Spot prices do fall below zero.
  signals: z
    .strictObject({ price: signalSchema(-LIMITS.amount), carbon: signalSchema(0) })
    .partial()
    .optional(),
  physics: physicsSchema.optional(),
  faults: faultsSchema.optional(),
  loop: loopSchema.optional(),
  planner: z
    .strictObject({ iterations: effort, solves: effort, failsPerSolve: effort, solvedPlans: effort })
    .optional(),
  policy: policySchema.optional(),
});

export type ScenarioFile = z.output<typeof scenarioSchema>;
