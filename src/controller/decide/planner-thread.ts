import { Worker } from 'node:worker_threads';
import type { Planner } from './plan-with-fallbacks.ts';
import type { Cluster } from '../../core/cluster.ts';
import { InputError } from '../../core/input-error.ts';
import { siblingModule } from '../../core/sibling-module.ts';
import type { PlanOptions, PlanResult, Progress } from '../../planner/options.ts';
import { type RuleModule, ruleModules } from '../../plugin/rule/load.ts';
import type { Goal } from '../../rules/goal.ts';

export type PlannerRequest =
  | {
      readonly id: number;
      readonly cluster: Cluster;
      readonly goal: Goal;
      readonly options: PlanOptions;
      readonly modules: readonly RuleModule[];
    }
  | { readonly id: number; readonly abort: true };

export type PlannerReply = { readonly id: number } & (
  | { readonly progress: Progress }
  | { readonly result: PlanResult }
  | { readonly error: string; readonly isInput: boolean }
);

/** Plans in another thread, so that a search never delays a request, and one that dies costs only its round. */
export function plannerThread(): { readonly plan: Planner; close(): Promise<void> } {
  const listeners = new Map<number, (reply: PlannerReply) => void>();
  let worker: Worker | undefined;
  let lastId = 0;

  function start(): Worker {
    let cause = 'it was stopped';
    return new Worker(siblingModule(import.meta.url, 'planner-worker'))
      .on('message', (reply: PlannerReply) => listeners.get(reply.id)?.(reply))
      .on('error', (error) => (cause = error.message))
      .on('exit', () => {
        worker = undefined;
        for (const [id, listener] of listeners) listener({ id, error: `the planner died: ${cause}`, isInput: false });
      });
  }

  const plan: Planner = (cluster, goal, { signal, onProgress, ...options }) =>
    new Promise((resolve, reject) => {
      const id = ++lastId;
      const send = (request: PlannerRequest): void => (worker ??= start()).postMessage(request);
      const abort = (): void => send({ id, abort: true });
      send({ id, cluster, goal, options, modules: ruleModules() });
      listeners.set(id, (reply) => {
        if ('progress' in reply) return onProgress?.(reply.progress);
        listeners.delete(id);
        signal?.removeEventListener('abort', abort);
        if ('result' in reply) resolve(reply.result);
        else reject(reply.isInput ? new InputError(reply.error) : new Error(reply.error));
      });
      if (signal?.aborted) abort();
      else signal?.addEventListener('abort', abort);
    });
  return {
    plan,
    async close() {
      await worker?.terminate();
    },
  };
}
