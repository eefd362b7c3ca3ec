import { execFile, spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { InputError } from '../../../core/input-error.ts';
import { MODELS_FOLDER } from './model-files.ts';
import type { Message, Run } from './run.ts';

interface SolverListing {
  readonly id: string;
  readonly tags?: readonly string[];
}

const LISTING_TIMEOUT_MS = 30_000;

/** Throws an InputError unless the MiniZinc on the PATH has this solver. */
export async function requireNativeSolver(solver: string): Promise<void> {
  const listing = promisify(execFile)('minizinc', ['--solvers-json'], { timeout: LISTING_TIMEOUT_MS });
  const { stdout } = await listing.catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
    throw new InputError(
      `--solver ${solver} needs MiniZinc 2.6 or later on the PATH. Install it, or leave --solver out to use the embedded solvers`,
    );
  });
  const solvers = JSON.parse(stdout) as SolverListing[];
  const shortName = ({ id }: SolverListing): string => id.slice(id.lastIndexOf('.') + 1);
  if (solvers.some((each) => [each.id, shortName(each), ...(each.tags ?? [])].includes(solver))) return;
  throw new InputError(`MiniZinc has no solver "${solver}". It lists ${solvers.map(shortName).join(', ')}`);
}

/** Runs the MiniZinc on the PATH. */
export async function runNative({ model, data, flags, signal, onMessage }: Run): Promise<void> {
  const child = spawn('minizinc', [
    '--json-stream',
    ...flags(),
    join(MODELS_FOLDER, `${model}.mzn`),
    '--input-from-stdin',
  ]);
  await new Promise<void>((resolve, reject) => {
    signal.addEventListener('abort', () => {
      // MiniZinc passes the signal on to its solver, and removes its temporary files.
      child.kill('SIGTERM');
      for (const stream of child.stdio) stream?.destroy();
      child.unref();
      resolve();
    });
    child.on('error', reject);
    child.on('close', (code) => {
      if (!signal.aborted) onMessage({ type: 'exit', code: code ?? -1 });
      resolve();
    });
    child.stderr.setEncoding('utf8').on('data', (value: string) => onMessage({ type: 'stderr', value }));
    createInterface(child.stdout).on('line', (line) => {
      if (!signal.aborted && line.startsWith('{"type"')) onMessage(JSON.parse(line) as Message);
    });
    // A MiniZinc that ends without reading its data says why on its other streams.
    child.stdin.on('error', () => {}).end(data);
  });
}
