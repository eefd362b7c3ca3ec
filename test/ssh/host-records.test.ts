import { rmSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openBackend } from '../../src/config/backend.ts';
import { configOf } from '../../src/config/read.ts';
import type { Backend } from '../../src/plugin/backend/backend.ts';
import { fileCluster } from './file-cluster.ts';

const context = { signal: new AbortController().signal };
const stored = (backend: Backend) => new Map(JSON.parse(JSON.stringify([...backend.hostRecords!.read()])));
const see = async (backend: Backend, name: string) =>
  (await backend.monitor.observe()).vms.find((vm) => vm.name === name);

/** Each back end is opened as a controller opens it, inside the power hooks and the owners' hooks. */
function cluster() {
  const files = fileCluster(['a', 'b']);
  onTestFinished(files.remove);
  async function open(records?: Map<string, unknown>, names = ['a', 'b']) {
    const hosts = names.map((name) => ({ name, local: true, lend: { belowCpu: 1 }, ownerCpu: 'echo 0' }));
    const backend = await openBackend(
      configOf({ hosts, commands: files.commands, ssh: files.ssh, power: { fence: 'true' } }),
    );
    onTestFinished(() => backend.close());
    if (records) backend.hostRecords!.restore(records);
    return backend;
  }
  async function recorded() {
    const first = await open();
    await first.monitor.observe();
    return stored(first);
  }
  return { files, open, recorded };
}

describe("a back end with its predecessor's records", () => {
  it('knows what a dead host held, and restarts it elsewhere only once that host is off', async () => {
    const { files, open, recorded } = cluster();
    files.add('web', 'a', { job: 'shop' });
    const records = await recorded();
    files.set('a.down');
    const backend = await open(records);
    expect(await backend.monitor.observe()).toMatchObject({
      hosts: [{ state: 'unreachable', cpu: 4, memoryMiB: 7782 }, { state: 'online' }],
      vms: [{ name: 'web', state: 'running', host: 'a', job: 'shop', frozen: 'a is unreachable' }],
    });
    expect(stored(backend)).toEqual(records);
    const start = { kind: 'start', vm: 'web', to: 'b' } as const;
    expect(await backend.driver.execute(start, context)).toMatchObject({ ok: false });

    backend.setPoweredOff!('a', true);
    expect(await backend.monitor.observe()).toMatchObject({
      hosts: [{ state: 'offline' }, { state: 'online' }],
      vms: [{ state: 'waiting', stoppedBy: 'crash' }],
    });
    expect(await backend.driver.execute(start, context)).toEqual({ ok: true });
    expect(stored(backend).get('a')).toMatchObject({ vms: [] });
    files.clear('a.down');
    await expect.poll(async () => (await backend.monitor.observe()).hosts[0].state).toBe('online');
  });

  it('prefers what a host says now, and ignores hosts that are gone and records that it cannot read', async () => {
    const { files, open, recorded } = cluster();
    files.add('old', 'a');
    files.add('other', 'b');
    const records = await recorded();
    rmSync(files.path('a/old'));
    expect(await (await open(records, ['a'])).monitor.observe()).toMatchObject({ hosts: [{ name: 'a' }], vms: [] });
    files.set('b.down');
    const backend = await open(new Map([['b', { domains: [] }]]));
    expect((await backend.monitor.observe()).vms).toEqual([]);
    expect([...stored(backend).keys()]).toEqual(['a']);
  });

  it('starts no VM that may have been started on the silent host meanwhile, but does start a new one', async () => {
    const { files, open, recorded } = cluster();
    files.add('older', 'b', { state: 'waiting' });
    const records = await recorded();
    files.set('a.down');
    const backend = await open(records);
    expect((await see(backend, 'older'))!.frozen).toContain('may be running on a');
    files.add('newer', 'b', { state: 'waiting' });
    expect((await see(backend, 'newer'))!.frozen).toBeUndefined();
  });

  it('takes the reason for a stop only from the host where the VM last ran', async () => {
    const { files, open, recorded } = cluster();
    files.add('task', 'a', { state: 'waiting', stoppedBy: 'guest' });
    files.add('task', 'b');
    const whileRunning = await recorded();
    files.set('b.down');
    const fenced = await open(whileRunning);
    fenced.setPoweredOff!('b', true);
    expect(await see(fenced, 'task')).toMatchObject({ state: 'waiting', stoppedBy: 'crash' });

    files.clear('b.down');
    files.add('task', 'b', { state: 'waiting' });
    const rebooted = await open(whileRunning);
    expect(await see(rebooted, 'task')).not.toHaveProperty('stoppedBy');
    expect(await see(await open(stored(rebooted)), 'task')).not.toHaveProperty('stoppedBy');
  });
});

it("gives the same record while only a host's load changes", async () => {
  const { files, open } = cluster();
  const backend = await open();
  const recordWith = async (vm: object) => {
    files.add('web', 'a', { ...vm });
    await backend.monitor.observe();
    return backend.hostRecords!.read().get('a');
  };
  const first = await recordWith({ cpu: 0.2 });
  expect(await recordWith({ cpu: 0.9 })).toBe(first);
  expect(await recordWith({ state: 'paused' })).not.toEqual(first);
});
