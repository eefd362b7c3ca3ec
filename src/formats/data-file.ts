/** The one way to read a YAML or JSON file that users write. */
import type { z } from 'zod';
import { InputError } from '../core/input-error.ts';
import { Fault } from '../rules/input/fault.ts';
import { isMapping } from '../rules/input/values.ts';
import { parseJson, TYPED_CHARACTERS } from './json.ts';
import { readSource, type Source } from './source.ts';
import { validate } from './validate.ts';
import { locate, parseYaml } from './yaml.ts';

/** `json` saves parsing again where the caller has already called `parseJson`. */
export function parseData(source: Source, json?: unknown): unknown {
  const data = (source.text.length > TYPED_CHARACTERS ? (json ?? parseJson(source)) : undefined) ?? parseYaml(source);
  // It is there for an editor.
  if (isMapping(data)) delete data.$schema;
  return data;
}

/** Runs `work` on a file's data. A Fault that it throws gains the file's name, line and column. */
export function inFile<T>(source: Source, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw located(source, error);
  }
}

/** A Fault as an InputError with the file's name, line and column. Any other error stays as it is. */
export function located(source: Source, error: unknown): unknown {
  return error instanceof Fault ? new InputError(`${locate(source, error.path)}: ${error.message}`) : error;
}

export function parseDataFile<T>(source: Source, schema: z.ZodType<T>): T {
  return inFile(source, () => validate(schema, parseData(source)));
}

/** `path` may be `-` for standard input. Every failure is an InputError that names the place and the cause. */
export async function readDataFile<T>(path: string, schema: z.ZodType<T>): Promise<T> {
  return parseDataFile(await readSource(path), schema);
}
