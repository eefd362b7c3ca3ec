/** Schemas of the values that back ends' settings are made of. They read as everywhere else in the configuration file. */
import { z } from 'zod';
import { asSeconds, memoryMiBSchema, nameSchema, namesSchema } from '../../formats/schemas.ts';
import { DURATION, TEXT } from '../../formats/shapes.ts';
import { checked, lenient } from '../../formats/validate.ts';
import { expected } from '../../rules/input/fault.ts';
import { withoutAbsent } from './capacity.ts';

export {
  labelsSchema as labels,
  mbpsSchema as mbps,
  memoryMiBSchema as memoryMiB,
  nameSchema as name,
} from '../../formats/schemas.ts';

const DAY_SECONDS = 86_400;

export const text = z.string().min(1);
export const hostPath = z.string().startsWith('/', 'expected a path that begins with /');
export const port = z.int().min(1).max(65_535);
export const command = z.union(
  [text, z.array(nameSchema).min(1)],
  'expected a command: a line for sh, or a list of words',
);

export const seconds = checked((value) => {
  const amount = asSeconds(value, DAY_SECONDS);
  if (amount <= 0) throw expected('more than 0s', value);
  return amount;
}, DURATION);
export const milliseconds = seconds.transform((amount) => Math.ceil(amount * 1000));

/** The keys of a host that `shellOn` reaches. */
export const shellHost = { destination: text.optional(), local: z.boolean().optional() };

/** Where the other hosts reach a host. */
export const address = z.string().regex(/^[\w.:-]+$/, 'expected a host name or an address');

/** A directory for images that is the same storage, at the same path, on every host. */
export const imageStore = z
  .strictObject({ name: nameSchema, directory: hostPath, capacity: memoryMiBSchema.optional() })
  .transform(({ capacity, ...store }) => withoutAbsent({ ...store, capacityMiB: capacity }));

/** `PATH` or `{ path, hosts }`: the operator's word that what is under it is the same storage on those hosts. */
export function sharedPath(path: z.ZodType<string>): z.ZodType<{ path: string; hosts?: string[] }> {
  return lenient(
    (written) => (typeof written === 'string' ? { path: written } : written),
    z.strictObject({ path, hosts: namesSchema.optional() }),
    () => TEXT,
  );
}
