/** The job file, which is also the body of a submission. */
import { z } from 'zod';
import { positiveSecondsSchema } from '../formats/loop-settings.ts';
import { jobTrafficSchema, labelsSchema, nameSchema, namesSchema } from '../formats/schemas.ts';

const MOST_USER_DATA = 16_384;

/** It becomes a part of VMs' names and of a URL's path. */
export const plainNameSchema = nameSchema
  .refine((name) => name.length <= 200, 'this name has at most 200 characters')
  .refine(
    (name) => !/[/\p{Cs}]|^[-.]/u.test(name),
    'expected a name that holds no "/", and begins with neither "-" nor "."',
  )
  .meta({ type: 'string' });

const names = namesSchema.meta({ type: 'array', items: { type: 'string' } });
const duration = positiveSecondsSchema.meta({ type: 'string', examples: ['90s', '2h'] });

export const prioritySchema = z.number().min(-1000).max(1000);

const fromTemplate = z.strictObject({
  count: z.int().min(1).default(1),
  template: nameSchema.meta({ type: 'string' }),
  userData: z.string().max(MOST_USER_DATA).optional().describe("Replaces the template's cloud-init user data"),
});

const existing = z
  .array(nameSchema.meta({ type: 'string' }))
  .min(1)
  .describe('Existing domains');

export const jobSpecSchema = z.strictObject({
  name: plainNameSchema,
  vms: z.union([fromTemplate, existing], 'expected { count, template }, or a list of existing domains'),
  priority: prioritySchema.optional().describe('Higher goes first. Default: 0'),
  wallTime: duration.optional().describe('It ends once it has run for this long'),
  estimate: duration.optional().describe('How long it is expected to run. Default: its wall time'),
  held: z.boolean().optional().describe('It waits until it is released'),
  after: names.optional().describe('Jobs that must run, or have ended, before it starts'),
  within: nameSchema.meta({ type: 'string' }).optional().describe('A label: its hosts share one value of it'),
  spread: z.boolean().optional().describe('No two of its VMs share a host'),
  traffic: jobTrafficSchema.optional().describe('How its VMs talk: a pattern, a family, or a list of either'),
  hostLabels: labelsSchema.meta({ type: 'object' }).optional().describe('It runs only on hosts with these labels'),
});

/** Durations are in seconds. */
export type JobSpec = z.output<typeof jobSpecSchema>;
