import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { parseProblemFile, readProblemFile } from '../../src/formats/problem-file.ts';
import { MAX_FILE_BYTES, MIB, readSource } from '../../src/formats/source.ts';
import { LIMITS } from '../../src/rules/input/limits.ts';
import { runCli } from '../support/cli.ts';
import { scratchFolder } from '../support/scratch.ts';

const { folder, write } = scratchFolder();
const parse = (text) => parseProblemFile({ name: 'f', text });
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const HOSTS = 'hosts: [{ name: né, cpu: 1, memory: 1GiB }]\n';

it.each([
  ['a byte-order mark', `\ufeff${HOSTS}`],
  ['gzip, whatever its name', gzipSync(HOSTS)],
  ['gzip in several members', Buffer.concat([gzipSync(HOSTS), gzipSync(`#${' '.repeat(3 * MIB)}`)])],
])('reads a file with %s', async (_, content) => {
  expect((await readProblemFile(write('file', content))).cluster.hosts[0].name).toBe('né');
});

it.each([
  ['UTF-16', Buffer.from(`\ufeff${HOSTS}`, 'utf16le'), 'it is not UTF-8 text'],
  ['Latin-1', Buffer.from(HOSTS, 'latin1'), 'it is not UTF-8 text'],
  ['truncated gzip', gzipSync(HOSTS).subarray(0, 30), 'the gzip data is truncated or damaged'],
  ['two bytes of gzip', gzipSync(HOSTS).subarray(0, 2), 'the gzip data is truncated or damaged'],
])('refuses %s', async (_, content, cause) => {
  await expect(readProblemFile(write('file', content))).rejects.toThrow(`file: ${cause}`);
});

it('says why a path cannot be read', async () => {
  await expect(readSource(`${folder}/none`)).rejects.toThrow('none: cannot read it: no such file or directory');
  await expect(readSource(folder)).rejects.toThrow('cannot read it: illegal operation on a directory');
});

it('limits the size before and after unzipping', async () => {
  await expect(readSource(write('plain', ' '.repeat(MIB + 1)), MIB)).rejects.toThrow(/larger than the limit of 1 MiB$/);
  const member = gzipSync(Buffer.alloc(10 * MIB, ' '));
  const bomb = Buffer.concat(times(MAX_FILE_BYTES / MIB / 10 + 1, () => member));
  await expect(readProblemFile(write('bomb', bomb))).rejects.toThrow('larger than the limit of 500 MiB once unzipped');
});

it.each([
  ['small JSON', '['.repeat(40) + ']'.repeat(40)],
  ['large JSON', '['.repeat(2 * MIB)],
  ['YAML', `a: ${'['.repeat(100_000)}`],
  ['block YAML', '- '.repeat(100_000)],
  ['an alias of itself', 'hosts: &a [*a]'],
])('limits nesting in %s', async (_, text) => {
  await expect(parse(text)).rejects.toThrow('nesting passes the limit of 32 levels');
});

it('limits what aliases expand to', async () => {
  const levels = times(12, (level) => `x-${level + 1}: &a${level + 1} [${times(10, () => `*a${level}`)}]`);
  await expect(parse(['x-0: &a0 [1]', ...levels].join('\n'))).rejects.toThrow('its aliases expand past the limit');
});

it('limits the size of YAML, and points to JSON', async () => {
  await expect(parse(`a: [${'1,'.repeat(8_000_001)}]`)).rejects.toThrow('8000000 values for YAML; write it as JSON');
});

it('says where a large JSON file breaks off', async () => {
  await expect(parse(`{"model":\n[${'1,'.repeat(MIB)}`)).rejects.toThrow(/^f:2:1: .*is the file truncated/);
});

it.each(['hosts', 'vms'])('limits the number of %s, in both formats', async (section) => {
  const count = LIMITS[section] + 1;
  const message = `there are ${count}, and the limit is ${LIMITS[section]}`;
  await expect(parse(JSON.stringify({ hosts: [], [section]: times(count, () => ({ name: 1 })) }))).rejects.toThrow(
    message,
  );
  const mapping = { onlineNodes: {}, [section === 'hosts' ? 'offlineNodes' : 'readyVMs']: times(count, (id) => id) };
  await expect(parse(JSON.stringify({ model: { mapping }, constraints: [] }))).rejects.toThrow(message);
});

it.each([
  ['JSON', (vms) => `{"hosts":[],"vms":[${vms}]}`],
  ['YAML', (vms) => `hosts: []\nvms: [${vms}]`],
])('refuses too many VMs in %s under a small heap, and does not abort', async (_, textOf) => {
  const file = write('many', textOf(times(LIMITS.vms + 1, (vm) => `{"name":"vm${vm}","vcpus":1}`)));
  const { status, stderr } = await runCli(['plan', file], { env: { NODE_OPTIONS: '--max-old-space-size=96' } });
  expect([status, stderr]).toEqual([2, expect.stringMatching(/too large to read.*1000000 VMs.*max-old-space-size/)]);
});

it('reads 50,000 hosts and 300,000 VMs as YAML', async () => {
  const hosts = times(
    50_000,
    (host) => `  - { name: n${host}, cpu: 32, memory: 128GiB, labels: { rack: r${host % 2000} } }`,
  );
  const vms = times(300_000, (vm) => `  - { name: vm${vm}, vcpus: 4, cpu: 2.5, memory: 8GiB, host: n${vm % 50_000} }`);
  const { problem } = await parse(['hosts:', hosts, 'vms:', vms].flat().join('\n'));
  expect([problem.cluster.hosts.length, problem.origin.length, problem.origin.at(-1)]).toEqual([
    50_000, 300_000, 49_999,
  ]);
});
