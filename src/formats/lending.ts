import { z } from 'zod';
import { type Lending, parseWindow } from '../core/lending.ts';
import { expected } from '../rules/input/fault.ts';
import { given, oneOrMore } from './loop-settings.ts';
import { coresSchema, secondsSchema } from './schemas.ts';
import { TEXT } from './shapes.ts';
import { checked } from './validate.ts';

const windowSchema = checked((value) => {
  const windows = typeof value === 'string' ? parseWindow(value) : undefined;
  if (!windows) throw expected('days, hours or both, such as "Mon-Fri 19:00-07:00"', value);
  return windows;
}, TEXT);

const timeZoneSchema = checked((value) => {
  try {
    return new Intl.DateTimeFormat('en', { timeZone: String(value as string) }).resolvedOptions().timeZone;
  } catch {
    throw expected('a time zone, such as Europe/Paris or UTC', value);
  }
}, TEXT);

/** A host's `lend`. */
export const lendingSchema = z
  .strictObject({
    windows: oneOrMore(windowSchema).optional(),
    timeZone: timeZoneSchema.optional(),
    belowCpu: coresSchema.positive().optional(),
    idleFor: secondsSchema.default(300),
    leaveWithin: secondsSchema.refine((seconds) => seconds <= 7200, 'expected at most 2h').default(300),
  })
  .refine(({ windows, belowCpu }) => windows ?? belowCpu, 'give "windows", "belowCpu" or both')
  .refine(({ windows, timeZone }) => !windows || timeZone, '"windows" need a "timeZone", such as Europe/Paris or UTC')
  .transform(({ windows, idleFor, leaveWithin, ...rest }): Lending =>
    given({ ...rest, windows: windows?.flat(), idleSeconds: idleFor, leaveWithinSeconds: leaveWithin }),
  );
