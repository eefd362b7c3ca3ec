import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { InputError } from '../../src/core/input-error.ts';
import { penaltyOf } from '../../src/core/score.ts';
import { writeClusterFile } from '../../src/formats/cluster-file/write.ts';
import { parseProblemFile } from '../../src/formats/problem-file.ts';
import { compile } from '../../src/rules/compile.ts';

const parse = (text) => parseProblemFile({ name: 'c.yaml', text });
const EVERY_KEY = readFileSync(new URL('fixtures/every-key.yaml', import.meta.url), 'utf8');

const SMALL = `hosts:
  - { name: n1, cpu: 8, memory: 32GiB, labels: { rack: a } }
  - { name: n2, cpu: 8, memory: 32GiB, labels: { rack: b } }
vms:
  - { name: db-1, vcpus: 4, memory: 8GiB, host: n1 }
  - { name: db-2, vcpus: 4, memory: 8GiB, host: n2 }
  - { name: r-1, job: render, vcpus: 1, memory: 2GiB }
  - { name: r-2, job: render, vcpus: 1, memory: 2GiB }
jobs:
  - { name: render, want: running }
rules:
  - spread: [db-1, db-2]
`;

it('fills in the defaults', async () => {
  const { cluster, goal } = await parse(SMALL);
  expect(cluster.hosts[0]).toEqual({ name: 'n1', state: 'online', cpu: 8, memoryMiB: 32768, labels: { rack: 'a' } });
  expect(cluster.vms[0]).toEqual({ name: 'db-1', state: 'running', host: 'n1', vcpus: 4, cpu: 4, memoryMiB: 8192 });
  expect(cluster.vms[2].state).toBe('waiting');
  expect(goal.jobs).toEqual({ render: 'running' });
});

it.each(['yaml', 'json'])('reads back every key that it writes as %s', async (format) => {
  const { cluster, goal } = await parse(EVERY_KEY);
  const again = await parse(writeClusterFile(cluster, goal, format));
  expect([again.cluster, again.goal]).toEqual([cluster, goal]);
});

it.each([
  ['Windows line ends', SMALL.replaceAll('\n', '\r\n')],
  ['document markers', `---\n${SMALL}...\n`],
  ['other spellings of a unit', SMALL.replace('32GiB', '32 gib').replace('8GiB', '8192Mi')],
  ['anchors', `x-db: &db { vcpus: 4, memory: 8GiB }\n${SMALL.replaceAll('vcpus: 4, memory: 8GiB', '<<: *db')}`],
])('reads the same cluster with %s', async (_, text) => {
  expect((await parse(text)).cluster).toEqual((await parse(SMALL)).cluster);
});

it('keeps names that look like numbers, flags or built-in properties', async () => {
  const names = ['007', '0x1f', 'no', '12', '__proto__', 'constructor'];
  const { cluster } = await parse(
    `hosts:\n${names.map((name) => `  - { name: ${name}, cpu: 1, memory: 1GiB }\n`).join('')}`,
  );
  expect(cluster.hosts.map(({ name }) => name)).toEqual(names);
});

