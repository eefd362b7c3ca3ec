import { expect, it } from 'vitest';
import { parseMbps, parseMemoryMiB, parseSeconds } from '../../src/core/units.ts';
import { parseProblemFile } from '../../src/formats/problem-file.ts';
import { parseYaml } from '../../src/formats/yaml.ts';

it.each([
  [parseMemoryMiB, '16gb', 15_259],
  [parseMemoryMiB, '16 gib', 16_384],
  [parseMemoryMiB, '512mi', 512],
  [parseMbps, '1gbps', 1000],
  [parseMbps, '10Gbit', 10_000],
  [parseMbps, '100Mb/s', 100],
  [parseMbps, '100MBps', 800],
  [parseMbps, '1MiB/s', 8.388608],
  [parseSeconds, '2 hours', 7200],
  [parseSeconds, '90S', 90],
])('%o reads %s', (parse, written, value) => expect(parse(written)).toEqual({ value }));

it.each([
  [parseMemoryMiB, 16_384, 'as in 16384MiB'],
  [parseMemoryMiB, 16, 'as in 16GiB'],
  [parseMemoryMiB, 16_777_216, 'as in 16777216KiB'],
  [parseMemoryMiB, '16g', 'unknown unit'],
  [parseMbps, 1000, 'as in 1000Mbit/s'],
  [parseMbps, '100mb/s', 'unknown unit'],
  [parseSeconds, '1M', 'unknown unit'],
])('%o refuses %s', (parse, written, advice) => {
  expect(parse(written)).toEqual({ fault: expect.stringContaining(advice) });
});

it('keeps names that look like numbers as they are written, and amounts as numbers', async () => {
  const text = `
hosts:
  - { name: 1e3, cpu: 1e1, memory: 8GiB, labels: { os: 22.10, 2.0: 12.0 }, resources: { job: 2.0 } }
  - { name: 1000, cpu: 4.0, memory: 8GiB }
vms: [{ name: 2E5, job: 1.0, vcpus: 1, cpu: 0.5, memory: 1GiB, host: 1e3 }]
rules:
  - drain: 1e3
  - fence: { vms: [2E5], hosts: { labels: { os: 22.10 } } }
  - ban: { vms: 2E5, hosts: 1e3 }
`;
  const { cluster, goal } = await parseProblemFile({ name: 'c.yaml', text });
  expect(cluster).toMatchObject({
    hosts: [{ name: '1e3', cpu: 10, labels: { os: '22.10', '2.0': '12.0' }, resources: { job: 2 } }, { name: '1000' }],
    vms: [{ name: '2E5', job: '1.0', cpu: 0.5, host: '1e3' }],
  });
  expect(JSON.stringify(goal.rules)).not.toMatch(/1000|200000/);
});

it('keeps a count of hosts or VMs a number', () => {
  expect(parseYaml({ name: 's.yaml', text: 'hosts: 1e3\njobs: [{ vms: 2.0 }]' })).toEqual({
    hosts: 1000,
    jobs: [{ vms: 2 }],
  });
});

it('names a no-break space as the cause', () => {
  const text = 'name:\u00a0demo\nwallTime: 1h\n';
  expect(() => parseYaml({ name: 'j.yaml', text })).toThrow('j.yaml:1:6: this is a no-break space');
});
