import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir, totalmem } from 'node:os';
import { join } from 'node:path';
import yargs, { type Argv } from 'yargs';
import { hideBin } from 'yargs/helpers';
import { BTRPLACE_VERSION, prepareHarness } from './btrplace.ts';
import { compare } from './compare.ts';
import { compareBalancers } from './everyday/balancing.ts';
import { comparePlanners, type Planner, PLANNERS, requireOrTools } from './everyday/compare.ts';
import { requireHbal } from './everyday/hbal.ts';
import { SHAPE_NAMES } from './everyday/shapes.ts';
import {
  ALL_FAMILIES,
  type AnyFamily,
  generated,
  generatedSet,
  type Instance,
  instancesAt,
  instancesOf,
} from './instances.ts';
import type { Bench } from './runs.ts';
import { overhead, scaling } from './speed.ts';

const folder = mkdtempSync(join(tmpdir(), 'vmshift-bench-'));
process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
process.once('SIGINT', () => process.exit(130));

const positive =
  (name: string) =>
  (written: string | number): number => {
    const value = Number(String(written).replace(/s$/, ''));
    if (value > 0 && value < Infinity) return value;
    throw new Error(`${name} must be a number above 0, not ${written}`);
  };

const withPaths = <T>(parser: Argv<T>, kinds = 'BtrPlace instances'): Argv<T & { paths: string[] }> =>
  parser.positional('paths', {
    describe: `${kinds}, or folders of them`,
    type: 'string',
    array: true,
    default: [] as string[],
    defaultDescription: 'the generated families',
  });

function begin({ timeLimit, seed }: { timeLimit?: number; seed: number }, more = ''): Bench {
  const memoryGiB = Math.round(totalmem() / 2 ** 30);
  console.log(
    `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memoryGiB} GiB, Node ${process.version}${more}, seed ${seed}.`,
  );
  return { folder, limitSeconds: timeLimit, seed };
}

const chosen = ({ paths, seed }: { paths: string[]; seed: number }): Iterable<Instance> =>
  instancesOf(paths, seed, folder);
const EVERYDAY_LIMIT_SECONDS = 10;
const ROUNDS = { describe: 'Runs to take the median of', default: 5, coerce: positive('--rounds') };

const sizes = (
  usual: number[],
): { describe: string; array: true; default: number[]; coerce: (written: number[]) => number[] } => ({
  describe: 'The sizes of the generated instances',
  array: true,
  default: usual,
  coerce: (written) => written.map(positive('--hosts')),
});

interface Choices {
  paths: string[];
  family: AnyFamily[];
  hosts: number[];
  planner: Planner[];
  python: string;
}

const withChoices = <T>(parser: Argv<T>, family: AnyFamily[], hosts: number[], planner: Planner[]): Argv<T & Choices> =>
  withPaths(parser, 'Cluster files or BtrPlace instances').options({
    family: { describe: 'Of the instances to generate', array: true, choices: ALL_FAMILIES, default: family },
    hosts: sizes(hosts),
    planner: {
      describe:
        'The defaults of the command, the library or the controller; an engine with the time limit; or the peer',
      array: true,
      choices: PLANNERS,
      default: planner,
    },
    python: { describe: 'A Python with OR-Tools, for cp-sat', type: 'string', default: 'python3' },
  }) as Argv<T & Choices>;

async function sideBySide(options: Choices & { timeLimit?: number; seed: number }): Promise<void> {
  const { paths, family, hosts, planner, python, seed, timeLimit = EVERYDAY_LIMIT_SECONDS } = options;
  if (planner.includes('cp-sat')) requireOrTools(python);
  const instances = paths.length > 0 ? await instancesAt(paths) : generatedSet(family, hosts, seed, folder);
  if (!(await comparePlanners(begin({ timeLimit, seed }), instances, planner, python))) process.exitCode = 1;
}

await yargs(hideBin(process.argv))
  .scriptName('npm run bench --')
  .option('time-limit', {
    describe: 'Seconds for each run of each planner',
    type: 'string',
    defaultDescription: '10 up to 50 hosts, 20 up to 200, then 60; always 10 for everyday and shapes',
    coerce: positive('--time-limit'),
  })
  .option('seed', { describe: 'Of the generated instances and of the search', type: 'number', default: 1 })
  .command(
    ['compare [paths..]', '$0'],
    'vmshift, first-fit decreasing and BtrPlace side by side',
    (parser) =>
      withPaths(parser).option('btrplace', { describe: '--no-btrplace needs no Java', type: 'boolean', default: true }),
    async (options) => {
      const harness = options.btrplace ? prepareHarness(folder) : undefined;
      const bench = begin(options, harness && `, BtrPlace ${BTRPLACE_VERSION}`);
      if (!(await compare(bench, chosen(options), harness))) process.exitCode = 1;
    },
  )
  .command(
    'overhead <paths..>',
    'vmshift plan against a process that only unzips and parses the file',
    (parser) => withPaths(parser).option('rounds', ROUNDS),
    (options) => overhead(begin(options), chosen(options), options.rounds),
  )
  .command(
    'scaling',
    'Time and memory at one size, and at ten times that',
    (parser) =>
      parser
        .option('hosts', { describe: 'The smaller size', default: 5000, coerce: positive('--hosts') })
        .option('rounds', { ...ROUNDS, default: 3 }),
    (options) => scaling(begin(options), options.hosts, options.rounds),
  )
  .command(
    'everyday [paths..]',
    'vmshift with and without its models, and CP-SAT, on everyday cluster files',
    (parser) =>
      withChoices(
        parser,
        ['hotspots', 'affinity', 'consolidate', 'switch'],
        [4, 12, 40, 200, 1000],
        ['no-flags', 'auto', 'search'],
      ),
    (options) => sideBySide(options),
  )
  .command(
    'shapes [paths..]',
    'Roomy clusters with one kind of rule or job in bulk',
    (parser) => withChoices(parser, SHAPE_NAMES, [1000, 10_000], ['no-flags']),
    (options) => sideBySide(options),
  )
  .command(
    'lopsided [paths..]',
    'vmshift and hbal, balancing with as many moves as there are hosts',
    (parser) =>
      withPaths(parser, 'Cluster files').options({
        hosts: sizes([12, 40, 200]),
        hbal: { describe: "Also run Ganeti's balancer, up to 40 hosts", type: 'boolean', default: false },
      }),
    async (options) => {
      const { paths, hosts, hbal, seed } = options;
      if (hbal) requireHbal();
      const instances = paths.length > 0 ? await instancesAt(paths) : generatedSet(['lopsided'], hosts, seed, folder);
      if (!(await compareBalancers(begin(options), instances, hbal))) process.exitCode = 1;
    },
  )
  .command(
    'generate <family> <hosts> <folder>',
    'Save a generated instance',
    (parser) =>
      parser
        .positional('family', { choices: ALL_FAMILIES, demandOption: true })
        .positional('hosts', { coerce: positive('hosts'), demandOption: true })
        .positional('folder', { type: 'string', demandOption: true }),
    (options) => {
      mkdirSync(options.folder, { recursive: true });
      console.log(generated(options.family, options.hosts, options.seed, options.folder).path);
    },
  )
  .strict()
  .version(false)
  .wrap(120)
  .fail((message, error) => {
    console.error(`bench: ${message ?? error.message}`);
    process.exit(message ? 2 : 1);
  })
  .parseAsync();
