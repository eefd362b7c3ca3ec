/** Loads users' own policies, rules and back ends, from a file or an npm package, in JavaScript or TypeScript. */
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Jiti } from 'jiti';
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
  'vmshift/rule': ownFile('rule/index'),
  'vmshift/backend': ownFile('backend/index'),
  vmshift: ownFile('../index'),
};

/** What a user's `use`, written in `directory`, stands for. */
export function locatePlugin(use: string, directory: string): PluginModule {
  const path = resolve(directory, use);
  const isFile = /\.[cm]?[jt]s$/.test(use) && existsSync(path);
  return { label: use, specifier: isFile ? path : use, from: join(resolve(directory), 'plugin.js') };
}

async function loaderFor({ from }: PluginModule): Promise<Jiti> {
  return (await import('jiti')).createJiti(from, { alias: ALIASES, fsCache: false });
}

/** The path of the module's file. `kind` is a word for messages, such as "policy". */
export async function resolvePlugin(kind: string, module: PluginModule): Promise<string> {
  const found = (await loaderFor(module)).esmResolve(module.specifier, { try: true });
  if (found === undefined) throw new InputError(`${kind} ${module.label}: there is no such file or installed package`);
  return found.startsWith('file:') ? fileURLToPath(found) : found;
}

/** The module's default export. Every failure is an InputError. */
export async function importPlugin(kind: string, module: PluginModule): Promise<unknown> {
  const path = await resolvePlugin(kind, module);
  return (await loaderFor(module)).import(path, { default: true }).catch((error: unknown) => {
    throw new InputError(`${kind} ${module.label} cannot be loaded: ${describeThrown(error)}`);
  });
}

/** One line: the error, and the innermost place outside vmshift and its libraries. */
export function describeThrown(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const places = [...(error.stack ?? '').matchAll(/^\s+at .*?(?:file:\/\/)?(\/[^()\n]+:\d+):\d+\)?$/gm)];
  const place = places.find(([line, path]) => !path.startsWith(OWN_CODE) && !/node_modules|node:/.test(line));
  return `${error.name}: ${error.message.replaceAll(/\s*\n\s*/g, ' ')}${place ? ` (${place[1]})` : ''}`;
}
