import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parseTrafficMatrix } from '../../src/formats/traffic-matrix.ts';
import { combine, compile, plan, policies, readProblemFile, readScenarioFile, simulate } from '../../src/index.ts';
import { host, searchOnly, vm } from '../planner/clusters.ts';

const folder = mkdtempSync(join(tmpdir(), 'vmshift-traffic-'));
afterAll(() => rmSync(folder, { recursive: true }));
const saved = (name, text) => (writeFileSync(join(folder, name), text), join(folder, name));

function racked(cpus) {
  const hosts = cpus.map((cpu, index) =>
    host(`h${index}`, 64, { cpu, labels: { rack: index < cpus.length / 2 ? 'a' : 'b' } }),
  );
  const inRack = (rack) => hosts.filter(({ labels }) => labels.rack === rack).map(({ name }) => name);
  const links = [...hosts.map(({ name }) => [name]), inRack('a'), inRack('b')];
  return { hosts, links: links.map((behind, index) => ({ name: `l${index}`, hosts: behind, bandwidthMbps: 1000 })) };
}

const six = Array.from({ length: 6 }, (_, index) => vm(`v${index}`, 1, undefined, { job: 'j' }));
const PAIRS = {
  ring: '01 12 23 34 45 05',
  grid: '01 12 34 45 03 14 25',
  star: '01 02 03 04 05',
  'all-to-all': '01 02 03 04 05 12 13 14 15 23 24 25 34 35 45',
};

describe.each(Object.entries(PAIRS))('a %s job', (pattern, written) => {
  const pairs = written.split(' ');
  const cpus = [2, 1, 3, 2];
  const cluster = { ...racked(cpus), vms: six };
  const goal = { jobs: { j: 'running' }, rules: [{ traffic: { vms: { job: 'j' }, pattern, weight: 1 } }] };

  test('has these pairs', () => {
    const found = compile(cluster, goal).primitives.find(({ kind }) => kind === 'traffic').pairs;
    expect(found.map(({ a, b }) => `${a}${b}`).sort()).toEqual(pairs.toSorted());
  });

  test.each(['auto', 'minizinc'])('is placed by engine %s as well as by trying every placement', async (engine) => {
    const distance = (a, b) => (a === b ? 0 : a >> 1 === b >> 1 ? 2 : 4);
    const placements = Array.from({ length: 4 ** 6 }, (_, code) => six.map((_vm, index) => (code >> (2 * index)) & 3));
    const least = Math.min(
      ...placements
        .filter((at) => cpus.every((cpu, index) => at.filter((each) => each === index).length <= cpu))
        .map((at) => pairs.reduce((sum, [a, b]) => sum + distance(at[a], at[b]), 0)),
    );
    const { plan: found } = await plan(
      cluster,
      goal,
      engine === 'auto' ? searchOnly() : { engine, timeLimitMs: 150_000 },
    );
    expect(found.actions.map(({ kind }) => kind)).toEqual(six.map(() => 'start'));
    expect(found.score - found.cost).toBe(least);
  });
});

test('a VM migrates to its peer only if the traffic is worth more than the move', async () => {
  const cluster = { ...racked([4, 4]), vms: [vm('small', 2, 'h0'), vm('large', 16, 'h1')] };
  const moved = async (rate) => {
    const rules = [{ traffic: { flows: [{ from: 'large', to: 'small', rate }] } }];
    return (await plan(cluster, { rules }, searchOnly())).plan.actions.map((action) => [action.vm, action.reason]);
  };
  expect(await moved('5Mbit/s')).toEqual([]);
  expect(await moved('50Mbit/s')).toEqual([['small', 'traffic(1 flows)']]);
});

describe('a traffic matrix', () => {
  const read = (text, unit = 'Mbit/s') => parseTrafficMatrix({ name: 'm.csv', text }, unit);
  const flows = [
    { from: 'a', to: 'b', rate: '10Mbit/s' },
    { from: 'b', to: 'a', rate: '2.5Mbit/s' },
  ];

  test.each([
    ',a,b\na,0,10\nb,2.5,0\n',
    'vm;a;b\r\na;;10\r\nb;2.5;\r\n\r\n',
    '"","a","b"\n"a", 0, 10\n"b", 2.5, 0',
    'From\tTo\tRate\na\tb\t10\nb\ta\t2.5Mbit/s\n',
    'rate,note,to,from\r\n1E+01,checked,b,a\n2.50,,a,b\r\n',
    ',a,b,Remarks\na,0,10,checked\nb,2.5,0,\n',
    'sep=;\nfrom;to;rate\na;b;10\nb;a;2,5\n',
    'Traffic, week 12\nexported by a;\n\nfrom;to;rate;\na;b;10,000 Mbit/s;\nb;a;2,50;\nTotal;;12,5;\n',
    'from,to,rate\na,b,10\nb,a,"2,5"\n',
    'Mbit/s,,\n,a,b\na,-,10\nb,2.5,-\nTotal,2.5,10\n',
    ',a,b,Total\na,,10,10\nb,2.5,,2.5\nTotal,2.5,10,12.5\n',
  ])('reads %j', (text) => expect(read(text)).toEqual(flows));

  test.each([
    ['1.234', '2,5', 1234],
    ['1.234', '2', 1.234],
    ['1,234', '2.5', 1234],
    ['1 234,5', '2', 1234.5],
  ])('reads %s beside %s as %d', (first, second, mbps) => {
    expect(read(`from;to;rate\na;b;${first}\nb;a;${second}`)[0].rate).toBe(`${mbps}Mbit/s`);
  });

  test('keeps a VM named total', () => {
    expect(read(',a,b,total\na,,10,1\nb,2,,\ntotal,3,,\n')).toHaveLength(4);
  });

  test.each([
    ['', /row 1: expected columns/],
    ['a,b,10\nb,d,5\n', /row 1: .*under the header "from,to,rate"/],
    ['from,to,rate\na,b\n', /row 2: it has 2 columns/],
    ['Traffic\n\nfrom;to;rate\na;b;2,500\n', /row 4: .*2,500.*decimals or for thousands/],
    ['from,to,rate\na,b,-4\n', /row 2: /],
    ['from,to,rate\na,b,1\na,b,2\n', /row 3: the flow from "a" to "b" is given twice/],
  ])('refuses %j', (text, message) => expect(() => read(text)).toThrow(message));

  test('refuses numbers with no unit', () => {
    expect(() => parseTrafficMatrix({ name: 'm.csv', text: 'from,to,rate\na,b,1\n' })).toThrow(/1 has no unit/);
  });
});

