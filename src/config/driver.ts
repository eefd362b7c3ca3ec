/** Opens the back end that a configuration names, built in or not. */
import { z } from 'zod';
import { backends } from '../../drivers/index.ts';
import { InputError } from '../core/input-error.ts';
import { validate } from '../formats/validate.ts';
import type { Backend } from '../plugin/backend/backend.ts';
import { type HostSettings, withoutAbsent } from '../plugin/backend/capacity.ts';
import type { BackendDefinition } from '../plugin/backend/define.ts';
import { describeThrown, importPlugin, locatePlugin } from '../plugin/load.ts';
import { Fault, type Path, unknown } from '../rules/input/fault.ts';
import { guarded } from './guard.ts';
import type { Config } from './schema.ts';

/** The section of the file that holds each built-in back end's settings. Any other's are under `settings`. */
export const SECTION_OF = { libvirt: 'libvirt', xen: 'xen', ssh: 'commands' } as const;

export type BuiltInName = keyof typeof SECTION_OF;

export const isBuiltIn = (driver: string | undefined): driver is BuiltInName => Object.hasOwn(SECTION_OF, driver ?? '');

const NO_SETTINGS = z.strictObject({});

export async function loadDefinition(driver: string, directory: string): Promise<BackendDefinition> {
  if (isBuiltIn(driver)) return backends[driver];
  const exported = await importPlugin('back end', locatePlugin(driver, directory)).catch((error: Error) => {
    const isMisspelt = /^[\w-]+$/.test(driver) && error.message.endsWith('installed package');
    const misspelt = `${unknown('driver', driver, Object.keys(SECTION_OF))} (no package of that name is installed)`;
    throw new Fault(['driver'], isMisspelt ? misspelt : error.message);
  });
  const { name, open, settings, hostSettings } = (exported ?? {}) as Partial<Record<keyof BackendDefinition, unknown>>;
  if (typeof name !== 'string' || typeof open !== 'function')
    throw new Fault(['driver'], `back end ${driver} must have as its default export defineBackend({ name, open })`);
  if (![settings, hostSettings].every((schema) => schema === undefined || schema instanceof z.ZodType))
    throw new Fault(['driver'], `the settings of back end ${driver} must be made with the "z" of vmshift/backend`);
  return exported as BackendDefinition;
}

/** The settings and the hosts as the back end's own schemas give them. Throws a Fault. */
export function settingsFor(
  definition: BackendDefinition,
  config: Config,
): { settings: unknown; hosts: readonly HostSettings[] } {
  function read(schema: z.ZodType = NO_SETTINGS, written: unknown, ...path: Path): unknown {
    try {
      return validate(schema, written ?? {});
    } catch (error) {
      throw error instanceof Fault ? new Fault([...path, ...error.path], error.reason) : error;
    }
  }
  if (isBuiltIn(config.driver)) return { settings: config[SECTION_OF[config.driver]] ?? {}, hosts: config.hosts };
  return {
    settings: read(definition.settings, config.settings, 'settings'),
    hosts: config.hosts.map(({ settings, ...host }, at) => ({
      ...(read(definition.hostSettings, settings, 'hosts', at, 'settings') as object),
      ...host,
    })),
  };
}

export async function openDriver(config: Config & { readonly driver: string }): Promise<Backend> {
  const { driver, reserve, ssh, directory } = config;
  const definition = await loadDefinition(driver, directory);
  const { settings, hosts } = settingsFor(definition, config);
  const migrationMethods = Object.fromEntries(
    config.vms.flatMap(({ name, migrationMethod }) => (migrationMethod ? [[name, migrationMethod]] : [])),
  );
  try {
    const reserved = hosts.map((host) => withoutAbsent({ reserve, ...host }));
    return guarded(
      definition.name,
      await definition.open({ settings, hosts: reserved, ssh, migrationMethods, directory }),
    );
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`back end ${definition.name} cannot be opened: ${describeThrown(error)}`, { cause: error });
  }
}
