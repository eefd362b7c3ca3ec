import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { sshBackend, type SshOptions } from '../../drivers/ssh/index.ts';
import { freePort, startDaemon } from '../support/daemons.ts';
import { driverContract } from '../support/driver-contract.ts';
import { listen } from '../support/listen.ts';
import { describeWith } from '../support/requires.ts';
import { fileCluster } from './file-cluster.ts';

describeWith(
  { programs: ['sshd', 'ssh', 'flock'], install: 'apt-get install openssh-server', root: true },
  'a real sshd',
  () => {
    const dir = mkdtempSync(join(tmpdir(), 'vmshift-sshd-'));
    const ssh = { configFile: join(dir, 'config'), lockDirectory: join(dir, 'lock') };
    const context = { signal: new AbortController().signal };
    let sshd: ReturnType<typeof startDaemon>;

    beforeAll(async () => {
      const port = await freePort();
      execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(dir, 'key')]);
      writeFileSync(join(dir, 'known'), `bed ${readFileSync(join(dir, 'key.pub'), 'utf8')}`);
      const client = [
        `HostName 127.0.0.1`,
        `Port ${port}`,
        `IdentityFile ${dir}/key`,
        `UserKnownHostsFile ${dir}/known`,
        'KexAlgorithms curve25519-sha256',
        'ControlMaster auto',
        `ControlPath ${dir}/%n-%p`,
        'ControlPersist 5',
      ];
      writeFileSync(
        ssh.configFile,
        ['Host stranger', 'HostKeyAlias stranger', 'Host *', 'HostKeyAlias bed', ...client].join('\n'),
      );
      const server = [
        `ListenAddress 127.0.0.1:${port}`,
        `HostKey ${dir}/key`,
        `AuthorizedKeysFile ${dir}/key.pub`,
        'UsePAM no',
        'StrictModes no',
        'PidFile none',
      ];
      writeFileSync(join(dir, 'sshd_config'), server.join('\n'));
      mkdirSync('/run/sshd', { recursive: true });
      sshd = startDaemon(['/usr/sbin/sshd', '-D', '-e', '-f', join(dir, 'sshd_config')]);
      await vi.waitFor(() => expect(sshd.log()).toContain('listening'), 60_000);
    });
    afterAll(async () => {
      await sshd?.stop();
      rmSync(dir, { recursive: true });
    });

    function open(options: Partial<SshOptions> = {}) {
      const files = fileCluster(['a', 'b']);
      const backend = sshBackend({ hosts: [{ name: 'a' }, { name: 'b' }], commands: files.commands, ssh, ...options });
      return { files, backend, close: () => backend.close().then(files.remove) };
    }
    function openForTest(options?: Partial<SshOptions>) {
      const opened = open(options);
      onTestFinished(opened.close);
      return opened;
    }

    driverContract('SSH, with names that a shell would run', () => {
      const { files, backend, close } = open();
      const vms: [string, string] = [`it's $(exit 1); "x" \\`, '`false` * é'];
      for (const vm of vms) files.add(vm, 'a', { state: 'waiting' });
      return { ...backend, hosts: ['a', 'b'], vms, close };
    });

    describe('when things go wrong', () => {
      it('checks host keys, and starts nothing that the host it cannot read may be running', async () => {
        const { files, backend } = openForTest({ hosts: [{ name: 'a' }, { name: 'b', destination: 'stranger' }] });
        files.add('web', 'a', { state: 'waiting' });
        const { hosts } = await backend.monitor.observe();
        expect(hosts[1]).toMatchObject({
          state: 'unreachable',
          unreachableBecause: expect.stringContaining('Host key verification failed'),
        });
        expect(await backend.driver.execute({ kind: 'start', vm: 'web', to: 'a' }, context)).toMatchObject({
          ok: false,
          message: expect.stringContaining('may be running on b'),
        });
      });

      it('reads the other hosts while one hangs', async () => {
        const silent = await listen(createServer());
        const { backend } = openForTest({
          hosts: [
            { name: 'a', local: true },
            { name: 'b', destination: `ssh://${silent}` },
          ],
          observeTimeoutMs: 3000,
        });
        expect((await backend.monitor.observe()).hosts).toMatchObject([
          { state: 'online' },
          { unreachableBecause: 'no complete answer in 3 s' },
        ]);
      });

      it('ends the remote command at the deadline', async () => {
        const { files, backend } = openForTest();
        files.add('web', 'a');
        files.set('hold');
        const deadline = new AbortController();
        const outcome = backend.driver.execute({ kind: 'migrate', vm: 'web', from: 'a', to: 'b' }, deadline);
        await vi.waitFor(() => expect(files.log()).toHaveLength(1), 60_000);
        deadline.abort(new Error('too late'));
        expect(await outcome).toMatchObject({
          ok: false,
          message: expect.stringMatching(/too late.*web is running on a/),
        });
        const processes = () => String(execFileSync('sh', ['-c', 'cat /proc/[0-9]*/cmdline 2>/dev/null; true']));
        await vi.waitFor(() => expect(processes()).not.toContain(files.path()), 60_000);
        expect(files.layout()).toEqual({ web: 'a' });
      });

      it("leaves a VM alone for as long as a dead controller's command runs, and no longer", async () => {
        const { files, backend } = openForTest();
        const vm = "it's -x é";
        files.add(vm, 'a');
        files.set('hold');
        const options = { hosts: [{ name: 'a' }, { name: 'b' }], commands: files.commands, ssh };
        const script = `const { sshBackend } = await import(process.argv[1]);
          const [options, operation] = JSON.parse(process.argv[2]);
          await sshBackend(options).driver.execute(operation, new AbortController());`;
        const words = [
          resolve('dist/drivers/ssh/index.js'),
          JSON.stringify([options, { kind: 'suspend', vm, from: 'a', to: 'a' }]),
        ];
        const controller = startDaemon([process.execPath, '--input-type=module', '-e', script, ...words]);
        await vi.waitFor(() => expect(files.log()).toHaveLength(1), 60_000);
        await controller.stop();

        const see = async () => (await backend.monitor.observe()).vms[0];
        expect((await see()).frozen).toMatch(/^a command on it is still running on/);
        expect(await backend.recover!()).toMatchObject([{ vm, result: 'pending' }]);
        expect(await backend.driver.execute({ kind: 'pause', vm, host: 'a' }, context)).toMatchObject({ ok: false });
        files.clear('hold');
        await vi.waitFor(async () => expect(await see()).not.toHaveProperty('frozen'), 60_000);
        expect([(await see()).state, await backend.recover!()]).toEqual(['sleeping', []]);
        expect(readdirSync(ssh.lockDirectory).filter((name) => name.startsWith('busy.'))).toEqual([]);
      });

      it('grants one claim at a time', async () => {
        const [one, two] = [openForTest().backend, openForTest().backend];
        const claims = await Promise.all([one.claim!('one'), two.claim!('two')]);
        const winner = claims.findIndex(({ ok }) => ok);
        expect(claims[1 - winner]).toEqual({ ok: false, message: `${['one', 'two'][winner]} is at work on a` });
        for (const claim of claims) if (claim.ok) await claim.release();
        const next = await two.claim!('three');
        expect(next.ok).toBe(true);
        if (next.ok) await next.release();
      });
    });
  },
);
