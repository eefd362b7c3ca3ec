import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, sep } from 'node:path';

export const MODELS_FOLDER = join(dirname(createRequire(import.meta.url).resolve('vmshift/package.json')), 'models');

let files: Record<string, string> | undefined;

/** The text of every model file, by its path inside the folder. */
export function modelFiles(): Readonly<Record<string, string>> {
  return (files ??= Object.fromEntries(
    readdirSync(MODELS_FOLDER, { recursive: true, encoding: 'utf8' })
      .filter((path) => path.endsWith('.mzn'))
      .map((path) => [path.replaceAll(sep, '/'), readFileSync(join(MODELS_FOLDER, path), 'utf8')]),
  ));
}
