import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, vi } from 'vitest';
import { fileCluster } from '../ssh/file-cluster.ts';
import { runCli, startCli } from '../support/cli.ts';

/** Three hosts of 4 cores and 8 GiB behind the SSH driver, and the real command to run on them. */
export function liveCluster(config: Record<string, unknown> = {}) {
  const names = ['h1', 'h2', 'h3'];
  const files = fileCluster(names);
  onTestFinished(files.remove);
  const write = (name: string, text: string) => (writeFileSync(files.path(name), text), files.path(name));
  const base = {
    hosts: names.map((name) => ({ name, local: true, storage: [`${name}-disk`] })),
    reserve: { memory: '0MiB' },
    commands: files.commands,
    ssh: { lockDirectory: files.path('lock') },
  };
  const source = ['--config', write('vmshift.json', JSON.stringify({ ...base, ...config }))];
  return {
    ...files,
    write,
    run: (args: string[], input?: string) => runCli([...args, ...source], { input }),
    start: (args: string[]) => watch(startCli([...args, ...source])),
    untilLogged: (count: number) => vi.waitFor(() => expect(files.log()).toHaveLength(count), 120_000),
  };
}

export function watch(child: ReturnType<typeof startCli>) {
  const seen = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (text) => (seen[name] += text));
  onTestFinished(() => void child.kill('SIGKILL'));
  return {
    child,
    untilSaid: (text: string) => vi.waitFor(() => expect(seen.stderr).toContain(text), 120_000),
    ended: once(child, 'close').then(([status]) => ({ status, ...seen })),
  };
}
