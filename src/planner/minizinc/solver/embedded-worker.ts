// Runs the `minizinc` package's browser worker under worker_threads. This leans on the package's internals, which is
// why package.json pins its exact version.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { compileFunction } from 'node:vm';
import { parentPort, workerData } from 'node:worker_threads';

export interface WorkerSetup {
  /** The WebAssembly.Module that all workers share, so that code is compiled and optimised only once. */
  readonly compiled: object;
}

declare const WebAssembly: { Instance: new (module: object, imports: object) => object };

const { compiled } = workerData as WorkerSetup;
const port = parentPort!;
const require = createRequire(import.meta.url);
const script = require.resolve('minizinc/minizinc-worker.js');

const browserScope = {
  require,
  __dirname: dirname(script),
  addEventListener: (_type: string, listener: (event: { data: unknown }) => void) =>
    port.on('message', (data: unknown) => listener({ data })),
  postMessage: (message: unknown) => port.postMessage(message),
  // The script only logs a failure to start. A crash in a solve is also posted, with an exit code.
  console: {
    log() {},
    warn() {},
    error: (cause: unknown) => port.postMessage({ type: 'stderr', value: String(cause) }),
  },
  WebAssembly: Object.create(WebAssembly, {
    instantiate: {
      value: (_bytes: unknown, imports: object) => ({ instance: new WebAssembly.Instance(compiled, imports) }),
    },
  }) as object,
};

compileFunction(readFileSync(script, 'utf8'), Object.keys(browserScope))(...Object.values(browserScope));
