import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const MAIN = fileURLToPath(new URL('../../src/cli/main.js', import.meta.url));
const TOKEN = 'a-token-for-the-benchmark';
/** Loaded into the controller: on SIGUSR2 it collects garbage and prints its memory. */
const PROBE =
  'data:text/javascript,process.on("SIGUSR2",()=>{gc();console.log(JSON.stringify(process.memoryUsage()))})';

export interface Status {
  readonly rounds: number;
  readonly jobs: Readonly<Record<'waiting' | 'running' | 'sleeping', number>>;
}

export interface Demo {
  /** Rejects unless the answer is a success. */
  call(method: string, path: string, body?: unknown): Promise<Buffer>;
  status(): Promise<Status>;
  /** The sum of a metric's series. */
  metric(name: string): Promise<number>;
  memory(): Promise<NodeJS.MemoryUsage>;
  stop(): Promise<void>;
}

/** Runs the built `vmshift serve --demo`, with its state on disk and its defaults but for `config`. */
export async function startDemo(hosts: number, speed: number, config: object = {}): Promise<Demo> {
  const directory = mkdtempSync(join(tmpdir(), 'vmshift-bench-'));
  const file = join(directory, 'vmshift.yaml');
  const service = { state: '.', logLevel: 'error', limits: { requestsPerSecond: 100_000 } };
  writeFileSync(file, JSON.stringify({ service, ...config }));
  const flags = ['--demo', '--port', '0', '--hosts', String(hosts), '--speed', String(speed), '--config', file];
  const child = spawn(process.execPath, ['--expose-gc', '--import', PROBE, MAIN, 'serve', ...flags], {
    env: { ...process.env, VMSHIFT_TOKEN: TOKEN },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  process.once('exit', () => {
    child.kill('SIGKILL');
    rmSync(directory, { recursive: true, force: true });
  });
  const lines: AsyncIterator<string, undefined> = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  async function nextLine(pattern: RegExp): Promise<string> {
    const { value } = await lines.next();
    if (value === undefined) throw new Error('The controller has exited.');
    return pattern.exec(value)?.[0] ?? nextLine(pattern);
  }
  const url = await nextLine(/http:\S+/);
  const agent = new Agent({ keepAlive: true });

  const call: Demo['call'] = (method, path, body) =>
    new Promise((resolve, reject) => {
      const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
      request(url + (path === '/metrics' ? path : `/api/v1${path}`), { method, headers, agent }, (response) => {
        const chunks: Buffer[] = [];
        response.on('data', (chunk: Buffer) => chunks.push(chunk));
        response.on('end', () => {
          if (response.statusCode! < 300) resolve(Buffer.concat(chunks));
          else reject(new Error(`${method} ${path}: ${Buffer.concat(chunks).toString()}`));
        });
      })
        .on('error', reject)
        .end(JSON.stringify(body));
    });
  return {
    call,
    status: async () => JSON.parse(String(await call('GET', '/status'))) as Status,
    async metric(name) {
      const series = String(await call('GET', '/metrics')).matchAll(new RegExp(`^${name}(?:\\{.*\\})? (\\S+)$`, 'gm'));
      return [...series].reduce((sum, [, value]) => sum + Number(value), 0);
    },
    async memory() {
      child.kill('SIGUSR2');
      return JSON.parse(await nextLine(/^\{.*/)) as NodeJS.MemoryUsage;
    },
    async stop() {
      agent.destroy();
      child.kill('SIGKILL');
      await exited;
    },
  };
}
