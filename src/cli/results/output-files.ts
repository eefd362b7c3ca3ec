import { constants } from 'node:fs';
import { access, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { InputError } from '../../core/input-error.ts';

export function causeOf(error: unknown): string {
  const { errno, message } = error as NodeJS.ErrnoException;
  return getSystemErrorMap().get(errno ?? 0)?.[1] ?? message;
}

/** Called before the work, so that a long run is not lost to a slip in a path, nor an input overwritten. */
export async function checkOutput(option: string, path: string, inputs: readonly string[]): Promise<void> {
  const refuse = (cause: string): never => {
    throw new InputError(`${option} ${path}: ${cause}`);
  };
  if (path === '' || path === '-') refuse('name a file');
  const [existing, ...read] = await Promise.all([path, ...inputs].map((name) => stat(name).catch(() => undefined)));
  if (existing?.isDirectory() || path.endsWith('/')) refuse('it is a folder; name a file');
  if (existing && read.some((input) => input?.ino === existing.ino && input.dev === existing.dev))
    refuse('it is an input of this command');
  await access(existing ? path : `${dirname(path)}/`, constants.W_OK).catch((error: unknown) =>
    refuse(`cannot write it: ${causeOf(error)}`),
  );
}

export async function writeOutput(path: string, content: string | Iterable<string>): Promise<void> {
  await writeFile(path, content).catch((error: unknown) => {
    throw new Error(`${path}: cannot write it: ${causeOf(error)}`);
  });
}
