/** The sections of the configuration file that the controller reads. */
import { z } from 'zod';
import { given, loopSchema, policySchema, positiveSecondsSchema } from '../formats/loop-settings.ts';
import { labelsSchema, listOf, memoryMiBSchema, nameSchema, resourcesSchema } from '../formats/schemas.ts';
import { NAME, NOTHING } from '../formats/shapes.ts';
import { checked, lenient } from '../formats/validate.ts';
import { hostPath } from '../plugin/backend/setting.ts';
import { expected } from '../rules/input/fault.ts';
import { modeSchema, ROLES } from '../service/views/schemas.ts';

const DEFAULT_ADDRESS = { host: '127.0.0.1', port: 7717 };

const file = z.string().min(1);
const upTo = (mostSeconds: number, most: string) =>
  positiveSecondsSchema.refine((seconds) => seconds <= mostSeconds, `expected at most ${most}`);
const httpUrl = z.url({ protocol: /^https?$/, error: 'expected a URL that begins with http:// or https://' });

/** A section that is left out, or left empty, has its defaults. */
const orEmpty = <T>(schema: z.ZodType<T>): z.ZodType<T> =>
  lenient(
    (value) => value ?? {},
    schema,
    () => NOTHING,
  );

const addressSchema = checked((value) => {
  const [, bracketed, plain, port] =
    /^(?:(?:\[([^\]]+)\]|([^:\s]+)):)?(\d{1,5})$/.exec(typeof value === 'object' ? '' : String(value as string)) ?? [];
  if (!(Number(port) <= 65_535)) throw expected('a port, or ADDRESS:PORT', value);
  return { host: bracketed ?? plain ?? DEFAULT_ADDRESS.host, port: Number(port) };
}, NAME);

const etcdSchema = z.strictObject({
  endpoints: z.array(httpUrl).min(1),
  prefix: file.default('/vmshift'),
  lease: upTo(3600, '1h')
    .refine((seconds) => seconds >= 2, 'expected at least 2s')
    .default(5),
  tls: z.strictObject({ ca: file, cert: file.optional(), key: file.optional() }).optional(),
  login: z.strictObject({ user: file, passwordFile: file }).optional(),
});

const tokenSchema = z.strictObject({
  name: nameSchema.refine(
    (name) => !(ROLES as readonly string[]).includes(name),
    'this name is taken by a built-in token',
  ),
  role: z.enum(ROLES),
  file,
});

const webhookSchema = z
  .strictObject({ url: httpUrl.optional(), urlFile: file.optional(), tokenFile: file.optional() })
  .refine(({ url, urlFile }) => !url !== !urlFile, 'give either "url" or "urlFile"');

const limitsSchema = z.strictObject({
  jobs: z.int().min(1).default(50_000),
  vmsPerJob: z.int().min(1).max(10_000).default(1000),
  history: z.int().min(1).max(100_000).default(1000),
  requestsPerSecond: z.int().min(1).default(200),
  bodyKiB: z.int().min(1).max(256).default(64),
});

const serviceSchema = z.strictObject({
  listen: addressSchema.default(DEFAULT_ADDRESS),
  url: httpUrl.optional(),
  state: file.optional(),
  mode: modeSchema.optional(),
  tls: z.strictObject({ cert: file, key: file }).optional(),
  tokens: listOf(tokenSchema),
  etcd: etcdSchema.optional(),
  webhook: webhookSchema.optional(),
  timeLimit: upTo(3600, '1h').default(10),
  planLifetime: upTo(7 * 86_400, '7d').default(900),
  limits: orEmpty(limitsSchema),
  logLevel: z.enum(['info', 'warn', 'error']).default('info'),
});

const templateSchema = z
  .strictObject({
    definition: file,
    vcpus: z.int().min(1),
    memory: memoryMiBSchema,
    baseDisk: hostPath.optional(),
    disk: memoryMiBSchema.optional(),
    directory: hostPath.optional(),
    userData: file.optional(),
    networkConfig: file.optional(),
    labels: labelsSchema.optional(),
    resources: resourcesSchema.optional(),
  })
  .transform(({ memory, disk, ...rest }) => given({ ...rest, memoryMiB: memory, diskMiB: disk }));

export const serviceFields = {
  service: orEmpty(serviceSchema),
  policy: policySchema.default([{ use: 'priority' }]),
  loop: orEmpty(loopSchema),
  templates: orEmpty(z.record(z.string().min(1), templateSchema)),
};

export type ServiceConfig = z.output<z.ZodObject<typeof serviceFields>>;
