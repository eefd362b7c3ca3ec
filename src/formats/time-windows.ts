import { parseWindow } from '../core/lending.ts';
import { expected } from '../rules/input/fault.ts';
import { TEXT } from './shapes.ts';
import { checked } from './validate.ts';

export const windowSchema = checked((value) => {
  const windows = typeof value === 'string' ? parseWindow(value) : undefined;
  if (!windows) throw expected('days, hours or both, such as "Mon-Fri 19:00-07:00"', value);
  return windows;
}, TEXT);

export const timeZoneSchema = checked((value) => {
  try {
    return new Intl.DateTimeFormat('en', { timeZone: String(value as string) }).resolvedOptions().timeZone;
  } catch {
    throw expected('a time zone, such as Europe/Paris or UTC', value);
  }
}, TEXT);
