import { z } from 'zod';
import type { Lending } from '../core/lending.ts';
import { given, oneOrMore } from './loop-settings.ts';
import { coresSchema, secondsSchema } from './schemas.ts';
import { timeZoneSchema, windowSchema } from './time-windows.ts';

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
