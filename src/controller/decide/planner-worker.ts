/** The thread that plans. See planner-thread.ts. */
import { getPriority, setPriority } from 'node:os';
import { parentPort } from 'node:worker_threads';
import { messageOf } from '../clock.ts';
import { InputError } from '../../core/input-error.ts';
import { plan } from '../../planner/plan.ts';
import { loadRuleModules } from '../../plugin/rule/load.ts';
import type { PlannerReply, PlannerRequest } from './planner-thread.ts';

// A search takes every core, and the thread that answers requests must come first. Linux sets this for one thread, and those that it starts.
if (process.platform === 'linux') setPriority(Math.min(19, getPriority() + 10));

const searches = new Map<number, AbortController>();
const reply = (message: PlannerReply): void => parentPort!.postMessage(message);

parentPort!.on('message', (request: PlannerRequest) => {
  const { id } = request;
  if ('abort' in request) return searches.get(id)?.abort();
  const search = new AbortController();
  searches.set(id, search);
  loadRuleModules(request.modules)
    .then(() =>
      plan(request.cluster, request.goal, {
        ...request.options,
        signal: search.signal,
        onProgress: (progress) => reply({ id, progress }),
      }),
    )
    .then((result) => reply({ id, result }))
    .catch((error: unknown) => reply({ id, error: messageOf(error), isInput: error instanceof InputError }))
    .finally(() => searches.delete(id));
});
