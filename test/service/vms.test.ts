import { describe, expect } from 'vitest';
import { hostChoicesOf } from '../../src/controller/vms/host-choices.ts';
import { validate } from '../../src/formats/validate.ts';
import { ROUTES } from '../../src/service/http/routes.ts';
import { vmDetailOf } from '../../src/service/views/vms.ts';
import { jobLine } from '../../src/cli/commands/service/text.ts';
import { jobViewOf } from '../../src/service/views/jobs.ts';
import { halt } from '../../src/simulator/cluster/transitions.ts';
import { host, job, OPERATOR, story, vm, type World } from './world.ts';

const THREE = ['a', 'b', 'c'].map((name) => host(name, 8));
const sized = (name: string, on: string | undefined, gib: number, more = {}) =>
  vm(name, on, { memoryMiB: gib * 1024, ...more });

function post(world: World, path: string, name: string, body = {}): Promise<any> {
  const route = ROUTES.find((each) => each.method === 'POST' && each.path === path)!;
  const call = { service: world.service, who: OPERATOR, name, signal: new AbortController().signal };
  return route.handle({ ...call, body: route.body && validate(route.body, body) } as any) as any;
}

async function carryOut(world: World, id: number) {
  await world.engine.approval.approve(id, OPERATOR);
  await world.until(() => world.engine.table.history.get(id).endedAt);
  expect(world.engine.table.history.get(id).state).toBe('done');
}

async function ask(world: World, verb: string, name: string, body = {}) {
  const { plan } = await post(world, `/vms/:name/${verb}`, name, body);
  await carryOut(world, plan.id);
  return plan.actions.map((action: any) => `${action.kind} ${action.vm} ${action.to ?? ''}`.trim());
}

describe('a migration that an operator asks for', () => {
  const crowded = { hosts: THREE, vms: [sized('x', 'a', 3), sized('y', 'b', 2), sized('z', 'c', 2)] };

  story('makes room on the host that was named', crowded, {}, async (world) => {
    expect(await ask(world, 'migrate', 'x', { host: 'b' })).toEqual(['migrate y c', 'migrate x b']);
  });

  story('makes room where no host has any', crowded, {}, async (world) => {
    expect(await ask(world, 'migrate', 'x')).toHaveLength(2);
    expect((await world.places()).x).not.toBe('running a');
  });

  story(
    'overloads no CPU unless allowed',
    { vms: [vm('x', 'a'), vm('y', 'b', { vcpus: 2, cpu: 2, migratable: false })] },
    {},
    async (world) => {
      await expect(ask(world, 'migrate', 'x')).rejects.toThrow(/cpu/);
      expect(await ask(world, 'migrate', 'x', { allowCpuOverload: true })).toEqual(['migrate x b']);
    },
  );

  const stuck = { migratable: false };
  story(
    'is not held up by a rule that others break, and mends none',
    { hosts: THREE, vms: [vm('p', 'a', stuck), vm('q', 'a', stuck), vm('r', 'b'), vm('x', 'b'), vm('off')] },
    {
      mode: 'recommend',
      rules: [{ spread: ['p', 'q'] }, { ban: { vms: 'r', hosts: 'b' } }, { ban: { vms: 'x', hosts: 'c' } }],
    },
    async (world) => {
      await expect(ask(world, 'migrate', 'x', { host: 'c' })).rejects.toThrow(/ban\(x; c\)/);
      expect(await ask(world, 'migrate', 'x')).toEqual(['migrate x a']);
      expect(await ask(world, 'stop', 'x')).toEqual(['stop x']);
      expect(await ask(world, 'start', 'off')).toHaveLength(1);
    },
  );

  story('keeps off a host in maintenance', { vms: [vm('x', 'a')] }, {}, async (world) => {
    await world.engine.drains.drain('b', OPERATOR);
    await expect(ask(world, 'migrate', 'x')).rejects.toThrow(/drain\(b\)/);
  });
});

describe('stopping a VM', () => {
  const crash = (world: World, name: string) => halt(world.cluster.guest(name)!, 'waiting', 'crash');

  story(
    'keeps a protected one stopped, and it is protected again once started',
    { vms: [vm('db', 'a', { ha: true })] },
    {},
    async (world) => {
      await ask(world, 'stop', 'db');
      await world.pass(120);
      expect([await world.places(), world.alarms()]).toEqual([{ db: 'waiting' }, []]);
      await ask(world, 'start', 'db');
      await world.pass(15);
      crash(world, 'db');
      await world.until(() => world.done.length === 3);
      await world.pass(15);
      expect(vmDetailOf(world.engine, 'db').history.map(({ kind }) => kind)).toEqual([
        'stop',
        'start',
        'lost',
        'start',
      ]);
    },
  );

  story('ends the alarm for one that has crashed', { vms: [vm('x', 'a')] }, {}, async (world) => {
    crash(world, 'x');
    expect(await world.until(() => world.alarms()[0])).toContain('Run "vmshift start x"');
    expect([await post(world, '/vms/:name/stop', 'x'), world.alarms()]).toEqual([{}, []]);
  });

  story('leaves the VMs of a job to their job', {}, {}, async (world) => {
    await world.submit(job('j', 1));
    await world.untilJob('j', 'running');
    const [name] = Object.keys(await world.places());
    await expect(ask(world, 'stop', name)).rejects.toThrow(/belongs to job j/);
    expect(jobLine(jobViewOf(world.engine, await world.engine.jobs.cancel('j', OPERATOR)))).toMatch(/^Job j is ending/);
  });
});

