import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { metricsMonitor } from '../../drivers/metrics/monitor.ts';
import { prometheusSource } from '../../drivers/prometheus/index.ts';
import { freePort, startDaemon } from '../support/daemons.ts';
import { listen } from '../support/listen.ts';
import { describeWith } from '../support/requires.ts';

const PATIENCE = { timeout: 90_000, interval: 250 };
const GIB = 2 ** 30;
const began = Date.now();

/** Counters carry their own time, so that rates do not depend on how promptly they are scraped. */
const counter = (series, perSecond) => {
  const now = Date.now();
  return `${series} ${1000 + (perSecond * (now - began)) / 1000} ${now}`;
};
const domain = (name, stateMetric, state, used, waited) => [
  `libvirt_domain_info_virtual_cpus{domain="${name}"} 2`,
  `libvirt_domain_info_maximum_memory_bytes{domain="${name}"} ${2 * GIB}`,
  `libvirt_domain_${stateMetric}{domain="${name}"} ${state}`,
  counter(`libvirt_domain_info_cpu_time_seconds_total{domain="${name}"}`, used),
  ...[0, 1].map((vcpu) => counter(`libvirt_domain_vcpu_delay_seconds_total{domain="${name}",vcpu="${vcpu}"}`, waited)),
];
const node = () => [
  `node_memory_MemTotal_bytes ${10 * GIB}`,
  ...[0, 1, 2, 3].flatMap((cpu) =>
    ['idle', 'user'].map((mode) => `node_cpu_seconds_total{cpu="${cpu}",mode="${mode}"} 1`),
  ),
];

const site = 'a "b" \\';

/** Starts a Prometheus that scrapes these pages, by instance. */
async function scrape(pages) {
  const exporters = await listen(
    createServer((request, response) => {
      const page = pages[request.url.slice(1)];
      response.writeHead(page ? 200 : 500).end(`${page?.().join('\n')}\n`);
    }),
  );
  const dir = mkdtempSync(join(tmpdir(), 'vmshift-prometheus-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const static_configs = Object.keys(pages).map((instance) => ({
    targets: [exporters],
    labels: { instance, site, __metrics_path__: `/${instance}` },
  }));
  const config = { global: { scrape_interval: '500ms' }, scrape_configs: [{ job_name: 'hosts', static_configs }] };
  writeFileSync(join(dir, 'config.yml'), JSON.stringify(config));
  const address = `127.0.0.1:${await freePort()}`;
  const flags = [
    `--config.file=${dir}/config.yml`,
    `--storage.tsdb.path=${dir}/data`,
    `--web.listen-address=${address}`,
  ];
  const prometheus = startDaemon(['prometheus', ...flags]);
  onTestFinished(prometheus.stop);

  return { address, prometheus };
}

