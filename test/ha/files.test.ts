import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { policies } from '../../scheduling-policies/index.ts';
import { haPriorityOf } from '../../src/core/protection.ts';
import { writeClusterFile } from '../../src/formats/cluster-file/write.ts';
import { parseProblemFile } from '../../src/formats/problem-file.ts';
import { parseScenario } from '../../src/formats/workloads/scenario-file.ts';
import { simulate } from '../../src/simulator/simulate.ts';
import { liveCluster } from '../live/cluster.ts';

const fileWith = (own: string, section = '') => `hosts: [{ name: h, cpu: 8, memory: 32GiB }]
vms:
  - { name: a, vcpus: 1, memory: 1GiB, labels: { tier: db }, ${own} }
  - { name: b, vcpus: 1, memory: 1GiB, labels: { tier: db } }
  - { name: c, vcpus: 1, memory: 1GiB, job: batch }
${section}`;
const parse = (text: string) => parseProblemFile({ name: 'c.yaml', text });
const DB = '{ vms: { labels: { tier: db } }, priority: 7 }';

describe('"ha" in a file', () => {
  it.each([
    ['ha: true', '', [0, undefined, undefined]],
    ['ha: {}', 'ha:', [0, undefined, undefined]],
    ['ha: { priority: -2 }', `ha: ${DB}`, [-2, 7, undefined]],
    ['ha: false', 'ha: true', [undefined, 0, undefined]],
    ['', `ha: [{ vms: [b, c], priority: 9 }, ${DB}, {}]`, [7, 9, 9]],
  ])('gives each VM its own priority, or else the highest that names it: %s %s', async (own, section, priorities) => {
    const { cluster } = await parse(fileWith(own, section));
    expect(cluster.vms.map(haPriorityOf)).toEqual(priorities);
    expect((await parse(writeClusterFile(cluster))).cluster.vms.map(haPriorityOf)).toEqual(priorities);
  });

  it.each([
    ['ha: yes', '', /vms\[0\]\.ha: expected true, false or \{ priority: N \}/],
    ['ha: 5', '', /expected true, false or \{ priority: N \}/],
    ['ha: { priorty: 5 }', '', /did you mean "priority"/],
    ['ha: { priority: high }', '', /priority: expected a number/],
    ['', 'ha: [a, b]', /ha\[0\]: expected \{ vms: /],
    ['', 'ha: [{ vms: [a, d] }]', /ha\[0\]\.vms\[1\]: unknown VM "d"/],
    ['', 'ha: [{ vms: { labels: { tier: bd } } }]', /unknown tier "bd"/],
  ])('is refused with the cause: %s %s', (own, section, cause) =>
    expect(parse(fileWith(own, section))).rejects.toThrow(cause),
  );
});

it('a scenario restarts protected VMs by priority, and the last when its host is back', async () => {
  const text = readFileSync(new URL('../../examples/high-availability.yaml', import.meta.url), 'utf8');
  const options = { policy: policies.repair, record: { switches: 9 } };
  const { switches, placement } = await simulate(parseScenario({ name: 's.yaml', text }), options);
  const starts = switches!.flatMap(({ results }) =>
    results.map(({ action, startedAtMs }: any) => [action.vm, startedAtMs]),
  );
  expect(starts).toEqual([
    ['db-1', 360_000],
    ['web', expect.any(Number)],
    ['wiki', 1_500_000],
  ]);
  expect(placement).toMatchObject({ 'db-1': 'h3', web: 'h2', wiki: 'h1' });
});

describe('vmshift doctor', () => {
  const findingsOf = async (config: Record<string, unknown>, autostart = false) => {
    const cluster = liveCluster(config);
    cluster.add('big', 'h1', { memoryMiB: 6144 });
    cluster.add('small', 'h1', { autostart });
    for (const host of ['h2', 'h3']) cluster.add(`on-${host}`, host, { memoryMiB: 3072 });
    const findings = JSON.parse((await cluster.run(['doctor', '--format', 'json'])).stdout);
    return findings.flatMap(({ check, severity, message }: any) =>
      check === 'restart' ? `${severity}: ${message}` : [],
    );
  };

  it('tells of a misspelt name, an autostart that stays, and hosts that nothing would fence', async () =>
    expect(await findingsOf({ ha: [{ vms: ['small', 'smal'] }] }, true)).toEqual([
      'warning: "ha" names the VM "smal", which the cluster lacks',
      'error: small could not restart on another host: it autostarts, and this driver cannot take that over',
      'error: small could not restart if h1 were lost: nothing can fence it',
      'error: small would wait for "vmshift fence" if a host were lost: fencing is off',
    ]));

  it('gives a fix once for all the findings that share it', async () => {
    const cluster = liveCluster({ ha: true });
    for (const vm of ['a', 'b']) cluster.add(vm, 'h1', { autostart: true });
    const { stdout } = await cluster.run(['doctor']);
    expect(stdout).toMatch(
      / a could not restart .*\n.* b could not restart .*\n +Fix for each: Turn its autostart off\.\n/,
    );
    expect(stdout).toContain(' Fix: Give h1 "power.ipmi"');
  });

  it('says who would restart, who would wait for room, and which rule would keep one down', async () => {
    const fencing = { power: { fence: ['true'] }, loop: { fencing: { after: '2m' } }, service: { mode: 'auto' } };
    const rules = [{ fence: { vms: 'on-h2', hosts: ['h2', 'h3'] } }, { fence: { vms: 'small', hosts: 'h1' } }];
    expect(await findingsOf({ ...fencing, rules, ha: true })).toEqual([
      'ok: big, on-h2, on-h3 could restart if any one host were lost',
      'warning: big would wait for room to be made if h1 were lost',
      expect.stringMatching(/^error: small could not restart if h1 were lost: .*fence\(small; h1\)/),
    ]);
  });
});
