import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { openBackend } from '../../src/config/backend.ts';
import { readConfig } from '../../src/config/read.ts';
import { describeHost } from '../../src/plugin/backend/capacity.ts';
import { runCli } from '../support/cli.ts';

const dir = mkdtempSync(join(tmpdir(), 'vmshift-config-'));
afterAll(() => rmSync(dir, { recursive: true }));

function read(text: string) {
  writeFileSync(join(dir, 'vmshift.yaml'), text);
  return readConfig(join(dir, 'vmshift.yaml'));
}

describe('the configuration file', () => {
  it.each(['libvirt', 'xen'])('opens from examples/%s.yaml', async (driver) => {
    const config = await readConfig(`examples/config/${driver}.yaml`);
    expect(config.driver).toBe(driver);
    await (await openBackend(config)).close();
  });

  it('reads units, short forms and paths beside the file', async () => {
    const config = await read(`
xen:
hosts: [x1, 42, { name: x3, memory: 2GiB, reserve: { memory: 512MiB }, power: { wakeOnLan: '52:54:00:00:00:01' } }]
ssh: { configFile: ssh/config }
power: { fence: [pdu, 'off', '{host}'] }
metrics: { ganglia: dump.xml }
x-notes: mine`);
    expect(config).toMatchObject({
      driver: 'xen',
      hosts: [
        { name: 'x1' },
        { name: '42' },
        { memoryMiB: 2048, reserve: { memoryMiB: 512 }, power: { wakeOnLan: { mac: '52:54:00:00:00:01' } } },
      ],
      ssh: { configFile: join(dir, 'ssh/config') },
      power: { fence: { command: ['pdu', 'off', '{host}'] } },
      metrics: { ganglia: { source: join(dir, 'dump.xml') } },
    });
  });

  it("tells policies and the planner a host's speed and power", async () => {
    const config = await read('xen:\nhosts: [{ name: x1, speed: 1.5, watts: [80, 190] }]');
    expect(describeHost(config.hosts[0], { cores: 4 })).toMatchObject({ speed: 1.5, watts: [80, 190] });
  });

  it.each([
    ['hosts: [a]', 'nothing says how to reach the cluster'],
    ['driver: xen', '"hosts" is missing'],
    ['driver: xen\nhosts: [a, a]', /yaml:2:\d+: .*duplicate host name/],
    ['driver: xen\nhosts: [{ name: a, memory: 4096 }]', /yaml:2:\d+: .*memory/],
    ['driver: xen\nhost: [a]', /yaml:2:1: .*"hosts"/],
    ['driver: ssh\nhosts: [a]', 'needs a "commands" section'],
    ['hosts: [{ name: a, uri: "test:///a" }, b]', '"uri" is missing'],
    ['hosts: [{ name: a, uri: "test:///a" }, { name: b, uri: "test:///a" }]', 'the same machine as "a"'],
    ['xen:\nhosts: [{ name: a, uri: "test:///a" }]', 'this section is for the xen driver'],
    ['xen: { sharedStorage: [{ path: /srv, hosts: [b] }] }\nhosts: [a]', 'host "b"'],
    ['metrics: {}', 'either "ganglia" or "prometheus"'],
  ])('refuses %j', async (text, cause) => {
    await expect(read(text)).rejects.toThrow(cause);
  });
});

describe('the sources on the command line', () => {
  const dump = 'test/metrics/fixtures/mixed.xml';

  it.each([
    [['snapshot'], 'Say where the cluster is'],
    [['snapshot', '--libvirt', 'test:///a?x=1', '--libvirt', 'test:///b'], 'Two hosts are named localhost'],
    [['drain', 'h1', '--ganglia', dump], 'metrics only show a cluster'],
  ])('are refused as %j', async (args, cause) => {
    expect(await runCli(args)).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
  });

  it('may be a Ganglia dump alone', async () => {
    const { stdout } = await runCli(['snapshot', '--ganglia', dump]);
    expect(await runCli(['plan', '-'], { input: stdout })).toMatchObject({ status: 0 });
  });
});