describeWith({ programs: ['prometheus'], install: 'apt-get install prometheus' }, 'real Prometheus', () => {
  it('reads the exporters, and makes a host unreachable when its own fails', async () => {
    const pages = {
      'h1:9177': () => [
        'libvirt_up 1',
        ...domain('web', 'info_vstate', 1, 0.5, 0.25),
        ...domain('off', 'info_vstate', 5, 0, 0),
      ],
      'h2:9177': () => ['libvirt_up 1', ...domain('__proto__', 'info_state', 3, 0.25, 1e8)],
      'h3:9177': () => ['libvirt_up 0'],
      'h1:9100': node,
      'h2:9100': node,
      'mail:9100': node,
    };
    const { address, prometheus } = await scrape(pages);
    const options = { url: `http://${address}/`, windowSeconds: 3, match: { site } };
    const monitor = metricsMonitor(prometheusSource(options));
    const observe = async (from = monitor) => {
      const { hosts, vms } = await from.observe();
      return Object.fromEntries([...hosts, ...vms].map((item) => [item.name, item]));
    };
    await vi.waitFor(async () => {
      const seen = await observe();
      expect(Object.keys(seen).sort()).toEqual(['__proto__', 'h1', 'h2', 'h3', 'web']);
      expect(seen.h1).toEqual({ name: 'h1', state: 'online', cpu: 4, cores: 4, memoryMiB: 9728 });
      expect(seen.h3).toMatchObject({ state: 'unreachable', unreachableBecause: 'its exporter cannot reach libvirt' });
      expect(seen.web).toEqual({ name: 'web', state: 'running', host: 'h1', vcpus: 2, cpu: 1, memoryMiB: 2048 });
      expect(seen['__proto__']).toMatchObject({ host: 'h2', cpu: 0.25, paused: true });
    }, PATIENCE);

    const strict = await observe(metricsMonitor(prometheusSource({ ...options, staleAfterSeconds: -1 })));
    expect(strict.h1.unreachableBecause).toMatch(/last scraped/);
    await expect(metricsMonitor(prometheusSource({ ...options, match: { site: 'b' } })).observe()).rejects.toThrow(
      /libvirt_up/,
    );

    delete pages['h1:9177'];
    await vi.waitFor(async () => {
      expect(await observe()).toMatchObject({
        h1: { state: 'unreachable' },
        h2: { state: 'online' },
        web: { host: 'h1' },
      });
    }, PATIENCE);
    expect((await observe(metricsMonitor(prometheusSource(options)))).h1.state).toBe('unreachable');

    await prometheus.stop();
    expect(await observe()).toMatchObject({ h2: { state: 'unreachable' }, web: { host: 'h1' } });
  });

  it('reads a VM that has just arrived, and never takes a failed listing for an empty host', async () => {
    const listing = ['libvirt_up 1', 'libvirt_domains 2'];
    const vms = (state) => [...domain('new', 'state_code', 1, 1.5, 0), ...domain('woken', 'state_code', state, 0.1, 0)];
    let page = () => [...listing, ...vms(5)];
    const { address } = await scrape({ 'h1:9177': () => page(), 'h1:9100': node });
    const source = prometheusSource({ url: `http://${address}`, windowSeconds: 3600 });
    const expectHost = (host) =>
      vi.waitFor(async () => expect(await source.read()).toMatchObject({ hosts: [host] }), PATIENCE);

    await expectHost({ incomplete: undefined, vms: [{ name: 'new', cpu: expect.closeTo(1.5) }] });
    page = () => [...listing, ...vms(1)];
    const woken = expect.objectContaining({ name: 'woken', cpu: undefined });
    await expectHost({ vms: expect.arrayContaining([woken]) });
    page = () => [...listing, ...domain('new', 'state_code', 1, 1.5, 0)];
    await expectHost({ incomplete: 'its exporter describes only 1 of 2 domains' });
    page = () => ['libvirt_up 1'];
    await expectHost({ incomplete: 'its exporter could not list the domains' });
    expect((await metricsMonitor(source).observe()).hosts).toMatchObject([{ state: 'unreachable' }]);
  });
});

describe('asking Prometheus', () => {
  it('logs in without showing the password, and names a refusal', async () => {
    let login;
    const address = await listen(
      createServer((request, response) => {
        login = request.headers.authorization;
        response.writeHead(401).end('no');
      }),
    );
    const source = prometheusSource({ url: `http://me:p%40ss@${address}` });
    expect(await source.read()).toEqual({ ok: false, message: 'HTTP 401, and not an answer of the query API' });
    expect(login).toBe(`Basic ${btoa('me:p@ss')}`);
    expect(source.name).toBe(`Prometheus at http://${address}`);
  });

  it('is bounded in time and size', async () => {
    const url = `http://${await listen(createServer((_, response) => response.write(' '.repeat(2 ** 21))))}`;
    expect(await prometheusSource({ url, timeoutMs: 50 }).read()).toMatchObject({
      message: 'no complete answer in 0.05 s',
    });
    expect(await prometheusSource({ url, limitMiB: 1 }).read()).toMatchObject({
      message: expect.stringContaining('1 MiB'),
    });
  });

  it.each([{ url: 'mon:9090' }, { hostLabel: 'a) or (b' }, { windowSeconds: 0.5 }])('refuses %o', (bad) => {
    expect(() => prometheusSource({ url: 'http://127.0.0.1', ...bad })).toThrow(/Prometheus/);
  });
});
