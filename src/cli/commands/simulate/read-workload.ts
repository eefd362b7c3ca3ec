import { dirname } from 'node:path';
import { InputError } from '../../../core/input-error.ts';
import { parseSeconds } from '../../../core/units.ts';
import { LIMITS } from '../../../rules/input/limits.ts';
import type { Scenario } from '../../../rules/scenario.ts';
import { measuredFromSeconds, windowOf, withLoad } from '../../../simulator/workload/reshape.ts';
import type { WorkloadArguments } from './workload-options.ts';

const LOAD = { least: 0.01, most: 100 };

export interface ReadWorkload {
  readonly scenario: Scenario;
  /** The trace, if there is one, and else the scenario. */
  readonly path: string;
  readonly inputs: readonly string[];
  /** Where the policies that the scenario itself names are looked for. */
  readonly directory: string;
  /** Those that were given, as understood. */
  readonly options: Readonly<Record<string, unknown>>;
}

export async function readWorkload(args: WorkloadArguments): Promise<ReadWorkload> {
  const traces = [args.swf, args.planetlab].flat().filter((path) => path !== undefined);
  const inputs = args.scenario === undefined ? traces : [...traces, args.scenario];
  if (inputs.length === 0 || traces.length > 1)
    throw new InputError('give one thing to simulate: a scenario file, --swf FILE or --planetlab PATH');
  const { hosts, load, instant = false, 'wall-times': wallTimes } = args;
  if (hosts !== undefined && !(Number.isInteger(hosts) && hosts >= 1 && hosts <= LIMITS.hosts)) {
    throw new InputError(`--hosts: expected a whole number from 1 to ${LIMITS.hosts}`);
  }
  if (load !== undefined && !(load >= LOAD.least && load <= LOAD.most))
    throw new InputError(`--load: expected one factor from ${LOAD.least} to ${LOAD.most}, such as 1.5`);
  const [fromSeconds, toSeconds, warmUpSeconds] = (['from', 'to', 'warm-up'] as const).map((key) => timeOf(args, key));

  let scenario = await read(args);
  if ((fromSeconds ?? toSeconds) !== undefined) scenario = windowOf(scenario, { fromSeconds, toSeconds });
  if (load !== undefined) scenario = withLoad(scenario, load);
  if (warmUpSeconds !== undefined) scenario = { ...scenario, warmUpSeconds };
  if (instant) scenario = { ...scenario, physics: { ...scenario.physics, instant } };
  // It refuses a warm-up that is too long.
  measuredFromSeconds(scenario);
  return {
    scenario,
    path: inputs[0],
    inputs,
    directory: dirname(inputs.at(-1)!),
    options: { hosts, instant, fromSeconds, toSeconds, load, warmUpSeconds, wallTimes },
  };
}

function timeOf(args: WorkloadArguments, option: 'from' | 'to' | 'warm-up'): number | undefined {
  if (args[option] === undefined) return undefined;
  const parsed = parseSeconds(args[option]);
  if ('fault' in parsed) throw new InputError(`--${option}: ${parsed.fault}`);
  return parsed.value;
}

async function read({
  scenario: path,
  swf,
  planetlab,
  hosts,
  'wall-times': wallTimes,
}: WorkloadArguments): Promise<Scenario> {
  const on = path === undefined ? undefined : await readScenario(path, hosts, (swf ?? planetlab) !== undefined);
  if (swf !== undefined)
    return (await import('../../../formats/workloads/swf.ts')).readSwf(swf, { hosts, wallTimes, on });
  if (planetlab !== undefined)
    return (await import('../../../formats/workloads/planetlab.ts')).readPlanetLab(planetlab, { hosts, on });
  if (!wallTimes) return on!;
  return {
    ...on!,
    jobs: on!.jobs?.map((job) => ({ ...job, wallTimeSeconds: job.wallTimeSeconds ?? job.estimateSeconds })),
  };
}

async function readScenario(path: string, hosts: number | undefined, forTrace: boolean): Promise<Scenario> {
  if (hosts !== undefined) throw new InputError('--hosts goes with a trace; a scenario file lists its own hosts');
  if (/\.swf(\.gz)?$/i.test(path)) throw new InputError(`${path}: give a trace as --swf ${path}`);
  return (await import('../../../formats/workloads/scenario-file.ts')).readScenarioFile(path, { forTrace });
}
