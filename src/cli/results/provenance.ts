import { createHash } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type { Fact } from '../../formats/report/data.ts';

/** What it takes to get the same result again. It holds no date, so that equal runs give equal files. */
export interface Provenance {
  readonly version: string;
  readonly command: string;
  readonly options: Readonly<Record<string, unknown>>;
  /** Of the input as it was understood, whatever its file's name, layout or compression. */
  readonly inputSha256: string;
  /** As `sha256sum` gives them. */
  readonly files: readonly { readonly path: string; readonly sha256: string }[];
}

const { version } = createRequire(import.meta.url)('vmshift/package.json') as { version: string };

const sha256 = (data: string | Buffer): string => createHash('sha256').update(data).digest('hex');

/** Of `paths`, those that are not plain files are passed over: a pipe cannot be read twice. */
export async function provenanceOf(
  command: string,
  options: Provenance['options'],
  input: unknown,
  paths: readonly string[],
): Promise<Provenance> {
  const files = [];
  for (const path of new Set(paths)) {
    if (path !== '-' && (await stat(path).catch(() => undefined))?.isFile())
      files.push({ path, sha256: sha256(await readFile(path)) });
  }
  return { version, command, options, inputSha256: sha256(JSON.stringify(input)), files };
}

export function provenanceFacts({ version, command, options, inputSha256, files }: Provenance): Fact[] {
  return [
    ['Made by', `vmshift ${version} ${command}`],
    ['Options', JSON.stringify(options)],
    ['SHA-256 of the input as read', inputSha256],
    ...files.map(({ path, sha256 }): Fact => [`SHA-256 of ${path}`, sha256]),
  ];
}
