/** Planners side by side on cluster files. Each has the whole machine, and the same time. */
import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { Instance } from '../instances.ts';
import {
  type Bench,
  checkWithVmshift,
  failureOf,
  firstPlanSeconds,
  limitFor,
  node,
  planCommand,
  run,
} from '../runs.ts';
import { type Cell, fixed, startTable } from '../table.ts';

export const PLANNERS = ['no-flags', 'library', 'controller', 'auto', 'search', 'minizinc', 'cp-sat'] as const;
export type Planner = (typeof PLANNERS)[number];

/** What a planner prints besides its actions. The controller times its own round. */
interface Written {
  readonly lowerBound: number;
  readonly seconds?: number;
}

const PEER = fileURLToPath(new URL('../../../../experiments/bench/everyday/cpsat.py', import.meta.url));

export function requireOrTools(python: string): void {
  try {
    execFileSync(python, ['-c', 'import ortools'], { stdio: 'ignore' });
  } catch (cause) {
    throw new Error(`cp-sat needs OR-Tools: ${python} -m pip install ortools, or name a --python that has it`, {
      cause,
    });
  }
}

function commandOf(planner: Planner, bench: Bench, instance: Instance, python: string): string[] {
  const seconds = limitFor(bench, instance);
  if (planner === 'cp-sat') return [python, PEER, instance.path, `${seconds}`];
  if (planner === 'library' || planner === 'controller')
    return [...node(`everyday/${planner}.js`), instance.path, `${bench.seed}`];
  const flags = planner === 'no-flags' ? [] : [`--time-limit=${seconds}s`, `--engine=${planner}`];
  return planCommand(bench, instance, '--format=json', ...flags);
}

/** Gives false if a plan of vmshift's was refused, or vmshift failed. */
export async function comparePlanners(
  bench: Bench,
  instances: Iterable<Instance>,
  planners: readonly Planner[],
  python: string,
): Promise<boolean> {
  const heading = ['Time (s)', 'First plan (s)', 'Cost', 'Bound', 'Gap', 'Peak MiB', 'Plan KiB', 'Plan'];
  const row = startTable('Instance', 'VMs', 'Planner', ...heading);
  const summary: Cell[][] = [];
  let sound = true;
  for (const instance of instances) {
    const results: Cell[] = [];
    for (const planner of planners) {
      const done = await run(bench, instance, commandOf(planner, bench, instance, python));
      const start = [instance.name, instance.vms, planner];
      const firstPlan = fixed(firstPlanSeconds(done));
      if (done.status !== 0) {
        const isUnstated = planner === 'controller' && done.status === 2;
        const failure = isUnstated ? `not run: ${done.messages[0]}` : failureOf(done);
        sound &&= planner === 'cp-sat' || isUnstated || [3, 4].includes(done.status ?? -1);
        row(...start, fixed(done.seconds), firstPlan, '-', '-', '-', done.peakMiB, '-', failure);
        results.push(failure.split(':')[0]);
        continue;
      }
      const { cost = NaN, fault } = await checkWithVmshift(instance, done);
      const { lowerBound, seconds = done.seconds } = JSON.parse(readFileSync(done.planPath, 'utf8')) as Written;
      const gap = `${(cost > 0 ? 100 * (1 - lowerBound / cost) : 0).toFixed(1)}%`;
      const verdict = fault ? `refused: ${fault}` : cost === lowerBound ? 'valid, optimal' : 'valid';
      sound &&= planner === 'cp-sat' || !fault;
      const planKiB = statSync(done.planPath).size / 1024;
      row(...start, fixed(seconds), firstPlan, cost, lowerBound, gap, done.peakMiB, planKiB, verdict);
      results.push(fault ? 'refused' : `${cost.toLocaleString('en')} (${gap}, ${seconds.toFixed(1)} s)`);
    }
    summary.push([instance.name, ...results]);
  }
  if (planners.length > 1) {
    const total = startTable('Cost (gap, time)', ...planners);
    for (const cells of summary) total(...cells);
  }
  return sound;
}
