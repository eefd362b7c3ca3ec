/** The sections of the configuration file that belong to no one back end. */
import { z } from 'zod';
import { coresSchema, labelsSchema, memoryMiBSchema, nameSchema } from '../formats/schemas.ts';
import { anyOf, list, NAME, NOTHING, TEXT } from '../formats/shapes.ts';
import { lenient } from '../formats/validate.ts';
import { withoutAbsent } from '../plugin/backend/capacity.ts';
import { command, hostPath, milliseconds, port, seconds, text } from '../plugin/backend/setting.ts';

/** A section that is present and empty, as in `xen:`, has its defaults. */
export function section<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return lenient(
    (value) => (value === null ? {} : value),
    schema.optional(),
    () => NOTHING,
  );
}

/** Text alone stands for a mapping with this one key. */
function shorthand<T>(key: string, schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return lenient(
    (value) => (typeof value === 'string' || Array.isArray(value) ? { [key]: value } : value),
    schema.optional(),
    () => anyOf(TEXT, list(NAME)),
  );
}

export const reserveSchema = z
  .strictObject({ cpu: coresSchema.optional(), memory: memoryMiBSchema.optional() })
  .transform(({ cpu, memory }) => withoutAbsent({ cpu, memoryMiB: memory }));

export const sshSchema = z.strictObject({
  configFile: text.optional(),
  sudo: z.boolean().optional(),
  lockDirectory: hostPath.optional(),
});

export const hook = shorthand('command', z.strictObject({ command, destination: text.optional() }));

export const hookFields = { powerOn: hook, powerOff: hook, fence: hook, status: hook };

export const powerSchema = z.strictObject({
  ...hookFields,
  ipmi: z
    .strictObject({
      address: text,
      user: nameSchema,
      passwordFile: text.optional(),
      passwordVariable: text.optional(),
      port: port.optional(),
      interface: text.optional(),
      cipherSuite: z.int().min(0).max(255).optional(),
    })
    .optional(),
  wakeOnLan: shorthand('mac', z.strictObject({ mac: text, broadcast: text.optional(), port: port.optional() })),
});

export const metricsSchema = z
  .strictObject({
    ganglia: shorthand(
      'source',
      z
        .strictObject({ source: text, timeout: milliseconds.optional() })
        .transform(({ source, timeout }) => ({ source, timeoutMs: timeout })),
    ),
    prometheus: shorthand(
      'url',
      z
        .strictObject({
          url: text,
          headers: z.record(z.string(), text).optional(),
          hostLabel: text.optional(),
          match: labelsSchema.optional(),
          window: seconds.optional(),
          staleAfter: seconds.optional(),
          timeout: milliseconds.optional(),
        })
        .transform(({ window, staleAfter, timeout, ...rest }) => ({
          ...rest,
          windowSeconds: window,
          staleAfterSeconds: staleAfter,
          timeoutMs: timeout,
        })),
    ),
  })
  .refine(({ ganglia, prometheus }) => !ganglia !== !prometheus, 'give either "ganglia" or "prometheus"');
