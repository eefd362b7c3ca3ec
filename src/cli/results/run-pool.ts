import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { range } from '../../core/collections.ts';
import { siblingModule } from '../../core/sibling-module.ts';
import { type RuleModule, ruleModules } from '../../plugin/rule/load.ts';
import type { Scenario } from '../../rules/scenario.ts';
import type { SimulationProgress } from '../../simulator/simulate.ts';
import { type KeptRun, runOnce, type RunRequest } from './runs.ts';

export interface RunThreadData {
  readonly scenario: Scenario;
  readonly rules: readonly RuleModule[];
}

/**
 * Makes the runs on this thread and `workers - 1` others, and gives them in the order asked for. It ends with the first
 * in that order whose policy went wrong, so the number of threads changes no result. Progress is of this thread's runs.
 */
export async function runAll(
  scenario: Scenario,
  requests: readonly RunRequest[],
  workers: number,
  onProgress: (progress: SimulationProgress, index: number) => void,
): Promise<KeptRun[]> {
  const kept: KeptRun[] = [];
  const over = new AbortController();
  const workerData: RunThreadData = { scenario, rules: ruleModules() };
  const threads = range(Math.min(workers, requests.length) - 1).map(
    () => new Worker(siblingModule(import.meta.url, 'run-worker'), { workerData }),
  );
  let [taken, done, needed] = [0, 0, requests.length];
  try {
    await new Promise<void>((resolve, reject) => {
      const work = async (run: (index: number) => Promise<KeptRun>): Promise<void> => {
        while (taken < needed && !over.signal.aborted) {
          const index = taken++;
          kept[index] = await run(index);
          if (kept[index].summary.policyFault) needed = Math.min(needed, index + 1);
          while (kept[done]) done++;
          if (done >= needed) resolve();
        }
      };
      for (const thread of threads) {
        const ask = async (index: number): Promise<KeptRun> => {
          thread.postMessage(requests[index]);
          return (await once(thread, 'message'))[0] as KeptRun;
        };
        // A short study is over before a thread is ready, and does not wait for it.
        thread.on('error', reject).once('message', () => void work(ask).catch(reject));
      }
      work(async (index) => {
        const hooks = {
          signal: over.signal,
          onProgress: (progress: SimulationProgress) => onProgress(progress, index),
        };
        return (await runOnce(scenario, requests[index], hooks)).kept;
      }).catch(reject);
    });
    return kept.slice(0, needed);
  } finally {
    over.abort();
    await Promise.all(threads.map((thread) => thread.terminate()));
  }
}
