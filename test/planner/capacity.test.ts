import { describe, expect, test } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { Random } from '../../src/core/random.ts';
import { capacity, compile, plan } from '../../src/index.ts';
import { runCli } from '../support/cli.ts';
import { searchOnly } from './clusters.ts';

const GiB = 1024;
const host = (name, gib, more = {}) => ({ name, state: 'online', cpu: 64, memoryMiB: gib * GiB, ...more }) as any;
const vm = (name, gib, on, more = {}) =>
  ({ name, state: 'running', host: on, vcpus: 1, cpu: 1, memoryMiB: gib * GiB, ...more }) as any;
const size = (gib, more = {}) => ({ vcpus: 1, memoryMiB: gib * GiB, ...more });
const WEB = { labels: { tier: 'web' } };
const faultsOf = (cluster, rules) =>
  checkPlan(compile(cluster, { rules }, 'cost', { live: true }), { actions: [], barriers: [] });

describe('more', () => {
  const hosts = ['a', 'a', 'b'].map((rack, at) => host(`h${at}`, 16, { labels: { rack } }));
  const cluster = { hosts, vms: [vm('web', 6, 'h0', WEB), vm('db', 4, 'h1')] };

  test.each([
    ['no rule', [], 2 + 3 + 4],
    ['a drain', [{ drain: 'h2' }], 5],
    ['a soft drain', [{ drain: { hosts: 'h2', soft: true } }], 9],
    ['a host that is to go off', [{ offline: 'h2' }], 5],
    ['maxVms', [{ maxVms: 2 }], 4],
    ['a limit on a rack', [{ runningCapacity: { hosts: ['h0', 'h1'], count: 5 } }], 7],
    ['overbooking', [{ overbook: { resource: 'memory', ratio: 2 } }], 6 + 7 + 8],
    ['lonely', [{ lonely: 'db' }], 6],
    ['a spread of its label', [{ spread: WEB }], 2],
    ['a spread by rack', [{ spread: { vms: WEB, by: 'rack' } }], 1],
    ['among', [{ among: { vms: WEB, by: 'rack' } }], 5],
    ['N+1', [{ nPlusOne: true }], 5],
  ])('under %s', (_, rules: any, more) => {
    expect(capacity(cluster, { rules }, { size: size(4, WEB) }).more).toBe(more);
  });

  test('counts CPU, cores and the state of hosts', () => {
    const mixed = [host('small', 64, { cpu: 2 }), host('big', 64, { cpu: 9 }), host('off', 64, { state: 'offline' })];
    const answer = capacity({ hosts: mixed, vms: [] }, {}, { size: size(1, { vcpus: 4, cpu: 2 }) });
    expect(answer.hosts.map(({ more, limitedBy }) => [more, limitedBy])).toEqual([
      [0, 'cores(4 vCPUs)'],
      [4, 'capacity(cpu)'],
      [0, 'offline'],
    ]);
  });

  test('asks about the commonest size, and about none where no VM runs', () => {
    const vms = [...cluster.vms, vm('db-2', 4, 'h2')];
    expect(capacity({ hosts, vms })).toMatchObject({ more: 8, size: size(4) });
    expect(capacity({ hosts, vms: [vm('of-btrplace', 1, 'h0', { vcpus: 0 })] }).more).toBeNull();
    expect(capacity({ hosts, vms: [] })).toMatchObject({ more: null, size: null });
  });
});

function randomCase(seed) {
  const random = new Random(seed);
  const hosts = ['a', 'a', 'b'].map((rack, at) => host(`h${at}`, 8 + 2 * random.below(3), { labels: { rack } }));
  const vms = [0, 1, 2, 3].map((at) => vm(`v${at}`, 1 + random.below(4), `h${at % 3}`, at === 0 ? WEB : {}));
  const rules: any[] = random
    .shuffled([
      { spread: ['v1', 'v2'] },
      { spread: WEB },
      { gather: ['v0', 'v3'] },
      { lonely: 'v2' },
      { among: { vms: WEB, by: 'rack' } },
      { maxVms: 3 },
      { runningCapacity: { hosts: ['h0', 'h1'], count: 5 } },
      { ban: { vms: WEB, hosts: 'h1' } },
    ])
    .slice(0, random.below(3));
  return { cluster: { hosts, vms }, rules, wanted: size(2 + random.below(2), random.below(2) ? WEB : {}) };
}

test('more is what trying every placement gives, and under N+1 is never more than that', () => {
  let [guarded, exact] = [0, 0];
  for (let seed = 0; seed < 80; seed++) {
    const { cluster, rules, wanted } = randomCase(seed);
    if (seed % 2) rules.push({ nPlusOne: true });
    if (faultsOf(cluster, rules).length > 0) continue;
    const holds = (counts) => {
      const added = counts.flatMap((count, at) =>
        Array.from({ length: count }, (_, n) => vm(`new-${at}-${n}`, 0, `h${at}`, wanted)),
      );
      return faultsOf({ ...cluster, vms: [...cluster.vms, ...added] }, rules).length === 0;
    };
    let most = 0;
    for (let code = 0; code < 216; code++) {
      const counts = [code % 6, Math.floor(code / 6) % 6, Math.floor(code / 36)];
      const total = counts[0] + counts[1] + counts[2];
      if (total > most && holds(counts)) most = total;
    }
    const answer = capacity(cluster, { rules }, { size: wanted });
    expect(holds(answer.hosts.map(({ more }) => more)), `seed ${seed}`).toBe(true);
    if (seed % 2 === 0) expect(answer.more, `seed ${seed}`).toBe(most);
    else [guarded, exact] = [guarded + 1, exact + Number(answer.more === most)];
  }
  expect(guarded).toBeGreaterThan(15);
  expect(exact).toBeGreaterThanOrEqual(0.9 * guarded);
});

