/** The sections of the configuration file that belong to one driver, source or hook. */
import { z } from 'zod';
import { withoutAbsent } from '../../drivers/shared/capacity.ts';
import { storeSchema } from '../formats/cluster-file/schema.ts';
import { asSeconds, coresSchema, labelsSchema, memoryMiBSchema, nameSchema, namesSchema } from '../formats/schemas.ts';
import { anyOf, DURATION, list, NAME, NOTHING, TEXT } from '../formats/shapes.ts';
import { checked, lenient } from '../formats/validate.ts';
import { expected } from '../rules/fault.ts';

const DAY_SECONDS = 86_400;

export const text = z.string().min(1);
export const hostPath = z.string().startsWith('/', 'expected a path that begins with /');
const port = z.int().min(1).max(65_535);
const command = z.union([text, z.array(nameSchema).min(1)], 'expected a command: a line for sh, or a list of words');

const seconds = checked((value) => {
  const amount = asSeconds(value, DAY_SECONDS);
  if (amount <= 0) throw expected('more than 0s', value);
  return amount;
}, DURATION);
const milliseconds = seconds.transform((amount) => Math.ceil(amount * 1000));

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
    })
    .optional(),
  wakeOnLan: shorthand('mac', z.strictObject({ mac: text, broadcast: text.optional(), port: port.optional() })),
});

export const commandsSchema = z
  .strictObject({
    observe: command,
    start: command.optional(),
    stop: command.optional(),
    pause: command.optional(),
    unpause: command.optional(),
    migrate: command.optional(),
    copyStorage: command.optional(),
    suspend: command.optional(),
    resume: command.optional(),
    discard: command.optional(),
    stores: z.array(storeSchema).optional(),
    timeout: milliseconds.optional(),
  })
  .transform(({ stores, timeout, ...commands }) => ({ commands, stores, observeTimeoutMs: timeout }));

export const xenSchema = z
  .strictObject({
    configDirectory: hostPath.optional(),
    autostartDirectory: hostPath.optional(),
    imageDirectory: hostPath.optional(),
    stores: z
      .array(
        z
          .strictObject({ name: nameSchema, directory: hostPath, capacity: memoryMiBSchema.optional() })
          .transform(({ capacity, ...store }) => withoutAbsent({ ...store, capacityMiB: capacity })),
      )
      .optional(),
    sharedStorage: z
      .array(
        lenient(
          (path) => (typeof path === 'string' ? { path } : path),
          z.strictObject({ path: text, hosts: namesSchema.optional() }),
          () => TEXT,
        ),
      )
      .optional(),
    stopGrace: milliseconds.optional(),
    forceStop: z.boolean().optional(),
    cpuWindow: milliseconds.optional(),
    timeout: milliseconds.optional(),
  })
  .transform(({ stopGrace, cpuWindow, timeout, ...rest }) => ({
    ...rest,
    stopGraceMs: stopGrace,
    cpuWindowMs: cpuWindow,
    timeoutMs: timeout,
  }));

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
