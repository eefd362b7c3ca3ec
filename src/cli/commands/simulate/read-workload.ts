import { dirname } from 'node:path';
import { InputError } from '../../../core/input-error.ts';
import { LIMITS } from '../../../rules/input/limits.ts';
import type { Scenario } from '../../../rules/scenario.ts';
import type { WorkloadArguments } from './workload-options.ts';

export interface ReadWorkload {
  readonly scenario: Scenario;
  readonly path: string;
  /** Where the policies that the scenario itself names are looked for. */
  readonly directory: string;
}

export async function readWorkload(args: WorkloadArguments): Promise<ReadWorkload> {
  const paths = [args.scenario, args.swf, args.planetlab].flat().filter((path) => path !== undefined);
  if (paths.length !== 1)
    throw new InputError('give one thing to simulate: a scenario file, --swf FILE or --planetlab PATH');
  const { hosts } = args;
  if (hosts !== undefined && !(Number.isInteger(hosts) && hosts >= 1 && hosts <= LIMITS.hosts)) {
    throw new InputError(`--hosts: expected a whole number from 1 to ${LIMITS.hosts}`);
  }
  const scenario = await read(args);
  return {
    scenario: args.instant ? { ...scenario, physics: { ...scenario.physics, instant: true } } : scenario,
    path: paths[0],
    directory: dirname(paths[0]),
  };
}

async function read({ scenario, swf, planetlab, hosts }: WorkloadArguments): Promise<Scenario> {
  if (swf !== undefined) return (await import('../../../formats/workloads/swf.ts')).readSwf(swf, { hosts });
  if (planetlab !== undefined)
    return (await import('../../../formats/workloads/planetlab.ts')).readPlanetLab(planetlab, { hosts });
  if (hosts !== undefined) throw new InputError('--hosts goes with a trace; a scenario file lists its own hosts');
  if (/\.swf(\.gz)?$/i.test(scenario!)) throw new InputError(`${scenario}: give a trace as --swf ${scenario}`);
  return (await import('../../../formats/workloads/scenario-file.ts')).readScenarioFile(scenario!);
}
