/** From the flags and the configuration file to what a controller runs on. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../../../controller/clock.ts';
import { InputError } from '../../../core/input-error.ts';
import { customRulesSchema, parseWithRules } from '../../../formats/custom-rules.ts';
import { inFile, parseData } from '../../../formats/data-file.ts';
import { listOf, ruleSchema } from '../../../formats/schemas.ts';
import { MIB, readSource } from '../../../formats/source.ts';
import { validate } from '../../../formats/validate.ts';
import type { Backend } from '../../../plugin/backend/backend.ts';
import type { Rule } from '../../../rules/catalogue.ts';
import type { Setup, VmTemplate } from '../../../controller/context.ts';
import type { Store } from '../../../service/store/store.ts';
import type { Mode } from '../../../service/views/schemas.ts';
import type { WebhookTarget } from '../../../service/webhook.ts';
import { readConfig } from '../../../config/read.ts';
import { protectedNamesOf } from '../../../config/settings.ts';
import { openPolicy } from '../../open-policy.ts';
import { besideConfig, type PlaceFlags } from './places.ts';
import { type ServiceConfig, serviceFields } from '../../../config/service.ts';

export interface SetupFlags extends PlaceFlags {
  readonly demo?: boolean;
  readonly mode?: Mode;
}

export interface Configuration extends ServiceConfig {
  readonly rules: readonly Rule[];
  readonly protectedNames?: readonly string[];
  /** Absent in the demo. While `fingerprint` stays the same, a reload keeps the back end that is open. */
  readonly cluster?: { readonly fingerprint: string; readonly hasDriver: boolean; open(): Promise<Backend> };
}

const demoSchema = z
  .strictObject({ ...serviceFields, customRules: customRulesSchema, rules: listOf(ruleSchema) })
  .omit({ templates: true });

export async function readConfiguration({ config: path, demo }: SetupFlags): Promise<Configuration> {
  if (path === undefined) return { templates: {}, ...validate(demoSchema, {}) };
  if (demo) {
    const source = await readSource(path);
    const data = await parseWithRules(source);
    return { templates: {}, ...inFile(source, () => validate(demoSchema, data)) };
  }
  const config = await readConfig(path);
  const { service, policy, loop, templates, rules, customRules: _customRules, ...cluster } = config;
  const open = async (): Promise<Backend> => (await import('../../../config/backend.ts')).openBackend(config);
  return {
    service,
    policy,
    loop,
    templates,
    rules,
    protectedNames: protectedNamesOf(config),
    cluster: { fingerprint: JSON.stringify(cluster), hasDriver: config.driver !== undefined, open },
  };
}

/** `service.state`, whatever is wrong with the rest of the file: a controller goes on running on its last good one. */
export async function configuredState(path: string): Promise<string | undefined> {
  const source = await readSource(path, 16 * MIB);
  // Where the whole is not even YAML, its `service` section may still be.
  for (const text of [source.text, /^service:.*(?:\r?\n(?:[ \t#].*)?$)*/m.exec(source.text)?.[0] ?? '']) {
    try {
      const state = (parseData({ ...source, text }) as Partial<ServiceConfig> | undefined)?.service?.state;
      return typeof state === 'string' ? state : undefined;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
  }
  return undefined;
}

export function readNamed(flags: PlaceFlags, path: string): Buffer {
  try {
    return readFileSync(besideConfig(flags, path));
  } catch (error) {
    throw new InputError(`${flags.config} names ${path}, which cannot be read: ${messageOf(error)}`);
  }
}

/** No message quotes what the files hold. */
export function readWebhook(flags: PlaceFlags, { service: { webhook } }: Configuration): WebhookTarget | undefined {
  if (!webhook) return undefined;
  const { urlFile, tokenFile } = webhook;
  const read = (path: string): string => readNamed(flags, path).toString().trim();
  const [url, token] = [webhook.url ?? read(urlFile!), tokenFile && read(tokenFile)];
  if (!/^https?:\/\/\S+$/i.test(url) || !URL.canParse(url))
    throw new InputError(`${urlFile ?? 'service.webhook.url'} does not hold one http or https URL`);
  if (token !== undefined && !/^[!-~]+$/.test(token))
    throw new InputError(`${tokenFile} does not hold one token of printable ASCII`);
  return { url, token };
}

async function readTemplates(flags: PlaceFlags, { templates }: Configuration): Promise<Map<string, VmTemplate>> {
  const textOf = async (path: string): Promise<string> => (await readSource(besideConfig(flags, path), 2 ** 20)).text;
  const read = new Map<string, VmTemplate>();
  for (const [name, { definition, userData, networkConfig, ...rest }] of Object.entries(templates)) {
    const cloudInit =
      (userData ?? networkConfig) === undefined
        ? undefined
        : {
            userData: userData ? await textOf(userData) : '',
            networkConfig: networkConfig && (await textOf(networkConfig)),
          };
    read.set(name, { ...rest, definition: await textOf(definition), cloudInit });
  }
  return read;
}

/** `given` holds what is open already, and what the demo brings. */
export async function openSetup(flags: SetupFlags, config: Configuration, given: Partial<Setup>): Promise<Setup> {
  const { service, rules } = config;
  const templates = given.templates ?? (await readTemplates(flags, config));
  // In a thread even if it is built in: deciding on a long queue must not delay requests.
  const policy = await openPolicy(config.policy, besideConfig(flags, '.'), true);
  try {
    return {
      backend: given.backend ?? (await config.cluster!.open()),
      policy,
      loop: { ...given.loop, ...config.loop },
      mode: flags.mode ?? service.mode ?? (flags.demo ? 'auto' : config.cluster!.hasDriver ? 'recommend' : 'observe'),
      modeGivenAtMs: flags.mode && performance.timeOrigin,
      rules,
      protectedNames: config.protectedNames,
      templates,
      limits: service.limits,
      timeLimitMs: service.timeLimit * 1000,
      planLifetimeMs: service.planLifetime * 1000,
    };
  } catch (error) {
    await policy.close?.();
    throw error;
  }
}

/** The demo's state has a name of its own, so that it is never taken for a real cluster's, or the other way round. */
export const databasePath = (flags: SetupFlags, directory: string): string =>
  join(directory, flags.demo ? 'demo.db' : 'state.db');

export async function openStore(
  flags: SetupFlags,
  { service: { etcd } }: Configuration,
  directory: string,
): Promise<Store> {
  if (!etcd) return (await import('../../../service/store/sqlite.ts')).sqliteStore(databasePath(flags, directory));
  const { endpoints, prefix, lease, tls, login } = etcd;
  const optional = (path?: string): Buffer | undefined => (path === undefined ? undefined : readNamed(flags, path));
  return (await import('../../../service/store/etcd.ts')).etcdStore({
    endpoints,
    prefix: flags.demo ? `${prefix}-demo` : prefix,
    leaseSeconds: Math.ceil(lease),
    credentials: tls && {
      rootCertificate: readNamed(flags, tls.ca),
      certChain: optional(tls.cert),
      privateKey: optional(tls.key),
    },
    auth: login && { username: login.user, password: readNamed(flags, login.passwordFile).toString().trim() },
  });
}