describe('in a file', () => {
  const hosts = 'hosts: [{ name: h, cpu: 8, memory: 8GiB }]\n';
  const vms = `vms:\n${['a', 'b', 'c'].map((name) => `  - { name: ${name}, job: j, vcpus: 1, memory: 1GiB, labels: { role: ${name === 'a' ? 'hub' : 'worker'} } }\n`).join('')}`;
  const pairsOf = async (traffic, network = 'network: { host: 1Gbit/s }\n') => {
    const { problem } = await readProblemFile(
      saved('c.yaml', `${hosts}${network}${vms}jobs:\n  - { name: j, traffic: ${traffic} }\n`),
    );
    return problem.primitives.flatMap((each) => each.pairs ?? []).map(({ a, b, penalty }) => `${a}${b}:${penalty}`);
  };

  test('a job has families', async () => {
    expect(await pairsOf('[star, { vms: { labels: { role: worker } }, rate: 1Gbit/s }]')).toEqual([
      '01:60',
      '02:60',
      '12:600',
    ]);
  });

  test('a matrix is found beside the file', async () => {
    saved('m.csv', '\uFEFFfrom,to,rate\nc,a,0.2\n');
    expect(await pairsOf('{ matrix: m.csv, unit: Gbit/s }')).toEqual(['20:120']);
    await expect(pairsOf('{ matrix: none.csv }')).rejects.toThrow(/none\.csv: cannot read it/);
  });

  test('mistakes are placed', async () => {
    await expect(pairsOf('rign')).rejects.toThrow(/c\.yaml:8.*jobs\[0\]\.traffic.*ring/);
    await expect(pairsOf('ring', '')).rejects.toThrow(/jobs\[0\]\.traffic.*no "network"/);
  });
});

describe('in a simulation', () => {
  const scenario = (traffic) =>
    saved(
      's.yaml',
      `hosts:
  - { name: a, count: 2, cpu: 4, memory: 16GiB, labels: { rack: a } }
  - { name: b, count: 2, cpu: 4, memory: 16GiB, labels: { rack: b } }
network: { host: 1Gbit/s, rack: 10Gbit/s }
planner: { solves: 0 }
jobs:
  - { name: mpi, vms: { count: 6, vcpus: 1, memory: 1GiB }, work: 5m${traffic} }
`,
    );
  const hostsUsed = async (policy, traffic = '') => {
    const result = await simulate(await readScenarioFile(scenario(traffic)), { policy, record: { switches: 9 } });
    expect(result.jobs.completed).toBe(1);
    const starts = result.switches[0].plan.actions.toSorted((a, b) => a.vm.localeCompare(b.vm));
    return starts.map(({ to }) => to);
  };

  test('a ring starts in one rack', async () => {
    expect(new Set((await hostsUsed(policies.fcfs, ', traffic: ring')).map(([rack]) => rack)).size).toBe(1);
  });

  test('the baselines place as their names say, alone or after a queue policy', async () => {
    expect(await hostsUsed(policies['least-loaded'])).toEqual(['a1', 'a2', 'b1', 'b2', 'a1', 'a2']);
    expect(await hostsUsed(combine(policies.fcfs, policies.threshold))).toEqual(['a1', 'a1', 'a1', 'a2', 'a2', 'a2']);
    const drawn = await hostsUsed(policies.random);
    expect(await hostsUsed(policies.random)).toEqual(drawn);
    expect(new Set(drawn).size).toBeGreaterThan(1);
  });

  test('a baseline gives way to a rule', async () => {
    const used = await hostsUsed(policies['least-loaded'], ', within: rack');
    expect(new Set(used.map(([rack]) => rack)).size).toBe(1);
  });
});
