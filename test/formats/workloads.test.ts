import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { createTar } from 'nanotar';
import { afterAll, describe, expect, it } from 'vitest';
import { parseScenario } from '../../src/formats/workloads/scenario-file.ts';
import { parseSwf } from '../../src/formats/workloads/swf.ts';
import { readPlanetLab, readSwf } from '../../src/index.ts';

const folder = mkdtempSync(join(tmpdir(), 'vmshift-workloads-'));
afterAll(() => rmSync(folder, { recursive: true }));

function write(name: string, data: string | Uint8Array) {
  writeFileSync(join(folder, name), data);
  return join(folder, name);
}

describe('a scenario file', () => {
  const HOSTS = 'hosts: [{ name: n, count: 2, cpu: 2, memory: 4GiB, watts: [50, 90] }]\n';
  const parse = (text: string) => parseScenario({ name: 's.yaml', text: HOSTS + text });
  const jobs = (...fields: string[]) =>
    `jobs:\n${fields.map((each) => `  - { vms: { count: 2, memory: 1GiB }, ${each} }\n`).join('')}`;

  it('expands counts and converts units', () => {
    const scenario = parse(
      `${jobs('name: a, count: 2, submit: 1m, every: 30s, work: 1h', 'name: b, work: [{ name: x, vm: 2, time: 5s }, { vm: 1, time: 1m, after: x }]')}` +
        'loop: { rest: 10m }\nfaults: { outages: [{ host: n2, at: 1h, for: 5m }] }\npolicy: [fcfs, { use: gang, options: { sliceSeconds: 5 } }]',
    );
    expect(scenario.cluster.hosts).toMatchObject([{ watts: [50, 90] }, { watts: [50, 90] }]);
    expect(scenario.jobs).toMatchObject([
      { name: 'a1', submitSeconds: 60, work: 3600, vms: [{ count: 2, vcpus: 1, memoryMiB: 1024 }] },
      { name: 'a2', submitSeconds: 90 },
      {
        name: 'b',
        work: [
          { vm: 1, seconds: 5 },
          { vm: 0, seconds: 60, after: [0] },
        ],
      },
    ]);
    expect(scenario.loop).toStrictEqual({ restSeconds: 600 });
    expect(scenario.faults).toEqual({ outages: [{ host: 'n2', atSeconds: 3600, forSeconds: 300 }] });
    expect(scenario.policies).toEqual([{ use: 'fcfs' }, { use: 'gang', options: { sliceSeconds: 5 } }]);
  });

  it.each([
    ['', /nothing to simulate/],
    [jobs('name: a'), /s.yaml:3:.*"work" is missing/],
    [jobs('name: a, work: 100'), /s.yaml:3:.*work: 100 has no unit/],
    [jobs('name: a, work: { graph: chian, task: 1m }'), /did you mean "chain"/],
    [jobs('name: a, work: [{ vm: 3, time: 1m }]'), /numbered from 1 to 2/],
    [jobs('name: a, work: [{ name: x, vm: 1, time: 1m, after: x }]'), /unknown earlier task "x"/],
    [jobs('name: a, work: 1s', 'name: a, work: 1s'), /s.yaml:4:.*two jobs named "a"/],
    [jobs('name: a, count: 3, work: 1s', 'name: b, work: 1s, after: c'), /s.yaml:4:.*unknown job "c"/],
    [jobs('name: a, work: 1s, after: b', 'name: b, work: 1s, after: a'), /cycle/],
    [jobs('name: a, work: 1s, rules: [{ spread: [a-1, a-3] }]'), /s.yaml:3:.*"a-3"/],
    [jobs('name: a, work: 1s, within: rack'), /s.yaml:3:.*rack/],
    [jobs('name: a, count: 900000, work: 1s'), /1800000 vms, and the limit/],
    ['duration: 1h\nrules: [{ drain: n3 }]', /s.yaml:3:.*unknown host "n3"/],
    ['demand: [{ vm: v, step: 1m, cpu: [1] }]', /unknown VM "v"/],
    ['duration: 1h\nfaults: { outages: [{ host: n9, at: 1s, for: 1s }] }', /unknown host "n9"/],
    ['duration: 1h\nphysics: { monitoringLog: 1s }', /did you mean "monitoringLag"/],
    ['duration: 1h\nloop: { interval: 0s }', /at least 100ms/],
  ])('refuses %j', (text, message) => expect(() => parse(text)).toThrow(message));
});

