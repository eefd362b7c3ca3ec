import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { freePort, startDaemon } from './daemons.ts';

/** A cluster on loopback, until the test ends. `more` are flags for every member. */
export async function startEtcd(directory: string, count: number, more: Record<string, number> = {}) {
  const urls = async () =>
    Promise.all(Array.from({ length: count }, async () => `http://127.0.0.1:${await freePort()}`));
  const [endpoints, peers] = [await urls(), await urls()];
  const members = endpoints.map((url, at) => {
    const flags = {
      name: `m${at}`,
      'data-dir': join(directory, `m${at}`),
      'listen-client-urls': url,
      'advertise-client-urls': url,
      'listen-peer-urls': peers[at],
      'initial-advertise-peer-urls': peers[at],
      'initial-cluster': peers.map((peer, index) => `m${index}=${peer}`).join(),
      ...more,
    };
    const member = startDaemon(['etcd', ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)]);
    onTestFinished(member.stop);
    return member;
  });
  const page = (url: string) =>
    fetch(url).then(
      (response) => response.text(),
      () => '',
    );
  for (const url of endpoints) await expect.poll(() => page(`${url}/health`), { timeout: 120_000 }).toContain('true');
  const leaderIndex = async () =>
    (await Promise.all(endpoints.map((url) => page(`${url}/metrics`)))).findIndex((text) =>
      text.includes('\netcd_server_is_leader 1'),
    );
  return { endpoints, members, leaderIndex };
}
