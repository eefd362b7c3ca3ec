/** The job file, which is also the body of a submission. */
import { z } from 'zod';
import { groupsSchema, scopeFields } from '../formats/groups.ts';
import { positiveSecondsSchema } from '../formats/loop-settings.ts';
import { jobTrafficSchema, labelsSchema, nameSchema, namesSchema, plainNameSchema } from '../formats/schemas.ts';
import { LARGEST_RESULT_BYTES } from '../controller/jobs/task-results.ts';

const MOST_USER_DATA = 16_384;
const MOST_TASKS = 10_000;

export const prioritySchema = z.number().min(-1000).max(1000);

const userData = z.string().max(MOST_USER_DATA).optional().describe("Replaces the template's cloud-init user data");
const fromTemplate = z.strictObject({ count: z.int().min(1).default(1), template: nameSchema, userData });
const existing = z.array(nameSchema).min(1).describe('Existing domains');
const size = z.int().min(0).optional();

const leafSchema = z.strictObject({
  template: nameSchema,
  count: size.describe('Default: 1'),
  min: size.describe('The fewest VMs that it can be resized to'),
  max: size.describe('The most VMs that it can be resized to'),
  userData,
});

const commonFields = {
  name: plainNameSchema,
  priority: prioritySchema.optional().describe('Higher goes first. Default: 0'),
  wallTime: positiveSecondsSchema.optional().describe('It ends once it has run for this long'),
  estimate: positiveSecondsSchema.optional().describe('How long it is expected to run. Default: its wall time'),
  after: namesSchema.optional().describe('Jobs that must run and be ready, or have ended, before it starts'),
  ...scopeFields,
  spread: z.boolean().optional().describe('No two of its VMs share a host'),
  retries: z
    .int()
    .min(0)
    .optional()
    .describe('How often it starts again after losing a VM, and a task after failing. Default: 3'),
  checkpoint: positiveSecondsSchema.optional().describe('It is checkpointed each time that it has run for this long'),
};

export const jobSpecSchema = z
  .strictObject({
    ...commonFields,
    vms: z.union([fromTemplate, existing], 'expected { count, template }, or a list of existing domains').optional(),
    groups: groupsSchema(leafSchema).optional().describe('In the place of "vms", they make it an application'),
    held: z.boolean().optional().describe('It waits until it is released'),
    traffic: jobTrafficSchema.optional().describe('How its VMs talk: a pattern, a family, or a list of either'),
  })
  .refine(({ vms, groups }) => !vms !== !groups, { path: ['vms'], message: 'give either "vms" or "groups"' });

export const arraySpecSchema = z.strictObject({
  ...commonFields,
  vms: fromTemplate,
  tasks: z
    .union([z.int().min(1).max(MOST_TASKS), z.array(labelsSchema).min(1).max(MOST_TASKS)])
    .describe('How many tasks there are, or the parameters of each'),
  atOnce: z.int().min(1).default(1000).describe('The most tasks that are queued or running at one time'),
});

export const reportSchema = z
  .strictObject({
    exitStatus: z.int().describe('0 is success. After any other, the task is tried again while it has retries'),
    result: z.string().default('').describe(`At most ${LARGEST_RESULT_BYTES} bytes`),
    encoding: z.literal('base64').optional().describe('For a result that is not text'),
  })
  .refine(({ result, encoding }) => !encoding || z.base64().safeParse(result).success, {
    path: ['result'],
    message: 'it is not base64 on one line',
  });
