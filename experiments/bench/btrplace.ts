import { execFileSync } from 'node:child_process';
import { existsSync, renameSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The newest on Maven Central. */
export const BTRPLACE_VERSION = '1.10.2';

const SOURCES = fileURLToPath(new URL('../../../experiments/bench/btrplace', import.meta.url));
const JARS = fileURLToPath(new URL(`btrplace-${BTRPLACE_VERSION}`, import.meta.url));

function run(program: string, ...args: string[]): void {
  try {
    execFileSync(program, args, { cwd: SOURCES, stdio: ['ignore', 2, 2] });
  } catch (cause) {
    throw new Error(`${program} failed. BtrPlace needs a JDK and Maven; --no-btrplace leaves it out.`, { cause });
  }
}

/** Fetches BtrPlace once, compiles the harness into `folder`, and gives the command that runs it. */
export function prepareHarness(folder: string): string[] {
  if (!existsSync(JARS)) {
    console.error(`Fetching BtrPlace ${BTRPLACE_VERSION} from Maven Central...`);
    const partial = `${JARS}.partial`;
    rmSync(partial, { recursive: true, force: true });
    const goals = ['dependency:copy', 'dependency:copy-dependencies'];
    run('mvn', '-q', '-B', ...goals, `-Dbtrplace.version=${BTRPLACE_VERSION}`, `-DoutputDirectory=${partial}`);
    renameSync(partial, JARS);
  }
  run('javac', '-cp', join(JARS, '*'), '-d', folder, 'Harness.java');
  // Java's default collector has a quarter of the memory, and favours short pauses over getting done.
  return [
    'java',
    '-XX:+UseParallelGC',
    '-XX:MaxRAMPercentage=50',
    '-cp',
    [folder, join(JARS, '*')].join(delimiter),
    'Harness',
  ];
}
