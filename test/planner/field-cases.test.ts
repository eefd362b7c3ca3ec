// Situations in which other schedulers' planners failed their users.
import { describe, expect, test } from 'vitest';
import { parseProblemFile } from '../../src/formats/problem-file.ts';
import { plan } from '../../src/index.ts';
import { host, moves, searchOnly, vm } from './clusters.ts';

describe('planning', () => {
  test('when two VMs must move, no others do', async () => {
    const hosts = Array.from({ length: 20 }, (_, index) => host(`h${index}`, 32));
    const vms = hosts.flatMap(({ name }) => [1, 2, 4, 8].map((size) => vm(`${name}-${size}`, size, name)));
    const result = await plan({ hosts, vms }, { rules: [{ spread: ['h0-1', 'h0-8'] }, { spread: ['h7-2', 'h7-4'] }] });
    expect(result.plan.actions.map((action) => action.vm).sort()).toEqual(['h0-1', 'h7-2']);
    expect(result.plan.status).toBe('optimal');
  });

  test('allocated memory counts, however idle the VMs are', async () => {
    const vms = Array.from({ length: 7 }, (_, index) => vm(`idle${index}`, 10, 'old', { cpu: 0.01 }));
    const goal = { rules: [{ drain: 'old' }] };
    const refused = await plan({ hosts: [host('old', 80), host('small', 59)], vms }, goal, searchOnly());
    expect(refused.outcome).toBe('impossible');
    expect(refused.explanation.summary).toBe('the VMs that are to run need 70 GiB, and the usable hosts have 59 GiB');

    const result = await plan({ hosts: [host('old', 80), host('small', 59), host('spare', 20)], vms }, goal);
    expect(result.plan.actions.filter(({ to }) => to === 'small')).toHaveLength(5);
  });

  test('a drain judges each target by its load after the plan', async () => {
    const hosts = [host('old', 64), host('a', 64, { cpu: 8 }), host('b', 64, { cpu: 8 })];
    const busy = { vcpus: 4, cpu: 4 };
    const vms = [vm('x', 1, 'old', busy), vm('y', 1, 'old', busy), vm('z', 1, 'old', busy), vm('w', 1, 'b', busy)];
    const result = await plan({ hosts, vms }, { rules: [{ drain: 'old' }] });
    expect(result.plan.actions.map(({ to }) => to).sort()).toEqual(['a', 'a', 'b']);

    const after = vms.map((each) => ({
      ...each,
      host: result.plan.actions.find((a) => a.vm === each.name)?.to ?? each.host,
    }));
    expect((await plan({ hosts, vms: after }, { rules: [{ drain: 'old' }] })).plan.actions).toEqual([]);
  });

  test.each([
    ['is pinned', { migratable: false }, 'pinned(stuck)'],
    ['has a device', { migratable: false, pinnedBy: 'a passthrough device' }, 'pinned(stuck: a passthrough device)'],
    ['has a local disk', { storage: ['old-disk'] }, 'storage(old-disk)'],
  ])('a VM that %s is named, and best effort moves the others', async (_, more, rule) => {
    const hosts = [host('old', 32, { storage: ['old-disk'] }), host('new', 32)];
    const cluster = { hosts, vms: [vm('stuck', 4, 'old', more), vm('a', 4, 'old'), vm('b', 2, 'old')] };
    const result = await plan(cluster, { rules: [{ drain: 'old' }] }, { ...searchOnly(), bestEffort: true });
    expect(result.outcome).toBe('impossible');
    expect(result.explanation).toMatchObject({ vms: ['stuck'], minimal: true });
    expect(result.explanation.rules.toSorted()).toEqual(['drain(old)', rule]);
    expect(result.explanation.summary).toContain(rule);
    expect(result.plan.status).toBe('partial');
    expect(moves(result.plan).sort()).toEqual(['migrate a old new', 'migrate b old new']);
    expect(result.plan.unmet).toMatchObject([{ rule: 'drain(old)', vms: ['stuck'] }]);
  });

  test('anti-affinity that blocks a drain is named with the smallest change, and is never broken', async () => {
    const hosts = ['n1', 'n2', 'n3'].map((name) => host(name, 32));
    const vms = [vm('db-1', 4, 'n1'), vm('db-2', 4, 'n2'), vm('db-3', 4, 'n3'), vm('web', 2, 'n1')];
    const rules = [{ spread: ['db-1', 'db-2', 'db-3'] }, { drain: 'n1' }, { ban: { vms: ['web'], hosts: ['n2'] } }];
    const result = await plan({ hosts, vms }, { rules }, { ...searchOnly(), bestEffort: true });
    expect(result.explanation).toMatchObject({
      summary: 'db-1 cannot leave n1: 2 hosts are excluded by spread(db-1, db-2, db-3)',
      rules: ['spread(db-1, db-2, db-3)', 'drain(n1)'],
      vms: ['db-1', 'db-2', 'db-3'],
      minimal: true,
    });
    expect(result.explanation.remedies[0]).toBe('exempt db-1 from spread(db-1, db-2, db-3)');
    expect(moves(result.plan)).toEqual(['migrate web n1 n3']);
  });

  test('the true cause is given, with counts', async () => {
    const modern = { cpuFeatures: ['avx512f'] };
    const hosts = [
      host('n1', 32, modern),
      ...[0, 1, 2].map((index) => host(`plain${index}`, index === 0 ? 2 : 64)),
      ...[0, 1].map((index) => host(`small${index}`, 4, modern)),
      host('dark', 64, { ...modern, state: 'unreachable' }),
    ];
    const result = await plan({ hosts, vms: [vm('db', 8, 'n1', modern)] }, { rules: [{ drain: 'n1' }] }, searchOnly());
    expect(result.explanation.summary).toBe(
      'db cannot leave n1: 3 hosts are excluded by cpuFeatures(avx512f), 2 lack memory, 1 is unreachable',
    );
    expect(result.explanation.remedies).toContain('add 4 GiB to small0');
  });

  test('a placement that no order of moves can reach is given up for another', async () => {
    // The swap of `big` and `small` is the cheapest end state, but there is no room to pass through.
    const hosts = [
      host('a', 8, { cpu: 3 }),
      host('b', 8, { cpu: 8 }),
      host('c', 8, { cpu: 8 }),
      host('d', 4, { cpu: 8 }),
    ];
    const vms = [
      vm('big', 6, 'a', { vcpus: 1, cpu: 4 }),
      vm('small', 5, 'b'),
      vm('anchor', 2, 'b', { migratable: false }),
      vm('slow', 4, 'c', { durations: { migrate: 500 } }),
    ];
    const result = await plan({ hosts, vms }, { example: { big: 'b', small: 'a' } }, searchOnly());
    expect(moves(result.plan)).toEqual(['migrate slow c d', 'migrate big a c']);
  });

  test('memory is read in the unit given, and a bare number is refused', async () => {
    const read = (memory) =>
      parseProblemFile({ name: 'c.yaml', text: `hosts: [{ name: h, cpu: 1, memory: ${memory} }]` });
    for (const memory of ['2GiB', '2048MiB', '2097152KiB'])
      expect((await read(memory)).cluster.hosts[0].memoryMiB).toBe(2048);
    await expect(read('2048')).rejects.toThrow(/memory.*unit/s);
  });
});

test('the one running VM of a continuous among changes group before the others start', async () => {
  const hosts = ['h1', 'h2', 'h3', 'h4'].map((name) => host(name, 16));
  const among = {
    vms: ['a', 'b', 'c'],
    by: [
      ['h1', 'h2'],
      ['h3', 'h4'],
    ],
    continuous: true,
  };
  const goal = { vms: { b: 'running', c: 'running' }, rules: [{ among }, { fence: { vms: ['b'], hosts: ['h3'] } }] };
  const result = await plan({ hosts, vms: [vm('a', 2, 'h1'), vm('b', 2), vm('c', 2)] }, goal, searchOnly());
  expect(result.plan.actions).toMatchObject([{ vm: 'a', kind: 'migrate' }, { after: ['a1'] }, { after: ['a1'] }]);
  for (const { to } of result.plan.actions) expect(['h3', 'h4']).toContain(to);
});
