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

export interface CapacityTask {
  readonly cluster: Cluster;
  readonly rules: readonly Rule[];
  readonly modules: readonly RuleModule[];
}

/** In a thread: on a large cluster under N+1 it takes seconds, which the controller cannot spare. */
async function survey({ observer, tracker, rules }: Engine): Promise<CapacityView> {
  const { cluster } = observer.latest ?? (await observer.fresh());
  const workerData: CapacityTask = {
    cluster: { ...cluster, vms: cluster.vms.map(tracker.completed) },
    rules: rules.list().flatMap(({ rule, fault }) => (fault === undefined ? rule : [])),
    modules: ruleModules(),
  };
  const worker = new Worker(siblingModule(import.meta.url, 'capacity-worker'), { workerData });
  const signal = AbortSignal.timeout(DEADLINE_MS);
  const answered = once(worker, 'message', { signal }) as Promise<[CapacityView]>;
  worker.unref();
  try {
    return (await answered)[0];
  } catch (error) {
    throw new Refusal(503, signal.aborted ? 'it takes too long here; run "vmshift capacity"' : messageOf(error));
  } finally {
    await worker.terminate();
  }
}

/** Callers that wait at the same time share one survey. */
export const capacitySurveyOf = memoize((engine: Engine) => {
  let rested: Promise<unknown> | undefined;
  return coalesce(async () => {
    await rested;
    return survey(engine).finally(() => (rested = sleep(REST_MS, undefined, { ref: false })));
  });
});