describe("an applied file's limit on migrations", () => {
  const four = ['v1', 'v2', 'v3', 'v4'];
  const cluster = { hosts: THREE.slice(0, 2), vms: four.map((name) => vm(name, 'a')) };
  const peakOf = async (world: World, rules: object[]) => {
    let [now, peak] = [0, 0];
    world.meddle = (_, carryOn) => ((peak = Math.max(peak, ++now)), carryOn().finally(() => now--));
    const wishes = { rules: [{ fence: { vms: four, hosts: 'b' } }, ...rules] };
    await carryOut(world, (await post(world, '/commands', '', { wishes })).planId);
    return peak;
  };
  const wide = [{ maxMigrations: { perHost: 4 } }];

  story('replaces the default', cluster, {}, async (world) => expect(await peakOf(world, wide)).toBe(4));
  story('is the default if it has none', cluster, {}, async (world) => expect(await peakOf(world, [])).toBe(2));
  story("cannot raise the configuration's", cluster, { rules: [{ maxMigrations: { perHost: 3 } }] }, async (world) =>
    expect(await peakOf(world, wide)).toBe(3),
  );
});

describe('why', () => {
  story(
    'gives each host its true cause',
    {
      hosts: [...THREE, host('d'), host('e'), host('f'), { ...host('g'), memoryMiB: 512 }],
      vms: [vm('x', 'a'), vm('rival', 'b'), sized('big', 'c', 3.5), vm('hermit', 'd')],
    },
    { rules: [{ spread: ['x', 'rival'] }, { lonely: ['hermit'] }, { ban: { vms: 'x', hosts: 'f', soft: true } }] },
    async (world) => {
      await world.engine.drains.drain('e', OPERATOR);
      const choices = await hostChoicesOf(world.engine, 'x');
      expect(choices.map(({ verdict, reasons }) => `${verdict} ${reasons.join()}`.trim())).toEqual([
        'here',
        'excluded spread(x, rival)',
        expect.stringMatching(/^full lacks memory/),
        'excluded lonely(hermit)',
        'excluded in maintenance',
        expect.stringMatching(/^open bends ban/),
        expect.stringMatching(/^excluded lacks memory/),
      ]);
    },
  );

  story(
    'keeps every move, by hand too, over a restart and beyond the history of plans',
    { vms: [vm('x', 'a'), vm('y', 'a')] },
    { limits: { jobs: 1, vmsPerJob: 1, history: 1 } },
    async (world) => {
      await ask(world, 'migrate', 'x');
      await world.byHand({ kind: 'migrate', vm: 'x', from: 'b', to: 'a' });
      await world.pass(30);
      await ask(world, 'stop', 'y');
      await world.stop();
      await world.byHand({ kind: 'migrate', vm: 'x', from: 'a', to: 'b' });
      await world.start();
      await world.pass(30);
      expect(vmDetailOf(world.engine, 'x').history).toMatchObject([
        { message: "migrate x from a to b: operator's request", by: 'operator', plan: 1 },
        { message: 'x was running on b and is now running on a, which vmshift did not do' },
        { message: 'x was running on a and was found running on b, after a time in which no controller watched' },
      ]);
    },
  );
});

describe('bringing VMs back', () => {
  story(
    'moves those of the last maintenance that fit, and no other',
    { vms: [sized('x', 'a', 2), vm('y', 'a'), sized('new', undefined, 3)] },
    {},
    async (world) => {
      const { drains, evacuees } = world.engine;
      await drains.drain('a', OPERATOR);
      await world.until(() => evacuees.of('a').length === 2);
      await drains.giveBack('a', OPERATOR);
      await ask(world, 'start', 'new');
      await carryOut(
        world,
        (await post(world, '/commands', '', { bringBack: { host: 'a', vms: evacuees.of('a') } })).planId,
      );
      expect(await world.places()).toEqual({ x: 'running b', y: 'running a', new: 'running a' });
      await ask(world, 'stop', 'new');
      await drains.drain('a', OPERATOR);
      await world.until(() => evacuees.of('a').length === 1);
    },
  );
});
