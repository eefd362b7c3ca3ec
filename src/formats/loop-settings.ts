import { z } from 'zod';
import type { LoopSettings } from '../core/loop-settings.ts';
import type { PolicyChoice } from '../rules/scenario.ts';
import { secondsSchema } from './schemas.ts';
import type { Shape } from './json-schema.ts';
import { TEXT } from './shapes.ts';
import { timeZoneSchema, windowSchema } from './time-windows.ts';
import { lenient } from './validate.ts';

/** Leaves out what was not given, so that spreading the result over defaults keeps them. */
export function given<T extends object>(values: T): T {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as T;
}

export const positiveSecondsSchema = secondsSchema.refine((seconds) => seconds > 0, 'expected more than 0s');

/** The `loop` section of a file. */
export const loopSchema = z
  .strictObject({
    interval: secondsSchema.refine((seconds) => seconds >= 0.1, 'expected at least 100ms'),
    smoothing: secondsSchema,
    sustain: secondsSchema,
    rest: secondsSchema,
    minGainRatio: z.number().min(0),
    policyTimeout: positiveSecondsSchema.refine((seconds) => seconds <= 86_400, 'expected at most 1d'),
    fencing: z
      .strictObject({ after: positiveSecondsSchema, mostAtOnce: z.int().min(1).default(1) })
      .transform(({ after, mostAtOnce }) => ({ afterSeconds: after, mostAtOnce })),
    moveWindows: z
      .strictObject({ windows: oneOrMore(windowSchema), timeZone: timeZoneSchema })
      .transform(({ windows, timeZone }) => ({ windows: windows.flat(), timeZone })),
  })
  .partial()
  .transform((loop): Partial<LoopSettings> =>
    given({
      intervalSeconds: loop.interval,
      smoothingSeconds: loop.smoothing,
      sustainSeconds: loop.sustain,
      restSeconds: loop.rest,
      minGainRatio: loop.minGainRatio,
      policyTimeoutSeconds: loop.policyTimeout,
      fencing: loop.fencing,
      moveWindows: loop.moveWindows,
    }),
  );

const choiceSchema = lenient(
  (written) => (typeof written === 'string' ? { use: written } : written),
  z.strictObject({ use: z.string().min(1), options: z.record(z.string(), z.unknown()).optional() }),
  () => TEXT,
);

/** One item stands for a list of one. */
export function oneOrMore<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return lenient(
    (written): unknown => (Array.isArray(written) ? written : [written]),
    z.array(item).min(1),
    ({ items }) => items as Shape,
  );
}

/** The `policy` section of a file: a name, `{ use, options }`, or a list of those to combine. */
export const policySchema: z.ZodType<PolicyChoice[]> = oneOrMore(choiceSchema);
