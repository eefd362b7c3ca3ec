import { basename } from 'node:path';
import type { Fact, Report, RunPicture } from '../../formats/report/data.ts';
import type { ReadWorkload } from '../commands/simulate/read-workload.ts';
import { counted } from '../terminal.ts';
import type { Results } from './exports.ts';
import { metricTable, unfinishedWarnings } from './metric-table.ts';
import { provenanceFacts } from './provenance.ts';

/** The first six of these that a workload has. */
const HEADLINE = [
  'completedJobs',
  'meanWaitSeconds',
  'meanCompletionSeconds',
  'makespanSeconds',
  'cpuUtilisation',
  'energyKWh',
  'overloadedShare',
  'contextSwitches',
  'actions',
];

const nameOf = (path: string): string => (path === '-' ? 'standard input' : basename(path));

/** It takes the place of an earlier run's page, which would otherwise be read as this one's. */
export function failureReport(
  { path }: ReadWorkload,
  { provenance }: Results,
  pictures: readonly RunPicture[],
  failure: string,
): Report {
  return {
    title: `A failed run on ${nameOf(path)}`,
    subtitle: 'There are no figures.',
    headline: [],
    warnings: [failure],
    runs: pictures.length > 0 ? pictures : undefined,
    provenance: provenanceFacts(provenance),
  };
}

export function runsReport(
  { path, scenario: { cluster, jobs = [] } }: ReadWorkload,
  { provenance, runs, metrics: chosen }: Results,
  pictures: readonly RunPicture[],
): Report {
  const metrics = metricTable(runs, chosen);
  const { policies, rows } = metrics;
  const seeds =
    runs.length === policies.length ? `Seed ${runs[0].seed}` : `Seeds ${runs[0].seed} to ${runs.at(-1)!.seed}`;
  const load = jobs.length > 0 ? counted(jobs.length, 'job') : counted(cluster.vms.length, 'VM');
  const headline = (chosen ? rows : HEADLINE.flatMap((key) => rows.filter((row) => row.key === key))).slice(0, 6);
  return {
    title: `${policies.join(' vs ')} on ${nameOf(path)}`,
    subtitle: `${load} on ${counted(cluster.hosts.length, 'simulated host')}. ${seeds}.`,
    headline: policies.length > 1 ? [] : headline.map(({ label, cells }): Fact => [label, cells[0].text]),
    warnings: unfinishedWarnings(runs),
    metrics,
    compared: policies.length > 1 ? headline.map(({ key }) => key) : undefined,
    runs: pictures,
    provenance: provenanceFacts(provenance),
  };
}
