import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { setFlagsFromString } from 'node:v8';
import { Worker } from 'node:worker_threads';
import { siblingModule } from '../../../core/sibling-module.ts';
import type { WorkerSetup } from './embedded-worker.ts';
import { modelFiles } from './model-files.ts';
import type { Message, Run } from './run.ts';

declare const WebAssembly: { compile(bytes: Uint8Array): Promise<object> };

const START_UP_TIMEOUT_MS = 60_000;
/** A row of HiGHS's progress: a letter for a new solution, three counts of nodes, the share explored, and the bound. */
const HIGHS_PROGRESS = /^ [A-Za-z ] +(?:\d+[km]? +){3}[\d.]+% +(\S+) /;
const require = createRequire(import.meta.url);
let compiling: Promise<object> | undefined;

/**
 * V8 would spend two seconds of CPU on optimising this module during the first solve, which takes half a second
 * without that, and later solves gain next to nothing. It reads the choice when it compiles a module, so others keep theirs.
 */
async function compile(): Promise<object> {
  const bytes = await readFile(require.resolve('minizinc/minizinc.wasm'));
  setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering');
  return WebAssembly.compile(bytes).finally(() => setFlagsFromString('--wasm-dynamic-tiering'));
}

/** What the solvers say past MiniZinc's JSON stream: HiGHS its bound, and Chuffed that it has refuted a model while reading it. */
function translated(message: Message): Message {
  if (message.type !== 'stdout' && message.type !== 'stderr') return message;
  const progress = HIGHS_PROGRESS.exec(message.value);
  if (progress) return { type: 'statistics', statistics: { objectiveBound: Number(progress[1]) } };
  return message.value.trim() === '=====UNSATISFIABLE=====' ? { type: 'status', status: 'UNSATISFIABLE' } : message;
}

/** Runs the WebAssembly build in a worker of its own: Chuffed gives wrong answers in one that has been used before. */
export async function runEmbedded({ model, data, flags, signal, onMessage }: Run): Promise<void> {
  compiling ??= compile();
  const workerData: WorkerSetup = { compiled: await compiling };
  if (signal.aborted) return;
  const worker = new Worker(siblingModule(import.meta.url, 'embedded-worker'), { workerData });
  let startUp: NodeJS.Timeout | undefined;
  try {
    await new Promise<void>((resolve, reject) => {
      startUp = setTimeout(() => reject(new Error('The embedded MiniZinc did not start')), START_UP_TIMEOUT_MS);
      signal.addEventListener('abort', () => resolve());
      worker.on('error', reject);
      worker.on('message', (message: Message) => {
        if (message.type === 'ready') {
          clearTimeout(startUp);
          const files = { ...modelFiles(), 'data.dzn': data };
          worker.postMessage({ jsonStream: true, args: [...flags(), `${model}.mzn`, 'data.dzn'], files });
        } else if (!signal.aborted) onMessage(translated(message));
        if (message.type === 'exit') resolve();
      });
      // The worker reads the file at `wasmURL` but instantiates the shared module, so the smaller file stands in.
      const dataURL = require.resolve('minizinc/minizinc.data');
      worker.postMessage({ wasmURL: dataURL, dataURL });
    });
  } finally {
    clearTimeout(startUp);
    worker.removeAllListeners('message').unref();
    void worker.terminate();
  }
}
