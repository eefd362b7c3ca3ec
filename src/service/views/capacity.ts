import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { coalesce, messageOf } from '../../controller/clock.ts';
import { Refusal } from '../../controller/context.ts';
import type { Engine } from '../../controller/engine.ts';
import type { Cluster } from '../../core/cluster.ts';
import { memoize } from '../../core/collections.ts';
import { siblingModule } from '../../core/sibling-module.ts';
import { type RuleModule, ruleModules } from '../../plugin/rule/load.ts';
import type { Rule } from '../../rules/catalogue.ts';
import type { CapacityView } from './schemas.ts';

const DEADLINE_MS = 30_000;
/** However many pages are open, there is this much rest between surveys. */
const REST_MS = 3000;
/** The thread ends once no page has asked for this long. */
const IDLE_MS = 90_000;

export interface CapacityTask {
  readonly cluster: Cluster;
  readonly rules: readonly Rule[];
  readonly modules: readonly RuleModule[];
}

async function taskOf({ observer, tracker, rules }: Engine): Promise<CapacityTask> {
  const { cluster } = observer.latest ?? (await observer.fresh());
  return {
    cluster: { ...cluster, vms: cluster.vms.map(tracker.completed) },
    rules: rules.list().flatMap(({ rule, fault }) => (fault === undefined ? rule : [])),
    modules: ruleModules(),
  };
}

/**
 * Callers that wait at the same time share one survey. It runs in a thread: on a large cluster under N+1 it takes
 * seconds, which the controller cannot spare.
 */
export const capacitySurveyOf = memoize((engine: Engine) => {
  let worker: Worker | undefined;
  let rested: Promise<unknown> | undefined;
  let idleTimer: NodeJS.Timeout | undefined;
  const endThread = (): void => {
    void worker?.terminate();
    worker = undefined;
  };
  return coalesce(async (): Promise<CapacityView> => {
    await rested;
    const task = await taskOf(engine);
    const signal = AbortSignal.timeout(DEADLINE_MS);
    clearTimeout(idleTimer);
    worker ??= new Worker(siblingModule(import.meta.url, 'capacity-worker'));
    const answered = once(worker, 'message', { signal }) as Promise<[CapacityView]>;
    worker.unref();
    worker.postMessage(task);
    try {
      return (await answered)[0];
    } catch (error) {
      endThread();
      throw new Refusal(503, signal.aborted ? 'it takes too long here; run "vmshift capacity"' : messageOf(error));
    } finally {
      rested = sleep(REST_MS, undefined, { ref: false });
      idleTimer = setTimeout(endThread, IDLE_MS).unref();
    }
  });
});
