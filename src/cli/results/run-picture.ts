import { type GanttJob, PICTURED_GAUGES, type RunPicture } from '../../formats/report/data.ts';
import { hostChanges } from '../../formats/report/host-changes.ts';
import { compile } from '../../rules/compile.ts';
import type { ContextSwitch, JobRecord, SimulationResult } from '../../simulator/metrics/result.ts';
import { switchLine } from '../commands/simulate/simulation-text.ts';
import { counted } from '../terminal.ts';
import { clockTime } from './figures.ts';

const MOST_SWITCHES = 40;

/** Keeps a run's largest context switches, and of equal ones the earliest, so that any run fits in a page. */
export function keepLargest(kept: ContextSwitch[], latest: ContextSwitch): void {
  if (kept.push(latest) <= MOST_SWITCHES) return;
  const sizes = kept.map(({ plan }) => plan.actions.length);
  kept.splice(sizes.lastIndexOf(Math.min(...sizes)), 1);
}

function ganttJob(job: JobRecord): GanttJob {
  const { name, vms, owner, outcome, reason, waitSeconds, completionSeconds } = job;
  const tenths = (seconds: number): number => Math.round(10 * seconds) / 10;
  const summary = [
    counted(vms, 'VM') + (owner === undefined ? '' : ` of ${owner}`),
    waitSeconds !== undefined && `waited ${clockTime(waitSeconds)}`,
    outcome === 'completed' ? `completed in ${clockTime(completionSeconds!)}` : outcome + (reason ? `: ${reason}` : ''),
  ];
  return {
    name,
    summary: summary.filter(Boolean).join(', '),
    unmet: outcome === 'completed' ? undefined : { outcome, reason: reason ?? 'it was still running' },
    spans: job.spans.map(({ state, fromSeconds, toSeconds }) => [state, tenths(fromSeconds), tenths(toSeconds)]),
  };
}

function switchPicture(contextSwitch: ContextSwitch): RunPicture['switches'][number] {
  const { cluster, goal, plan, results } = contextSwitch;
  const wentWell = results.every(({ status }) => status === 'done');
  const actions = wentWell
    ? plan.actions
    : results.map(({ action, status, message }) => ({ ...action, status, message }));
  // As the controller read the goal: a rule may name a later job's VM, and a failure may have left a job half started.
  const { resources } = compile(cluster, goal, 'cost', { live: true });
  return {
    label: switchLine(contextSwitch).trim(),
    picture: { actions, barriers: plan.barriers, joins: plan.joins, effect: hostChanges(cluster, resources, actions) },
  };
}

export function runPicture(result: SimulationResult, switches: readonly ContextSwitch[]): RunPicture {
  const { policy, seed, series = [], jobRecords, contextSwitches } = result;
  const gauges = PICTURED_GAUGES.map((gauge) => [gauge, series.map((sample) => sample[gauge])]);
  return {
    policy,
    seed,
    seconds: [series[0]?.fromSeconds ?? 0, ...series.map(({ toSeconds }) => toSeconds)],
    gauges: Object.fromEntries(gauges) as RunPicture['gauges'],
    jobs: jobRecords.map(ganttJob),
    unusableRecords:
      result.jobs.skipped - jobRecords.filter(({ outcome, warmUp }) => outcome === 'skipped' && !warmUp).length,
    contextSwitches,
    switches: switches.map(switchPicture),
  };
}
