/** Pieces of schema for every file that users write. Quantities come out in the unit that their name gives. */
import { z } from 'zod';
import { formatMemory, parseMbps, parseMemoryMiB, parseSeconds } from '../core/units.ts';
import { expected, Fault } from '../rules/input/fault.ts';
import { asJobTraffic } from '../rules/input/job-traffic.ts';
import { LIMITS } from '../rules/input/limits.ts';
import { validateRule } from '../rules/input/validate.ts';
import { asLabels, asName, asNames, asNumber, asRecord, valueOf } from '../rules/input/values.ts';
import * as shapes from './shapes.ts';
import { checked } from './validate.ts';

export const nameSchema = checked(asName, shapes.NAME);
/** It becomes a part of VMs' names and of a URL's path. */
export const plainNameSchema = nameSchema
  .refine((name) => name.length <= 200, 'this name has at most 200 characters')
  .refine(
    (name) => !/[/\p{Cs}]|^[-.]/u.test(name),
    'expected a name that holds no "/", and begins with neither "-" nor "."',
  );
export const namesSchema = checked(asNames, shapes.NAMES);
export const labelsSchema = checked(asLabels, shapes.LABELS);
export const ruleSchema = checked(validateRule, shapes.RULE);
export const jobTrafficSchema = checked(asJobTraffic, shapes.JOB_TRAFFIC);
export const coresSchema = z.number().min(0).max(LIMITS.cores);

export const memoryMiBSchema = checked((value) => {
  const memoryMiB = valueOf(parseMemoryMiB(value));
  if (memoryMiB > LIMITS.memoryMiB) throw expected(`at most ${formatMemory(LIMITS.memoryMiB)}`, value);
  return memoryMiB;
}, shapes.MEMORY);

export function asSeconds(value: unknown, most: number): number {
  const seconds = valueOf(parseSeconds(value));
  if (seconds > most) throw expected(`at most ${most}s`, value);
  return seconds;
}

export const secondsSchema = checked((value) => asSeconds(value, LIMITS.amount), shapes.DURATION);

export function asMbps(value: unknown): number {
  const mbps = valueOf(parseMbps(value));
  if (mbps < 1 || mbps > LIMITS.amount) throw expected(`from 1 to ${LIMITS.amount}Mbit/s`, value);
  return mbps;
}

export const mbpsSchema = checked(asMbps, shapes.RATE);

export const resourcesSchema = checked((value) => {
  const resources = asRecord(value, (amount) => asNumber(amount, 0, LIMITS.amount));
  const builtIn = ['cpu', 'memory'].find((name) => Object.hasOwn(resources, name));
  if (builtIn) throw new Fault([builtIn], `${builtIn} goes beside "resources", not inside it`);
  return resources;
}, shapes.record(shapes.AMOUNT));

/** A list that may be left out, or left empty as in `rules:`. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}