test('a host can be lost exactly when N+1 holds for it, and when the planner restarts its VMs moving no other', async () => {
  const verdicts = new Set();
  for (let seed = 0; seed < 40; seed++) {
    const { cluster, rules } = randomCase(seed);
    cluster.hosts[2].memoryMiB = 4 * GiB;
    for (const { name, survivable } of capacity(cluster, { rules }).hosts) {
      verdicts.add(survivable);
      expect(faultsOf(cluster, [...rules, { nPlusOne: name }]).length === 0, `seed ${seed}`).toBe(survivable);
      const lost = cluster.vms.filter((each) => each.host === name);
      const fenced = {
        hosts: cluster.hosts.map((each) =>
          each.name === name ? { ...each, state: 'offline', powerControl: false } : each,
        ),
        vms: cluster.vms.map((each) =>
          lost.includes(each) ? { ...each, state: 'waiting', host: undefined } : { ...each, migratable: false },
        ),
      };
      const vms = Object.fromEntries(lost.map((each) => [each.name, 'running' as const]));
      const { outcome } = await plan(fenced, { rules, vms }, searchOnly());
      expect(outcome === 'planned', `seed ${seed}, ${name}`).toBe(survivable);
    }
  }
  expect(verdicts.size).toBe(2);
});

describe('what if', () => {
  const hosts = ['h0', 'h1', 'h2'].map((name) => host(name, 16));
  const cluster = { hosts, vms: [vm('a', 8, 'h0'), vm('b', 8, 'h1'), vm('c', 4, 'h2')] };
  const whatIf = (question, rules = []) => capacity(cluster, { rules }, { size: size(4), ...question }).whatIf;

  test('hosts are added', () => {
    const { more, hosts: after } = whatIf({ addHosts: ['h0', 'h0'] });
    expect([more, after.slice(3).map(({ name }) => name)]).toEqual([7 + 8, ['h0-like-1', 'h0-like-2']]);
  });

  test('a new host reaches shared storage, and not the local disk of its model', () => {
    const stored = {
      hosts: [host('h0', 8, { storage: ['nfs', 'disk-0'] }), host('h1', 8, { storage: ['nfs'] })],
      vms: [vm('a', 8, 'h0', { storage: ['disk-0'] }), vm('b', 8, 'h1', { storage: ['nfs'] })],
    };
    const { hosts: after } = capacity(stored, {}, { addHosts: ['h0'] }).whatIf;
    expect(after.map(({ survivable }) => survivable)).toEqual([false, true, true]);
  });

  test('a host is removed, and its VMs go to the others', () => {
    const answer = whatIf({ removeHosts: ['h2'] }, [{ ban: { vms: 'a', hosts: 'h2' } }]);
    expect(answer).toMatchObject({ possible: true, more: 3, hosts: [{ survivable: false }, { survivable: false }] });
  });

  test('the VMs of removed hosts have nowhere to go', () => {
    expect(whatIf({ removeHosts: ['h0', 'h1'] })).toMatchObject({ possible: false, more: 0 });
    expect(whatIf({ removeHosts: ['h0', 'h1'], addHosts: ['h0'] })).toMatchObject({ possible: true, more: 3 });
    expect(whatIf({ removeHosts: ['h0'] }, [{ spread: ['a', 'b', 'c'] }]).fault).toMatch(/a within the rules/);
  });
});

describe('the command', () => {
  const input = `
hosts: [{ name: h1, cpu: 8, memory: 64GiB }, { name: h2, cpu: 8, memory: 64GiB }]
vms: [{ name: db-1, vcpus: 2, memory: 8GiB, host: h1 }, { name: db-2, vcpus: 2, memory: 8GiB, host: h2 }]
rules: [{ spread: [db-1, db-2] }]`;
  const ask = (...flags) => runCli(['capacity', '-', ...flags], { input });

  test('answers in JSON and in words', async () => {
    const [json, text] = await Promise.all([ask('--vcpus=3', '--memory=4GiB', '--format=json'), ask('--add-host=h1')]);
    expect(JSON.parse(json.stdout)).toMatchObject({
      more: 4,
      hosts: ['h1', 'h2'].map((name) => ({ name, survivable: false })),
    });
    expect(text.stdout).toContain('If h1 fails, the other hosts have no room for db-1 within the rules.');
    expect(text.stdout).toMatch(
      /With 1 more host like h1:[^]*Any one host can be lost.\n10 more VMs of 2 vCPUs and 8 GiB fit/,
    );
  });

  test.each([
    [['--vcpus=2'], 'both --vcpus and --memory'],
    [['--vcpus=2', '--memory=8'], '8GiB'],
    [['--remove-host=h9'], 'unknown host "h9"'],
  ])('refuses %j', async (flags, cause) => {
    expect(await ask(...flags)).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
  });
});
