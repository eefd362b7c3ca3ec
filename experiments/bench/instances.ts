import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { type Family, generate } from './generate.ts';

export interface Instance {
  readonly name: string;
  readonly path: string;
  readonly hosts: number;
  readonly vms: number;
}

interface Model {
  readonly mapping: {
    readonly onlineNodes: Record<string, Record<string, unknown[]>>;
    readonly offlineNodes: unknown[];
    readonly readyVMs: unknown[];
  };
  readonly attributes?: { readonly vms?: Record<string, { clone?: unknown }> };
}

const EXTENSION = /\.json(\.gz)?$/;
const DEFAULT_SET: readonly (readonly [Family, number])[] = [
  ['load-increase', 500],
  ['load-increase', 5000],
  ['host-failure', 500],
  ['host-failure', 5000],
  ['tight', 16],
  ['tight', 50],
  ['tight', 200],
];

function describe(name: string, path: string, { mapping }: Model): Instance {
  const online = Object.values(mapping.onlineNodes);
  const vms = online.flatMap((lists) => Object.values(lists).flat()).length + mapping.readyVMs.length;
  return { name, path, hosts: online.length + mapping.offlineNodes.length, vms };
}

function save(name: string, json: { model: Model }, folder: string): Instance {
  const path = join(folder, `${name}.json.gz`);
  writeFileSync(path, gzipSync(JSON.stringify(json)));
  return describe(name, path, json.model);
}

export function generated(family: Family, hosts: number, seed: number, folder: string): Instance {
  return save(`${family}-${hosts}`, generate(family, hosts, seed) as { model: Model }, folder);
}

/** With `clone`, BtrPlace may restart a VM elsewhere instead of migrating it, which is another problem. */
function withoutClones(path: string, folder: string): Instance {
  const bytes = readFileSync(path);
  const { model, ...rest } = JSON.parse((path.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString()) as {
    model?: Model;
  };
  if (!model?.mapping) throw new Error(`${path} is not a BtrPlace instance`);
  const name = basename(path).replace(EXTENSION, '');
  const cloned = Object.values(model.attributes?.vms ?? {}).filter((attributes) => 'clone' in attributes);
  for (const attributes of cloned) delete attributes.clone;
  return cloned.length > 0 ? save(name, { model, ...rest }, folder) : describe(name, path, model);
}

function filesAt(path: string): string[] {
  if (!statSync(path).isDirectory()) return [path];
  const names = readdirSync(path).filter((name) => EXTENSION.test(name));
  if (names.length === 0) throw new Error(`${path} holds no .json or .json.gz file`);
  return names.sort(new Intl.Collator('en', { numeric: true }).compare).map((name) => join(path, name));
}

/** The instances in some files and folders or, with none, the generated set. Each is made only when it is reached. */
export function* instancesOf(paths: readonly string[], seed: number, folder: string): Iterable<Instance> {
  for (const path of paths.flatMap(filesAt)) yield withoutClones(path, folder);
  if (paths.length === 0) for (const [family, hosts] of DEFAULT_SET) yield generated(family, hosts, seed, folder);
}
