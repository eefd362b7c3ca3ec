import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { gangliaSource } from '../../drivers/ganglia/index.ts';
import { readTree } from '../../drivers/ganglia/xml.ts';
import { metricsBackend, metricsMonitor } from '../../drivers/metrics/monitor.ts';
import { withMetrics } from '../../drivers/metrics/pairing.ts';
import { InputError } from '../../src/core/input-error.ts';
import { listen } from '../support/listen.ts';

const FILE = fileURLToPath(new URL('fixtures/mixed.xml', import.meta.url));
const XML = readFileSync(FILE, 'utf8');

/** A daemon that gives these answers in turn. */
async function serving(...answers) {
  return gangliaSource({ source: await listen(createServer((socket) => socket.end(answers.shift()))) });
}
const observe = async (xml) => metricsMonitor(await serving(xml)).observe();
const named = (list, name) => list.find((item) => item.name === name);

describe('reading Ganglia', () => {
  it("knows Entropy's and Host sFlow's conventions", async () => {
    expect(await metricsMonitor(gangliaSource({ source: FILE })).observe()).toEqual({
      hosts: [
        { name: 'xen1.lab', state: 'online', cpu: 8, cores: 8, memoryMiB: 31744 },
        { name: 'kvm1.lab', state: 'online', cpu: 4, cores: 4, memoryMiB: 9728 },
      ],
      vms: [
        { name: 'web', state: 'running', host: 'xen1.lab', vcpus: 4, cpu: 2, memoryMiB: 2048 },
        { name: 'nap', state: 'sleeping', host: 'xen1.lab', vcpus: 1, cpu: 1, memoryMiB: 512 },
        { name: 'db.example.org', state: 'running', host: 'kvm1.lab', vcpus: 2, cpu: 1.5, memoryMiB: 4096 },
      ],
    });
  });

  it.each([
    ['unescaped markup', (xml) => xml.replace('</HOST>', '<METRIC NAME="note" VAL="a<b&c"/></HOST>')],
    [
      'a garbled reference',
      (xml) => Buffer.from(xml.replace('</HOST>', '<METRIC NAME="n" VAL="&#\xe15;"/></HOST>'), 'latin1'),
    ],
    ['a byte-order mark and CRLF', (xml) => `\uFEFF${xml.replaceAll('\n', '\r\n')}`],
    ['no ages, as old daemons write', (xml) => xml.replace(/(<HOST .*) TN="\d+"/g, '$1')],
  ])('gives the same result with %s', async (_, change) => {
    expect(await observe(change(XML))).toEqual(await observe(XML));
  });

  it('keeps names as they are, wherever the stream is cut', async () => {
    const bytes = Buffer.from(XML.replace('" web (nap)"', '"café R&amp;D a&b __proto__"'));
    async function* singly() {
      for (const byte of bytes) yield Uint8Array.of(byte);
    }
    const { machines } = await readTree(singly(), () => true);
    expect(machines[0].metrics.get('container.vms').value).toBe('café R&D a&b __proto__');
  });

  it.each([
    ['xen1.lab', 'REPORTED="995" TN="5"', 'REPORTED="920" TN="80"', /last reported 80 s ago/],
    ['xen1.lab', 'TYPE="string" TN="5"', 'TYPE="string" TN="240"', /container.vms is stale/],
    ['xen1.lab', 'container.vms', 'other', /container.vms is missing/],
    ['xen1.lab', ' web ', ' web stranger ', /size of stranger/],
    ['xen1.lab', 'VAL="33554432"', 'VAL="lots"', /memory is not reported/],
    ['kvm1.lab', /db\.example\.org\./g, 'db_', /runs 1 domains, and only 0/],
    ['kvm1.lab', /TN="2" TMAX="60"/g, 'TN="300" TMAX="60"', /stale/],
  ])('makes %s unreachable when %s becomes %s', async (name, from, to, why) => {
    const cluster = await observe(XML.replace(from, to));
    expect(cluster.hosts.filter((host) => host.state !== 'online')).toMatchObject([
      { name, state: 'unreachable', unreachableBecause: expect.stringMatching(why) },
    ]);
    expect(cluster.vms.filter((vm) => vm.host === name && !vm.frozen)).toEqual([]);
  });

  it('takes a VM whose CPU figures are stale to be fully busy', async () => {
    expect(named((await observe(XML.replace('TN="6"', 'TN="999"'))).vms, 'web').cpu).toBe(4);
  });

  it('freezes a VM that two hosts list, and holds its room on both', async () => {
    const { vms } = await observe(XML.replaceAll('db.example.org', 'web'));
    expect(vms.filter((vm) => vm.name === 'web')).toMatchObject([
      { host: 'xen1.lab', migratingTo: 'kvm1.lab', frozen: expect.stringContaining('both') },
    ]);
  });

  it.each([
    ['has moved, and is no longer counted', { age: 25, count: 0, arrived: true }, { host: 'new' }],
    ['is still counted on both hosts', { age: 25, count: 1, arrived: true }, { frozen: expect.any(String) }],
    ['has reported since the count', { age: 1, count: 0, arrived: true }, { frozen: expect.any(String) }],
    ['has stopped, and has been silent for long', { age: 90, count: 0, arrived: false }, undefined],
    ['is silent, and still counted', { age: 90, count: 1, arrived: false }, { host: 'old' }],
  ])('places an sFlow VM that %s', async (_, { age, count, arrived }, expected) => {
    const metric = (name, value, seconds) => `<METRIC NAME="${name}" VAL="${value}" TN="${seconds}" TMAX="60"/>`;
    const host = (name, domains, vmAge) =>
      `<HOST NAME="${name}" TN="0">${[
        ...Object.entries({ cpu_num: 4, mem_total: 2 ** 23, domains }).map(([key, value]) =>
          metric(`vnode_${key}`, value, 5),
        ),
        ...(vmAge === undefined ? [] : [metric('db.vcpu_num', 1, vmAge), metric('db.vmem_total', 1024, vmAge)]),
      ].join('')}</HOST>`;
    const hosts = host('old', count, age) + (arrived ? host('new', 1, 0) : '');
    const { vms } = await observe(`<GANGLIA_XML>${hosts}</GANGLIA_XML>`);
    expect(vms).toMatchObject(expected ? [expected] : []);
    expect(vms[0]?.frozen).toEqual(expected?.frozen);
  });

  it('keeps a host that vanishes, with its VMs, until it is back', async () => {
    const without = XML.replace(/<HOST NAME="kvm1[^]*<\/HOST>/, '');
    const monitor = metricsMonitor(await serving(XML, without, XML.slice(0, 900), XML));
    const first = await monitor.observe();
    const second = await monitor.observe();
    expect(second.hosts).toMatchObject([{ state: 'online' }, { state: 'unreachable', memoryMiB: 9728 }]);
    expect(named(second.vms, 'db.example.org')).toMatchObject({ host: 'kvm1.lab', frozen: expect.any(String) });
    const third = await monitor.observe();
    expect(third.hosts.map((host) => host.state)).toEqual(['unreachable', 'unreachable']);
    expect(third.vms).toHaveLength(3);
    expect(await monitor.observe()).toEqual(first);
  });

  it('reports a host that is expected and was never seen', async () => {
    const hosts = [{ name: 'xen2' }, { name: 'xen1.lab', cpu: 6, labels: { rack: 'a' } }];
    const cluster = await metricsMonitor(await serving(XML), { hosts, reserve: { memoryMiB: 240 } }).observe();
    expect(cluster.hosts).toMatchObject([
      { cpu: 6, labels: { rack: 'a' } },
      { memoryMiB: 10000 },
      { state: 'unreachable' },
    ]);
  });

  it.each([
    ['', /it is empty/],
    ['<html></html>', /not the plain XML/],
    [XML.slice(0, 900), /cut short/],
    [XML + XML, /malformed|second document/],
    [XML.replace('</HOST>', ''), /line \d+: malformed XML/],
    [`<GANGLIA_XML>${'<GRID>'.repeat(99)}`, /nested/],
    ['<GANGLIA_XML><GRID><HOSTS UP="3"/></GRID></GANGLIA_XML>', /only summaries/],
    ['<GANGLIA_XML><HOST NAME="a" TN="1"/></GANGLIA_XML>', /no machine in it is a hypervisor/],
  ])('names the cause of failure %#', async (xml, message) => {
    await expect(observe(xml)).rejects.toThrow(message);
  });

  it('gives up on a daemon that is silent, or that sends too much', async () => {
    const silent = gangliaSource({ source: await listen(createServer()), timeoutMs: 50 });
    expect(await silent.read()).toMatchObject({ ok: false, message: 'no complete answer in 0.05 s' });
    const source = await listen(createServer((socket) => socket.write(`<GANGLIA_XML>${'<A/>'.repeat(300_000)}`)));
    expect(await gangliaSource({ source, limitMiB: 1 }).read()).toMatchObject({
      message: expect.stringContaining('1 MiB'),
    });
  });

  it('takes a missing file for bad input', async () => {
    await expect(metricsMonitor(gangliaSource({ source: `${FILE}.absent` })).observe()).rejects.toThrow(InputError);
  });
});

describe('pairing metrics with an inventory', () => {
  const host = (name) => ({ name, state: 'online', cpu: 2, memoryMiB: 100 });
  const vm = (name, on) => ({ name, state: 'running', host: on, vcpus: 4, cpu: 0.1, memoryMiB: 10 });
  const inventory = {
    hosts: [host('xen1'), host('k'), host('unwatched'), { ...host('off'), state: 'offline' }],
    vms: [vm('web', 'xen1'), vm('new', 'xen1'), vm('db.example.org', 'k'), vm('dark', 'unwatched')],
  };
  const source = gangliaSource({ source: FILE });
  const backend = { ...metricsBackend(source), diagnose: async () => [], monitor: { observe: async () => inventory } };
  const paired = withMetrics(backend, source, { hostNames: { k: 'kvm1.lab' } });

  it('takes only CPU demand from the source, and freezes only the host without metrics', async () => {
    const { hosts, vms } = await paired.monitor.observe();
    expect(hosts.map((each) => each.state)).toEqual(['online', 'online', 'unreachable', 'offline']);
    expect(vms).toEqual([
      { ...inventory.vms[0], cpu: 2 },
      inventory.vms[1],
      { ...inventory.vms[2], cpu: 1.5 },
      { ...inventory.vms[3], frozen: 'unwatched has no fresh metrics' },
    ]);
  });

  it('tells the operator which host has none', async () => {
    const faults = (await paired.diagnose()).filter((finding) => finding.severity !== 'ok');
    expect(faults).toMatchObject([{ check: 'metrics', host: 'unwatched', fix: expect.any(String) }]);
  });

  it('cannot act or vouch for a reboot without a driver', async () => {
    const alone = metricsBackend(source);
    const context = { signal: new AbortController().signal };
    expect(await alone.driver.execute({ kind: 'start', vm: 'web', to: 'xen1.lab' }, context)).toMatchObject({
      ok: false,
    });
    expect(await alone.contents('xen1.lab')).toBeUndefined();
  });
});
