import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { EVERYDAY_FAMILIES, everydayCluster, type EverydayFamily } from './everyday/families.ts';
import { SHAPE_NAMES, shapedCluster, type Shape } from './everyday/shapes.ts';
import { readProblemFile } from '../../src/index.ts';
import { FAMILIES, type Family, generate } from './generate.ts';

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

export type AnyFamily = Family | EverydayFamily | Shape;
export const ALL_FAMILIES = [...EVERYDAY_FAMILIES, ...SHAPE_NAMES, ...Object.keys(FAMILIES)] as AnyFamily[];

export function generated(family: AnyFamily, hosts: number, seed: number, folder: string): Instance {
  const name = `${family}-${hosts}`;
  if (family in FAMILIES) return save(name, generate(family as Family, hosts, seed) as { model: Model }, folder);
  const file = SHAPE_NAMES.includes(family as Shape)
    ? shapedCluster(family as Shape, hosts)
    : everydayCluster(family as EverydayFamily, hosts, seed);
  const path = join(folder, `${name}.json`);
  writeFileSync(path, JSON.stringify(file));
  return { name, path, hosts, vms: file.vms.length };
}

/** Every family at every size. Each instance is made only when it is reached. */
export function* generatedSet(
  families: readonly AnyFamily[],
  sizes: readonly number[],
  seed: number,
  folder: string,
): Iterable<Instance> {
  for (const family of families) for (const hosts of sizes) yield generated(family, hosts, seed, folder);
}

/** Cluster files or BtrPlace instances, as they are. */
export async function instancesAt(paths: readonly string[]): Promise<Instance[]> {
  const instances: Instance[] = [];
  for (const path of paths.flatMap(filesAt)) {
    const { hosts, vms } = (await readProblemFile(path)).cluster;
    instances.push({ name: basename(path).replace(EXTENSION, ''), path, hosts: hosts.length, vms: vms.length });
  }
  return instances;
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
