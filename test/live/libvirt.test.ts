import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { runCli } from '../support/cli.ts';
import { LIBVIRT_BED, LibvirtBed, until } from '../support/libvirt-bed.ts';
import { describeWith } from '../support/requires.ts';
import { watch } from './cluster.ts';
import { scratch, serve } from '../service/serve.ts';

describeWith(LIBVIRT_BED, 'the commands on three real libvirt hosts', () => {
  let bed: LibvirtBed;
  beforeAll(async () => {
    bed = await LibvirtBed.start();
  });
  afterEach(() => bed.clear());
  afterAll(() => bed?.stop());

  // The guests spin, and all the hosts are this machine, whose cores are not what is tested.
  function configured(more = {}) {
    const path = join(bed.root, 'vmshift.json');
    writeFileSync(
      path,
      JSON.stringify({ hosts: bed.hosts.map((host) => ({ ...host, cpu: 16 })), libvirt: { timeout: '2m' }, ...more }),
    );
    return ['--config', path];
  }

  it('drains a host, with a choice for each VM that cannot migrate, and starts the one that it shut down', async () => {
    const [h1] = bed.hosts.map(({ name }) => name);
    await Promise.all([
      bed.addGuest('web', { autostart: true }),
      bed.addGuest('files', { disk: 'local' }),
      bed.addGuest('big', { disk: 'local' }),
    ]);
    const source = configured();
    const first = await runCli(['drain', h1, ...source], { input: 'y\n' });
    expect(first).toMatchObject({
      status: 3,
      stdout: expect.stringContaining('files still runs there: it is pinned by a local disk'),
    });
    expect(await bed.hostsWith('web', '--autostart')).toEqual([expect.not.stringMatching(h1)]);

    const second = await runCli(['drain', h1, ...source, '--copy-storage', 'files', '--shut-down', 'big', '--yes']);
    expect(second).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('is safe to reboot: 0 running VMs, 0 saved images, 1 shut-off domain'),
    });
    await Promise.all(['web', 'files'].map((vm) => bed.expectUnbroken(vm)));
    expect(await runCli(['apply', '--start', `big@${h1}`, ...source, '--yes'])).toMatchObject({ status: 0 });

    const { stdout } = await runCli(['snapshot', ...bed.arguments, '--format', 'json']);
    expect(JSON.parse(stdout).vms.filter(({ host }: any) => host === h1)).toMatchObject([{ name: 'big' }]);
    expect(await runCli(['doctor', ...source])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('0 errors'),
    });
  });

  it('gives one result for a drain, with and without a controller', async () => {
    const rules = [{ ban: { vms: 'web', hosts: 'h2' } }, { spread: { vms: ['web', 'files'], continuous: false } }];
    const drained = async (run: (words: string[]) => ReturnType<typeof runCli>) => {
      const { status, stdout } = await run(['drain', 'h1', '--yes', '--copy-storage', 'files']);
      const places = await Promise.all(['web', 'files'].map((vm) => bed.hostsWith(vm, '--all')));
      for (const vm of ['web', 'files']) await bed.expectUnbroken(vm);
      return { status, places, verdict: /^h1 is .*/m.exec(stdout)?.[0] };
    };
    const addGuests = () => Promise.all([bed.addGuest('web'), bed.addGuest('files', { disk: 'local' })]);
    await addGuests();
    const alone = await drained((words) => runCli([...words, ...configured({ rules })]));
    expect(alone).toMatchObject({ status: 0, places: [['h3'], ['h2']], verdict: expect.stringContaining('is safe') });

    await bed.clear();
    await addGuests();
    const { cli, stop } = await serve(configured({ rules, service: { state: scratch() } }));
    expect(await drained(cli)).toEqual(alone);
    await stop();
  });

  it('goes from a list of hosts to moving, stopping and starting a VM', async () => {
    const [h1, h2] = bed.hosts.map(({ name }) => name);
    await bed.addGuest('web');
    const file = join(bed.root, 'init.yaml');
    await runCli(['init', ...bed.hosts.map(({ name }) => `${name}=${bed.uri(name)}`), '--output', file]);
    const run = async (...words: string[]) => {
      const { status, stdout, stderr } = await runCli([...words, '--config', file]);
      expect(status, stderr).toBe(0);
      return stdout;
    };
    expect(await run('why', 'web')).toMatch(new RegExp(`${h1} +here\\n +${h2}, .* may run`));
    await run('migrate', 'web', h2, '--yes');
    await bed.expectUnbroken('web');
    expect(await run('stop', 'web', '--yes')).toContain('web is stopped.');
    expect(await run('start', `web@${h1}`, '--yes')).toContain(`web runs on ${h1}.`);
    expect(await bed.list(h1)).toEqual(['web']);
  });

  it('moves a paused VM once, and then says why it stays', async () => {
    await bed.addGuest('p', { disk: 'network', busy: true });
    await bed.virsh('h1', 'suspend', 'p');
    expect(await runCli(['drain', 'h1', 'h3', ...configured(), '--yes'])).toMatchObject({ status: 0 });
    expect(await runCli(['drain', 'h2', ...configured(), '--yes'])).toMatchObject({
      status: 3,
      stdout: expect.stringMatching(/p still runs there: .*came to h2 paused.*virsh resume/),
    });
    await bed.virsh('h2', 'resume', 'p');
    await bed.expectUnbroken('p');
  });

  it.each([
    ['as it migrates', 'a', 'started'],
    ['while the plan waits for a yes', 'a', '[y/N]'],
    ['on the destination', 'bystander', 'started'],
  ])('fails a drain during which a VM dies %s, and names it', async (_, victim, moment) => {
    await Promise.all([
      bed.addGuest('a', { ballastMiB: victim === 'a' ? 24 : 6 }),
      bed.addGuest('bystander', { host: 'h2' }),
    ]);
    const source = configured({
      libvirt: { timeout: '2m', bandwidth: '8Mbit/s' },
      durations: { start: '9s' },
    });
    const pid = bed.guestPid(victim === 'a' ? 'h1' : 'h2', victim);
    const drain = watch(spawn(process.execPath, ['dist/src/cli/main.js', 'drain', 'h1', 'h3', ...source]));
    await drain.untilSaid('[y/N]');
    if (moment === 'started') {
      drain.child.stdin.write('y\n');
      await until('it migrates', async () => (await bed.list('h2')).includes('a'));
    }
    process.kill(pid, 'SIGKILL');
    drain.child.stdin.end('y\ny\n');
    expect(await drain.ended).toMatchObject({
      status: 1,
      // At that bandwidth, 32 MiB take 35 s.
      stdout: expect.stringMatching(/\b35 ?s\b/),
      stderr: expect.stringMatching(new RegExp(`${victim} stopped .*, and is not running`)),
    });
  });

  it("lets a migration end after the terminal's Ctrl-C, and keeps a second operator out meanwhile", async () => {
    const [h1, h2] = bed.hosts.map(({ name }) => name);
    await Promise.all([bed.addGuest('small', { ballastMiB: 2 }), bed.addGuest('large', { memoryMiB: 2048 })]);
    const source = configured({
      libvirt: { timeout: '2m', bandwidth: '8Mbit/s' },
      rules: [{ maxMigrations: { perHost: 1 } }],
    });
    const drain = watch(spawn(process.execPath, ['dist/src/cli/main.js', 'drain', h1, ...source], { detached: true }));
    await drain.untilSaid('[y/N]');
    expect(await runCli(['drain', h2, ...source, '--yes'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(`process ${drain.child.pid}`),
    });
    drain.child.stdin.write('y\n');
    await drain.untilSaid('started');
    // A terminal signals the whole process group.
    process.kill(-drain.child.pid!, 'SIGINT');
    expect(await drain.ended).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(new RegExp(`Where every VM is:\n  ${h1}: large\n[^]*: small\n`)),
    });
    await bed.expectUnbroken('small');
  });
});