describe('an SWF trace', () => {
  const TRACE = `; MaxProcs: 8
;
  1   0  -1  10.5  2 -1 -1 -1  60 -1  1  7 -1 -1 -1 -1 -1 -1
  2   5  -1     0 -1 -1 -1  4  -1 -1  1 -1 -1 -1 -1 -1 -1 -1
  3   6  -1    -1  2 -1 -1  2  60 -1  5  7 -1 -1 -1 -1 -1 -1
  4   7  -1    30  0 -1 -1 -1  60 -1  5  7 -1 -1 -1 -1 -1 -1
  5   8  -1    90  1 -1 -1  1   0 -1  1  7 -1 -1 -1 -1 -1 -1
  5   8  -1    40  1 -1 -1  1   0 -1  2  7 -1 -1 -1 -1 -1 -1
`;
  const parse = (text: string) => parseSwf({ name: 't.swf', text });

  it('takes decimals, zeros and unknown values, and counts what it cannot use', () => {
    const { cluster, jobs, unusableRecords } = parse(TRACE);
    expect(cluster.hosts).toHaveLength(8);
    expect(unusableRecords).toBe(2);
    expect(jobs).toMatchObject([
      { name: 'j1', work: 10.5, estimateSeconds: 60, owner: 'u7', vms: [{ count: 2 }] },
      { name: 'j2', work: 0, submitSeconds: 5, vms: [{ count: 4 }] },
      { name: 'j5', work: 90, estimateSeconds: 90 },
    ]);
  });

  it('reads the same gzipped, with tabs, a byte order mark and Windows line ends', async () => {
    const saved = `\ufeff${TRACE.replaceAll('\n', '\r\n').replaceAll(/ +/g, '\t')}`;
    expect(await readSwf(write('t.swf.gz', gzipSync(saved)))).toEqual(parse(TRACE));
  });

  it.each([
    [TRACE.slice(0, -20), /t.swf:8: expected 18 fields, found 11/],
    [TRACE.replace('10.5', '10,5'), /t.swf:3: field 4 is "10,5"/],
    [TRACE.replace('MaxProcs', 'Note'), /give the number of hosts/],
    ['; MaxProcs: 8\n', /holds no job/],
  ])('refuses a damaged one (%#)', (text, message) => expect(() => parse(text)).toThrow(message));
});

describe('a PlanetLab day', () => {
  const TRACES = { a: '100\n50\n', b: '10\r\n20\r\n', c: '0\n0', d: '100\n100\n', '.DS_Store': 'junk' };

  it('reads the same from a folder and from an archive', async () => {
    mkdirSync(join(folder, 'day'));
    for (const [name, text] of Object.entries(TRACES)) write(`day/${name}`, text);
    const day = await readPlanetLab(join(folder, 'day'), { hosts: 4 });
    expect(day.cluster.vms.map(({ memoryMiB, host }) => [memoryMiB, host])).toEqual([
      [870, 'n1'],
      [1740, 'n2'],
      [1740, 'n1'],
      [613, 'n2'],
    ]);
    expect(day.cluster.hosts.map(({ cpu, state }) => `${cpu} ${state}`)).toEqual([
      '1.398 online',
      '2 online',
      '1.398 offline',
      '2 offline',
    ]);
    expect(day.demand![0]).toEqual({ vm: 'a', stepSeconds: 300, cpu: [0.94, 0.47] });
    const archive = createTar(Object.entries(TRACES).map(([name, data]) => ({ name: `day/${name}`, data })));
    expect(await readPlanetLab(write('day.tar.gz', gzipSync(archive)), { hosts: 4 })).toEqual(day);
  });

  it.each([
    [createTar([{ name: 'a', data: '5\n101\n' }]), /a:2: expected a percentage/],
    [createTar([{ name: 'a', data: '5\n'.repeat(600) }]).slice(0, 900), /truncated/],
    ['5\n6\n', /expected a folder or a tar archive/],
  ])('refuses a damaged one (%#)', async (data, message) => {
    await expect(readPlanetLab(write('bad.tar', data))).rejects.toThrow(message);
  });
});
