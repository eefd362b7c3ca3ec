import { execFile, spawn } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, onTestFinished, vi } from 'vitest';
import { gangliaSource } from '../../drivers/ganglia/index.ts';
import { metricsMonitor } from '../../drivers/metrics/monitor.ts';
import { startDaemon } from '../support/daemons.ts';
import { listen } from '../support/listen.ts';
import { describeWith } from '../support/requires.ts';

const GMOND = `globals { daemonize = no  setuid = no  mute = yes  host_tmax = 1 }
cluster { name = "lab" }
udp_send_channel { host = 127.0.0.1  port = 8649 }
udp_recv_channel { bind = 127.0.0.1  port = 8649 }
tcp_accept_channel { bind = 127.0.0.1  port = 8649 }`;

const MACHINES = {
  '192.0.2.1:xen1': { 'container.vms': 'web', 'container.cpu_num': 4, 'container.mem_total': 10485760, note: 'a<b&c' },
  '192.0.2.2:web': { cpu_num: 2, mem_total: 1048576, cpu_user: 20, cpu_system: 5, cpu_nice: 0 },
  '192.0.2.3:kvm1': {
    vnode_cpu_num: 8,
    vnode_mem_total: 10485760,
    'db.lab.vcpu_util': 125,
    'db.lab.vcpu_num': 2,
    'db.lab.vcpu_state': 'Running',
    'db.lab.vmem_total': 2097152,
  },
};
const PATIENCE = { timeout: 90_000, interval: 200 };
const needs = {
  programs: ['gmond', 'gmetad', 'gmetric', 'ip'],
  install: 'apt-get install ganglia-monitor gmetad iproute2',
  root: true,
};

describeWith(needs, 'real gmond and gmetad', () => {
  it('shows both conventions, and unreachable hosts once gmond has died', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'vmshift-ganglia-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const [gmondConf, gmetadConf] = [join(dir, 'gmond.conf'), join(dir, 'gmetad.conf')];
    writeFileSync(gmondConf, GMOND);
    writeFileSync(gmetadConf, `data_source "lab" 1 127.0.0.1:8649\nsetuid off\nwrite_rrds off\nrrd_rootdir "${dir}"\n`);
    const start = (argv) => {
      const daemon = startDaemon(argv);
      onTestFinished(daemon.stop);
      return daemon;
    };

    // gmetad binds every address, so both daemons get a network of their own.
    const network = start(['unshare', '-n', 'sh', '-c', 'ip link set lo up && echo up && exec sleep 600']);
    await vi.waitFor(() => expect(network.log()).toBe('up\n'), PATIENCE);
    const inside = ['-n', '-t', String(network.child.pid)];
    const gmond = start(['nsenter', ...inside, 'gmond', '-f', '-c', gmondConf]);
    start(['nsenter', ...inside, 'gmetad', '-d', '1', '-c', gmetadConf]);
    const monitorOf = async (port) => {
      const relay = createServer((socket) =>
        spawn('nsenter', [...inside, 'bash', '-c', `cat </dev/tcp/127.0.0.1/${port}`]).stdout.pipe(socket),
      );
      return metricsMonitor(gangliaSource({ source: await listen(relay) }));
    };
    const feed = Object.entries(MACHINES).flatMap(([machine, metrics]) =>
      [
        ...Object.entries(metrics).map(
          ([name, value]) => `-n ${name} -v '${value}' -t ${isNaN(+value) ? 'string' : 'uint32'}`,
        ),
        '-H',
      ].map((words) => `gmetric -c ${gmondConf} -S ${machine} ${words}`),
    );

    const [viaGmond, viaGmetad] = [await monitorOf(8649), await monitorOf(8651)];
    const byName = (list) => list.toSorted((a, b) => a.name.localeCompare(b.name));
    for (const monitor of [viaGmond, viaGmetad]) {
      await vi.waitFor(async () => {
        await promisify(execFile)('nsenter', [...inside, 'sh', '-c', feed.join('\n')]);
        const { hosts, vms } = await monitor.observe();
        expect(byName(hosts)).toEqual([
          { name: 'kvm1', state: 'online', cpu: 8, cores: 8, memoryMiB: 9728 },
          { name: 'xen1', state: 'online', cpu: 4, cores: 4, memoryMiB: 9728 },
        ]);
        expect(byName(vms)).toEqual([
          { name: 'db.lab', state: 'running', host: 'kvm1', vcpus: 2, cpu: 1.25, memoryMiB: 2048 },
          { name: 'web', state: 'running', host: 'xen1', vcpus: 2, cpu: 0.5, memoryMiB: 1024 },
        ]);
      }, PATIENCE);
    }

    await gmond.stop();
    for (const [monitor, why] of [
      [viaGmond, /Ganglia at/],
      [viaGmetad, /last reported/],
    ] as const) {
      await vi.waitFor(async () => {
        const { hosts, vms } = await monitor.observe();
        const unreachable = { state: 'unreachable', unreachableBecause: expect.stringMatching(why) };
        expect(hosts).toMatchObject([unreachable, unreachable]);
        expect(byName(vms)).toMatchObject([{ host: 'kvm1' }, { host: 'xen1' }]);
      }, PATIENCE);
    }
  });
});
