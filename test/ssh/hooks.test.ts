import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { type HostHooks, withPowerHooks } from '../../drivers/hooks/index.ts';
import { sshBackend } from '../../drivers/ssh/index.ts';
import type { Operation } from '../../src/plugin/backend/driver.ts';
import { fileCluster } from './file-cluster.ts';

type Files = ReturnType<typeof fileCluster>;

function open(hooksOf: (files: Files) => Omit<HostHooks, 'name'>) {
  const files = fileCluster(['a', 'b']);
  const hosts = ['a', 'b'].map((name) => ({ name, local: true }));
  const backend = withPowerHooks(sshBackend({ hosts, commands: files.commands, ssh: files.ssh }), {
    hosts: [{ name: 'a', ...hooksOf(files) }],
    pollMs: 20,
  });
  onTestFinished(() => backend.close().then(files.remove));
  return {
    files,
    observe: () => backend.monitor.observe(),
    attempt: (operation: Operation, timeoutMs = 120_000) =>
      backend.driver.execute(operation, { signal: AbortSignal.timeout(timeoutMs) }),
  };
}

const switches = ({ path }: Files) => ({
  powerOn: { command: ['rm', path('{host}.down')] },
  powerOff: { command: ['touch', path('{host}.down')] },
  fence: { command: ['touch', path('fenced')] },
});

describe('power hooks', () => {
  it('power off only an empty host, and power it on again', async () => {
    const { files, observe, attempt } = open(switches);
    files.add('web', 'a');
    expect(await attempt({ kind: 'powerOff', host: 'a' })).toEqual({ ok: false, message: 'a still runs web' });
    await attempt({ kind: 'migrate', vm: 'web', from: 'a', to: 'b' });
    expect(await attempt({ kind: 'powerOff', host: 'a' })).toEqual({ ok: true });
    expect((await observe()).hosts).toMatchObject([
      { state: 'offline', powerControl: true },
      { state: 'online', powerControl: false },
    ]);
    expect(await attempt({ kind: 'powerOn', host: 'a' })).toEqual({ ok: true });
    expect((await observe()).hosts[0].state).toBe('online');
  });

  it("free a lost host's VMs only once it is fenced, and never one that would autostart there", async () => {
    const { files, observe, attempt } = open(switches);
    files.add('auto', 'a', { autostart: true });
    files.add('web', 'a');
    await observe();
    expect(await attempt({ kind: 'fence', host: 'a' })).toEqual({
      ok: false,
      message: 'a answers, so it is not fenced',
    });
    expect(existsSync(files.path('fenced'))).toBe(false);
    files.set('a.down');
    expect(await attempt({ kind: 'start', vm: 'web', to: 'b' })).toMatchObject({
      ok: false,
      message: expect.stringContaining('a is unreachable'),
    });
    expect(await attempt({ kind: 'fence', host: 'a' })).toEqual({ ok: true });
    expect(await attempt({ kind: 'start', vm: 'web', to: 'b' })).toEqual({ ok: true });
    expect(await attempt({ kind: 'start', vm: 'auto', to: 'b' })).toMatchObject({
      ok: false,
      message: expect.stringContaining('would autostart'),
    });
  });

  it('do not believe a fence while the host is still seen to be on', async () => {
    const { files, observe, attempt } = open((cluster) => ({
      ...switches(cluster),
      status: { command: 'echo Chassis Power is on' },
    }));
    files.set('a.down');
    expect(await attempt({ kind: 'fence', host: 'a' }, 1000)).toMatchObject({ ok: false });
    expect((await observe()).hosts[0].state).toBe('unreachable');
  });

  it('hold up no observation while a status hook is slow, and use its answer when it comes', async () => {
    const { files, observe } = open(({ path }) => ({
      status: { command: `until [ -e ${path('answer')} ]; do sleep 0.05; done; echo off` },
    }));
    await observe();
    files.set('a.down');
    expect((await observe()).hosts[0].state).toBe('unreachable');
    files.set('answer');
    await vi.waitFor(async () => expect((await observe()).hosts[0].state).toBe('offline'), 60_000);
  });

  it('send a Wake-on-LAN packet, and wait for the host', async () => {
    const socket = createSocket('udp4');
    await once(socket.bind(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void socket.close());
    const { files, attempt } = open(() => ({
      wakeOnLan: { mac: '52-54-00-AB-cd-ef', broadcast: '127.0.0.1', port: socket.address().port },
    }));
    files.set('a.down');
    const outcome = attempt({ kind: 'powerOn', host: 'a' });
    const [packet] = await once(socket, 'message');
    expect(packet.toString('hex')).toBe('ff'.repeat(6) + '525400abcdef'.repeat(16));
    files.clear('a.down');
    expect(await outcome).toEqual({ ok: true });
  });

  it('call ipmitool without the password on its command line', async () => {
    const { files, observe } = open(() => ({
      ipmi: { address: '127.0.0.1', user: 'admin', passwordVariable: 'BMC_PASSWORD', cipherSuite: 17 },
    }));
    const stub = `#!/bin/sh\necho "$* / $IPMITOOL_PASSWORD" >${files.path('call')}\necho Chassis Power is off\n`;
    writeFileSync(files.path('ipmitool'), stub, { mode: 0o755 });
    vi.stubEnv('PATH', `${files.path()}:${process.env.PATH}`).stubEnv('BMC_PASSWORD', "it's secret");
    onTestFinished(() => void vi.unstubAllEnvs());
    files.set('a.down');
    expect((await observe()).hosts[0].state).toBe('offline');
    expect(readFileSync(files.path('call'), 'utf8')).toBe(
      "-I lanplus -H 127.0.0.1 -p 623 -U admin -C 17 -E chassis power status / it's secret\n",
    );
  });
});