describe('bad input gets one line with the place and the cause', () => {
  it.each([
    ['host: n2', 'host: n22', /^c.yaml:6:43: vms\[1\].host: unknown host "n22"; did you mean "n2"\?$/],
    ['name: db-2', 'name: db-1', /^c.yaml:6:7: .*duplicate VM name "db-1", first used by vms\[0\]$/],
    ['memory: 8GiB', 'memroy: 8GiB', /^c.yaml:5:29: .*unknown key "memroy"; did you mean "memory"\?$/],
    ['8GiB', '8G', /^c.yaml:5:29: .*"8G" has an unknown unit/],
    ['8GiB', '8192', /^c.yaml:5:29: .*8192 has no unit/],
    ['cpu: 8', 'cpu: -8', /^c.yaml:2:17: .*expected at least 0, found -8$/],
    ['cpu: 8', 'cpu: .nan', /^c.yaml:2:17: .*expected a number/],
    ['cpu: 8', 'cpu: 8, cpu: 4', /^c.yaml:2:\d+: duplicated mapping key/],
    ['name: n1', 'name: true', /^c.yaml:2:7: .*put it in quotes/],
    ['spread:', 'spraed:', /^c.yaml:12:5: .*unknown rule "spraed"; did you mean "spread"\?$/],
    ['[db-1, db-2]', '[db-1, db-3]', /^c.yaml:12:20: .*unknown VM "db-3"/],
    ['[db-1, db-2]', '{ vms: [db-1], by: rak }', /^c.yaml:12:\d+: .*unknown host label "rak"; did you mean "rack"\?$/],
    ['spread: [db-1, db-2]', 'drain: { labels: { rack: c } }', /^c.yaml:12:\d+: .*unknown rack "c"/],
    ['spread: [db-1, db-2]', 'ban: { vms: [db-1] }', /^c.yaml:12:5: .*"hosts" is missing$/],
    ['spread: [db-1, db-2]', 'ban:\n    vms: [db-1]', /^c.yaml:13:5: .*check its indentation$/],
    ['spread: [db-1, db-2]', 'sleeping: r-1', /^c.yaml:12:5: .*cannot be both running/],
    ['db-2]\n', 'db', /^c.yaml:1[23]:\d+: .*is the file truncated\?$/],
    ['want: running', 'want: runing', /^c.yaml:10:\d+: .*did you mean "running"\?$/],
    ['want: running', 'want: sleeping', /^c.yaml:10:\d+: .*no action takes it from there to sleeping$/],
    ['want: running', 'want: running, after: [render]', /^c.yaml:10:\d+: .*cycle: render after render$/],
    ['{ name: render,', '{ name: rendre,', /^c.yaml:10:7: .*did you mean "render"\?$/],
    ['r-2, job: render', 'r-2, job: Render', /^c.yaml:8:\d+: .*job "Render" is spelt "render" above/],
    ['rack: b', 'rack: "a "', /^c.yaml:3:\d+: .*rack value "a " is spelt "a" above/],
    ['rack: b', 'Rack: b', /^c.yaml:3:\d+: .*label "Rack" is spelt "rack" above/],
    ['r-2, job: render', 'r-2, job: render, host: n1', /^c.yaml:8:\d+: .*must be in one state/],
    ['name: n1,', 'name: n1, state: offline,', /^c.yaml:5:\d+: .*offline/],
    ['  - spread', '\t- spread', /^c.yaml:12:\d+: .*tab/],
    ['hosts:', '```yaml\nhosts:', /^c.yaml:1:1: remove the Markdown fence/],
    ['vms:', '// guests\nvms:', /^c.yaml:4:1: a comment starts with #/],
    ['vms:', '---\nvms:', /^c.yaml: it holds 2 YAML documents/],
    [SMALL, '# nothing\n', /^c.yaml: it is empty$/],
  ])('%j as %j', async (good, bad, message) => {
    const error = await parse(SMALL.replace(good, bad)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain('\n');
  });

  it('wherever the file is cut off', async () => {
    for (let length = 0; length < EVERY_KEY.length; length += 3) {
      await parse(EVERY_KEY.slice(0, length)).catch((error) => {
        expect(error, `cut at ${length}`).toBeInstanceOf(InputError);
        expect(error.message).toMatch(/^c\.yaml[^\n]*$/);
      });
    }
  });
});

describe('what a file says binds a plan', () => {
  const host = (name, more = {}) => ({ name, cpu: 8, memory: '32GiB', ...more });
  const vm = (name, more = {}) => ({ name, vcpus: 1, memory: '1GiB', host: 'n1', ...more });
  /** The rules broken by moving all the VMs from n1 to n2 at once. */
  async function brokenByMovingAll(file) {
    const { problem } = await parse(
      JSON.stringify({ hosts: [host('n1'), host('n2')], durations: { migrate: '1s' }, ...file }),
    );
    const actions = file.vms.map(({ name }) => ({
      id: name,
      kind: 'migrate',
      vm: name,
      from: 'n1',
      to: 'n2',
      start: 0,
      end: 1,
      after: [],
    }));
    return [...new Set(checkPlan(problem, { actions, barriers: [] }).map(({ rule }) => rule))];
  }

  it('allows two migrations a host, unless a rule sets that limit for all VMs', async () => {
    const vms = ['a', 'b', 'c'].map((name) => vm(name));
    const limited = [expect.stringMatching(/^maxMigrations.*2/)];
    expect(await brokenByMovingAll({ vms: vms.slice(1) })).toEqual([]);
    expect(await brokenByMovingAll({ vms })).toEqual(limited);
    expect(await brokenByMovingAll({ vms, rules: [{ maxMigrations: { perCluster: 9 } }] })).toEqual(limited);
    expect(await brokenByMovingAll({ vms, rules: [{ maxMigrations: { perHost: 3 } }] })).toEqual([]);
  });

  it.each(['cpuFeatures', 'storage', 'networks'])('keeps a VM off hosts that lack its %s', async (need) => {
    const file = (offered) => ({
      hosts: [host('n1'), host('n2', { [need]: offered })],
      vms: [vm('a', { [need]: ['x', 'y'] })],
    });
    expect(await brokenByMovingAll(file(['x', 'y', 'z']))).toEqual([]);
    expect(await brokenByMovingAll(file(['x']))).toEqual([`${need}(y)`]);
  });

  it('keeps a VM off hosts with fewer cores than it has vCPUs, and a pinned one where it is', async () => {
    expect(await brokenByMovingAll({ vms: [vm('a', { vcpus: 8, cpu: 1 })] })).toEqual([]);
    expect(await brokenByMovingAll({ vms: [vm('a', { vcpus: 9, cpu: 1 })] })).toEqual(['cores(9 vCPUs)']);
    expect(await brokenByMovingAll({ vms: [vm('a', { migratable: false })] })).toEqual(['pinned(a)']);
  });

  it('spreads by rack or by site, and calls a rule by its own name', async () => {
    const hosts = ['a', 'b', 'c'].map((rack, at) =>
      host(`n${at + 1}`, { labels: { rack, site: at < 2 ? 'east' : 'west' } }),
    );
    const broken = async (by, other) => {
      const file = {
        hosts,
        vms: [vm('a', { job: 'db' }), vm('b', { job: 'db', host: other })],
        rules: [{ spread: { name: 'replicas', vms: { job: 'db' }, by } }],
      };
      return checkPlan((await parse(JSON.stringify(file))).problem, { actions: [], barriers: [] }).map(
        ({ rule }) => rule,
      );
    };
    expect([await broken('rack', 'n2'), await broken('site', 'n2'), await broken('site', 'n3')]).toEqual([
      [],
      ['spread(replicas)'],
      [],
    ]);
  });

  it('charges traffic for each link between two VMs', async () => {
    const hosts = ['a', 'a', 'b'].map((rack, at) => host(`n${at + 1}`, { labels: { rack } }));
    const file = {
      hosts,
      vms: [vm('a'), vm('b')],
      network: { host: '1Gbit/s', rack: '10Gbit/s' },
      rules: [{ traffic: { vms: ['a', 'b'], weight: 5 } }],
    };
    const { problem } = await parse(JSON.stringify(file));
    expect([0, 1, 2].map((other) => penaltyOf(problem, Int32Array.of(0, other)))).toEqual([0, 10, 20]);
  });

  it('ignores names that have left a live cluster, and says which', async () => {
    const { cluster } = await parse(SMALL);
    const ignored = [];
    const goal = { rules: [{ spread: ['db-1', 'gone', 'db-2'] }] };
    const { primitives } = compile(cluster, goal, 'cost', { live: true, onIgnored: (what) => ignored.push(what) });
    expect([primitives[0].sets, ignored]).toEqual([[[0], [1]], ['VM "gone"']]);
  });
});
