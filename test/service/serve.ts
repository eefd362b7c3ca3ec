import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { runCli } from '../support/cli.ts';
import { startDaemon } from '../support/daemons.ts';

const MAIN = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url));
export const TOKEN = 'a-token-for-these-tests';

export async function until<T>(what: string, probe: () => T | Promise<T>, timeoutMs = 120_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(50)) {
    const found = await probe();
    if (found) return found as NonNullable<T>;
  }
  throw new Error(`Timed out waiting until ${what}`);
}

export function scratch() {
  const directory = mkdtempSync(join(tmpdir(), 'vmshift-service-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export function writeConfig(directory: string, config: object, name = 'vmshift.yaml') {
  writeFileSync(join(directory, name), JSON.stringify(config));
  return join(directory, name);
}

/** Runs `vmshift serve` on a free port until the test ends. `wrapper` goes before the command. */
export async function serve(args: string[], { token = TOKEN, wrapper = [] as string[], main = MAIN } = {}) {
  const env = { ...process.env, VMSHIFT_TOKEN: token };
  const daemon = startDaemon([...wrapper, process.execPath, main, 'serve', '--port', '0', ...args], { env });
  const exited = once(daemon.child, 'exit');
  onTestFinished(({ task }) => {
    if (task.result?.state === 'fail') console.error(daemon.log());
    return daemon.stop();
  });
  const url = await until('the controller serves', () => {
    if (daemon.child.exitCode !== null) throw new Error(`The controller exited: ${daemon.log()}`);
    return /serving at (\S+)\n/.exec(daemon.log())?.[1];
  });

  async function call(method: string, path: string, body?: unknown, headers = {}) {
    const response = await fetch(`${url}/api/v1${path}`, {
      method,
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
      body: JSON.stringify(body),
    });
    return { status: response.status, body: (await response.json()) as any };
  }
  const get = async (path: string) => (await call('GET', path)).body;
  return {
    ...daemon,
    url,
    call,
    get,
    exited,
    cli: (words: string[], input?: string) => runCli(words, { env: { VMSHIFT_URL: url, VMSHIFT_TOKEN: token }, input }),
    untilJob: (name: string, state: string) =>
      until(`${name} is ${state}`, async () => {
        const job = await get(`/jobs/${encodeURIComponent(name)}`);
        return job.state === state && job;
      }),
  };
}

export type Served = Awaited<ReturnType<typeof serve>>;
