import { chmodSync, copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it, onTestFinished } from 'vitest';
import { validate } from '../../src/formats/validate.ts';
import { arraySpecSchema } from '../../src/service/job-file.ts';
import { resultListOf } from '../../src/service/views/jobs.ts';
import { scratch, serve, writeConfig } from '../service/serve.ts';
import { job, OPERATOR, story, type World } from '../service/world.ts';
import { LIBVIRT_BED, LibvirtBed } from '../support/libvirt-bed.ts';
import { describeWith } from '../support/requires.ts';
import { pack, place } from '../xen/bed/bed.ts';
import { TASK_MODULES, xenPackages } from '../xen/bed/packages.ts';

describe("an array's task", () => {
  const submit = (world: World, more = {}) =>
    world.engine.arrays.submit(
      validate(arraySpecSchema, { name: 's', vms: { template: 'small' }, tasks: 2, retries: 1, ...more }),
      OPERATOR,
    );
  const resultsOf = (world: World, who: any = OPERATOR) =>
    resultListOf(world.engine, 's', who, { offset: 0, limit: 10 }).results;
  async function report(world: World, name: string, exitStatus: number, result = '') {
    await world.until(
      () => world.engine.jobs.find(name) && world.job(name).state === 'running' && !world.job(name).outcome,
    );
    return world.engine.arrays.results.report(name, { name, role: 'reader', job: name }, { exitStatus, result });
  }

  story('ends with its report, and is tried again on a fresh VM while it has retries', {}, {}, async (world) => {
    await submit(world);
    await report(world, 's-1', 1, 'first');
    const guest = world.cluster.guest('s-1-1');
    await world.engine.arrays.results.report('s-1', OPERATOR, { exitStatus: 0, result: 'a repeat' });
    world.kill();
    await world.start();
    await report(world, 's-1', 0, 'second');
    expect(world.cluster.guest('s-1-1')).not.toBe(guest);
    await report(world, 's-2', 7);
    await report(world, 's-2', 8, 'why');
    await world.pass(100);
    expect(resultsOf(world)).toMatchObject([
      { state: 'completed', tries: 2, exitStatus: 0, result: 'second' },
      { state: 'failed', tries: 2, exitStatus: 8, result: 'why' },
    ]);
    expect([await world.places(), world.job('s-2').reason]).toEqual([{}, 'it exited with status 8, at try 2']);
  });

  story('that has failed is not tried again once its array is cancelled', {}, {}, async (world) => {
    await submit(world, { tasks: 1 });
    await report(world, 's-1', 1);
    await world.engine.arrays.cancel('s', OPERATOR);
    await world.pass(100);
    expect([resultsOf(world)[0].state, world.done]).toEqual(['cancelled', ['start s-1-1', 'stop s-1-1']]);
  });

  story('sends a bounded result, which is its owner’s and goes with its array', {}, {}, async (world) => {
    await submit(world, { tasks: 1 });
    await world.submit(job('plain', 1));
    await expect(report(world, 'plain', 0)).rejects.toThrow('is no task of an array');
    await expect(report(world, 's-1', 0, 'é'.repeat(16_385))).rejects.toThrow(
      'has 32770 bytes, and the limit is 32768',
    );
    await expect(world.engine.arrays.remove('s', OPERATOR)).rejects.toThrow('Cancel it first');
    await report(world, 's-1', 0, 'secret');
    expect(() => resultsOf(world, { name: 'other', role: 'submitter' })).toThrow('belongs to operator');
    await world.pass(100);
    await submit(world, { tasks: 1 });
    await world.pass(1);
    expect([resultsOf(world)[0].tries, String([...world.records.values()]).includes('secret')]).toEqual([0, false]);
    await world.pass(700);
    await world.engine.arrays.remove('s', OPERATOR);
    expect(() => resultsOf(world)).toThrow('there is no array');
  });
});

it('shows no count of tries for a task that powered off without a report', async () => {
  const { call, cli } = await serve(['--demo', '--speed', '1000']);
  await call('POST', '/arrays', { name: 's', vms: { template: 'small' }, tasks: [{ n: '1' }] });
  expect((await cli(['results', 's', '--wait'])).stdout).toMatch(/\n +1 +completed +n=1\n/);
});

const NEEDS = { ...LIBVIRT_BED, programs: [...LIBVIRT_BED.programs, 'cpio', 'xz', 'apt-get'] };
describeWith({ ...NEEDS, install: `${LIBVIRT_BED.install} cpio xz-utils` }, 'a Linux guest on libvirt', () => {
  it('reads its task from its cloud-init disk, and sends its result, which one command collects', async () => {
    const bed = await LibvirtBed.start();
    onTestFinished(() => bed.stop());
    const [packages, directory] = [xenPackages(), scratch()];
    const tree = join(directory, 'guest');
    place(tree, 'bin/busybox', { from: join(packages, 'bin/busybox') });
    place(tree, 'init', { from: fileURLToPath(new URL('task-init.sh', import.meta.url)) });
    for (const name of TASK_MODULES) place(tree, `modules/${name}.ko`, { from: join(packages, `modules/${name}.ko`) });
    const [kernel, initrd] = ['vmlinux', 'initrd'].map((name) => join(bed.shared, name));
    pack(tree, initrd);
    copyFileSync(join(packages, 'vmlinux'), kernel);
    for (const file of [kernel, initrd]) chmodSync(file, 0o644);
    const devicesXml = "<interface type='user'><model type='e1000'/><rom enabled='no'/></interface>";
    const { definition, baseDisk } = bed.template({ devicesXml });
    const cmdline = `console=ttyS0 quiet no_timer_check panic=-1 modules=${TASK_MODULES.join(':')}`;
    const boot = `<kernel>${kernel}</kernel><initrd>${initrd}</initrd><cmdline>${cmdline}</cmdline></os>`;
    place(directory, 'linux.xml', { text: definition.replace('</os>', boot) });
    const config = writeConfig(directory, {
      hosts: bed.hosts,
      templates: { linux: { definition: 'linux.xml', baseDisk, vcpus: 1, memory: '192MiB' } },
      service: { state: 'state', mode: 'auto' },
    });

    const { call, cli } = await serve(['--config', config]);
    const tasks = [{ n: '12' }, { n: 'twelve' }];
    await call('POST', '/arrays', { name: 'squares', vms: { template: 'linux' }, tasks, retries: 0 });
    const out = join(directory, 'out');
    const { status, stdout, stderr } = await cli(['results', 'squares', '--wait', '--out', out]);
    expect([status, stderr]).toEqual([1, expect.stringContaining('only 1 of 2 tasks completed')]);
    expect(stdout).toMatch(/1 +completed +0 +1 +n=12 +144\n *2 +failed +2 +1 +n=twelve +expr: /);
    expect([readdirSync(out), readFileSync(join(out, '1'), 'utf8')]).toEqual([['1'], '144\n']);
  });
});
