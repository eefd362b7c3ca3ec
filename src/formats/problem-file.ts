import type { Cluster } from '../core/cluster.ts';
import type { Problem } from '../core/problem.ts';
import type { Goal } from '../rules/goal.ts';
import { isMapping } from '../rules/input/values.ts';
import { parseSharingPartitions } from './btrplace/parse-instance.ts';
import { type BtrPlaceInstance, readInstance } from './btrplace/read-instance.ts';
import { parseJson } from './json.ts';
import { decode, type RawSource, readBytes, type Source } from './source.ts';

export type ProblemFile = {
  readonly cluster: Cluster;
  readonly goal: Goal;
  /** The two compiled, for a BtrPlace instance's own objective or else for cost. Only `objective` depends on that. */
  readonly problem: Problem;
} & (
  | { readonly format: 'cluster'; readonly instance?: undefined }
  | { readonly format: 'btrplace'; readonly instance: BtrPlaceInstance }
);

/** Reads a cluster file or a BtrPlace instance, plain or gzipped, from a path or `-`. */
export async function readProblemFile(path: string): Promise<ProblemFile> {
  return parseProblemBytes(await readBytes(path));
}

export async function parseProblemBytes(raw: RawSource): Promise<ProblemFile> {
  const json = parseSharingPartitions(raw);
  return isInstance(json) ? { format: 'btrplace', ...readInstance(raw.name, json) } : parseProblemFile(decode(raw));
}

export async function parseProblemFile(source: Source): Promise<ProblemFile> {
  const json = parseJson(source);
  if (isInstance(json)) return { format: 'btrplace', ...readInstance(source.name, json) };
  // Loading zod and the YAML parser takes longer than planning a small instance.
  const [{ parseData }, { readClusterFile }, { loadCustomRules }] = await Promise.all([
    import('./data-file.ts'),
    import('./cluster-file/read.ts'),
    import('./custom-rules.ts'),
  ]);
  const data = parseData(source, json);
  // An instance that was edited by hand may be YAML only, with a trailing comma, say.
  if (isInstance(data)) return { format: 'btrplace', ...readInstance(source.name, data) };
  await loadCustomRules(source, data);
  return { format: 'cluster', ...readClusterFile(source, data) };
}

function isInstance(json: unknown): json is Record<string, unknown> {
  return isMapping(json) && ('model' in json || 'constraints' in json) && !('hosts' in json);
}
