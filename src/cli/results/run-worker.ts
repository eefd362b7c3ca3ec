/** A thread that makes a study's runs, one at a time. See run-pool.ts. */
import { parentPort, workerData } from 'node:worker_threads';
import { loadRuleModules } from '../../plugin/rule/load.ts';
import type { RunThreadData } from './run-pool.ts';
import { runOnce, type RunRequest } from './runs.ts';

const port = parentPort!;
const { scenario, rules } = workerData as RunThreadData;
await loadRuleModules(rules);

// A failure ends the thread, and reaches the pool as its error.
port.on('message', (request: RunRequest) => {
  void runOnce(scenario, request, {}).then(({ kept }) => port.postMessage(kept));
});
port.postMessage('ready');
