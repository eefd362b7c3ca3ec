import { type RawSource, readBytes } from '../../../formats/source.ts';
import { CommandFailure, EXIT } from '../../exit.ts';

export function spentReading(name: string): CommandFailure {
  return new CommandFailure(`no plan found in time: reading ${name} took all of --time-limit`, EXIT.unsolved);
}

/** A pipe may stay open for ever. */
export async function readWithin(path: string, limitMs: number): Promise<RawSource> {
  if (path !== '-') return readBytes(path);
  const timer = setTimeout(
    () => process.stdin.destroy(spentReading('standard input')),
    Math.max(0, limitMs - performance.now()),
  );
  return readBytes(path).finally(() => clearTimeout(timer));
}
