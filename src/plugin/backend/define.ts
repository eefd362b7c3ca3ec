import type { z } from 'zod';
import type { MigrationMethod } from '../../core/cluster.ts';
import type { Backend } from './backend.ts';
import type { HostSettings } from './capacity.ts';
import type { SshSettings } from './shell/run.ts';

/** What the configuration file says about the cluster, already checked. */
export interface BackendContext<Settings = unknown, OwnHostSettings = unknown> {
  readonly settings: Settings;
  /** At least one, and no two of one name. A host without a reserve of its own has the cluster's. */
  readonly hosts: readonly (HostSettings & OwnHostSettings)[];
  readonly ssh?: SshSettings;
  /** By VM name: the operator's choice of how a VM moves. */
  readonly migrationMethods: Readonly<Record<string, MigrationMethod>>;
  /** The configuration file's folder, which relative paths in the settings start from. */
  readonly directory: string;
}

/** Only the monitor and the driver are needed. Without `contents`, no host is ever called safe to reboot. */
export type BackendParts = Pick<Backend, 'monitor' | 'driver'> & Partial<Backend>;

export interface BackendDefinition<Settings = unknown, OwnHostSettings = unknown> {
  readonly name: string;
  /** Checks the back end's part of the configuration file, which is `{}` when left out. Default: it has no settings. */
  readonly settings?: z.ZodType<Settings>;
  /** The same for each host. Its output is merged into the host's entry. */
  readonly hostSettings?: z.ZodType<OwnHostSettings>;
  /** Connects to nothing: the parts do so when they are first used. Throw an `InputError` for settings that cannot work. */
  open(context: BackendContext<Settings, OwnHostSettings>): BackendParts | Promise<BackendParts>;
}

/** A way of reaching a cluster. Make it a module's default export, and name that module as the configuration's `driver`. */
export function defineBackend<Settings = unknown, OwnHostSettings = unknown, Schemas = unknown>(
  definition: BackendDefinition<Settings, OwnHostSettings> & Schemas,
): BackendDefinition<Settings, OwnHostSettings> & Schemas {
  return definition;
}
