/** Loads users' own policies and back ends, from a file or an npm package, in JavaScript or TypeScript. */
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { InputError } from '../core/input-error.ts';
import { siblingModule } from '../core/sibling-module.ts';

export interface PluginModule {
  /** What messages call it. */
  readonly label: string;
  /** A path or a package, as the file `from` would import it. */
  readonly specifier: string;
  readonly from: string;
}

const OWN_CODE = new URL('..', import.meta.url).pathname;
const ownFile = (name: string): string => fileURLToPath(siblingModule(import.meta.url, name));

/** A plug-in can import vmshift where that is not installed, and always gets the copy that runs it. */
const ALIASES = {
  'vmshift/policy': ownFile('policy/index'),
  'vmshift/backend': ownFile('backend/index'),
  vmshift: ownFile('../index'),
};

/** What a user's `use`, written in `directory`, stands for. */
export function locatePlugin(use: string, directory: string): PluginModule {
  const path = resolve(directory, use);
  const isFile = /\.[cm]?[jt]s$/.test(use) && existsSync(path);
  return { label: use, specifier: isFile ? path : use, from: join(resolve(directory), 'plugin.js') };
}

/** The module's default export. `kind` is a word for messages, such as "policy". Every failure is an InputError. */
export async function importPlugin(kind: string, { label, specifier, from }: PluginModule): Promise<unknown> {
  const jiti = (await import('jiti')).createJiti(from, { alias: ALIASES, fsCache: false });
  const path = jiti.esmResolve(specifier, { try: true });
  if (path === undefined) throw new InputError(`${kind} ${label}: there is no such file or installed package`);
  return jiti.import(path, { default: true }).catch((error: unknown) => {
    throw new InputError(`${kind} ${label} cannot be loaded: ${describeThrown(error)}`);
  });
}

/** One line: the error, and the innermost place outside vmshift and its libraries. */
export function describeThrown(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const places = [...(error.stack ?? '').matchAll(/^\s+at .*?(?:file:\/\/)?(\/[^()\n]+:\d+):\d+\)?$/gm)];
  const place = places.find(([line, path]) => !path.startsWith(OWN_CODE) && !/node_modules|node:/.test(line));
  return `${error.name}: ${error.message.replaceAll(/\s*\n\s*/g, ' ')}${place ? ` (${place[1]})` : ''}`;
}
