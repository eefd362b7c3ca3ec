import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { realClock } from '../../src/controller/clock.ts';
import { MOST_QUEUED, Webhook } from '../../src/service/webhook.ts';
import { scratch, serve, until, writeConfig } from './serve.ts';

/** A receiver on loopback. `answer` gives each post's status, or nothing to leave it unanswered. */
async function receiver(answer: (count: number) => number | undefined) {
  const posts: any[] = [];
  const server = createServer((request, response) => {
    void json(request).then((body: any) => {
      const status = answer(posts.push({ ...body, path: request.url, authorization: request.headers.authorization }));
      if (status) response.writeHead(status, { location: '/elsewhere' }).end();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { posts, address: `127.0.0.1:${(server.address() as any).port}` };
}

function webhookTo(url: string) {
  const logged: string[] = [];
  const note = (fields: object, message: string) => void logged.push(`${message} ${JSON.stringify(fields)}`);
  const webhook = new Webhook(() => ({ url }), realClock(100), { info: note, warn: note, error: note });
  onTestFinished(() => webhook.close());
  return { webhook, logged, raise: (message: string) => webhook.send({ status: 'raised', message }) };
}

const messagesOf = (post: any) => post.alarms.map((alarm: any) => alarm.message);

it('tries again in order after a passing failure, and keeps names as text', async () => {
  const { posts, address } = await receiver((count) => [503, 429][count - 1] ?? 204);
  const { raise, logged } = webhookTo(`http://ops:s%40cret@${address}/hook-secret`);
  raise('<!channel> stopped');
  raise('second');
  await until('it is taken', () => logged.length === 2);
  expect(posts.map(messagesOf)).toEqual(Array(3).fill(['<!channel> stopped', 'second']));
  expect(posts[2]).toMatchObject({
    text: 'vmshift alarm: &lt;!channel&gt; stopped\nvmshift alarm: second',
    authorization: `Basic ${btoa('ops:s@cret')}`,
  });
  expect(logged.join()).not.toMatch(/cret/);
});

it('follows no redirect, gives a refused post up, and counts it in the next', async () => {
  const { posts, address } = await receiver((count) => (count === 1 ? 307 : 200));
  const { raise, logged } = webhookTo(`http://${address}/`);
  raise('first');
  await until('it is refused', () => logged.length > 0);
  raise('second');
  await until('the next is posted', () => posts.length > 1);
  expect(posts.map((post) => [post.path, messagesOf(post), post.dropped])).toEqual([
    ['/', ['first'], 0],
    ['/', ['second'], 1],
  ]);
});

it('keeps only the newest of a flood', async () => {
  const { posts, address } = await receiver(() => 200);
  const { raise } = webhookTo(`http://${address}/`);
  for (let count = 0; count < MOST_QUEUED + 7; count++) raise(String(count));
  await until('all are posted', () => posts.flatMap(messagesOf).length === MOST_QUEUED);
  expect([messagesOf(posts[0])[0], posts[0].dropped, posts[1].dropped]).toEqual(['7', 7, 0]);
});

it("posts a controller's alarms, and holds nothing up when the receiver hangs", async () => {
  const { posts, address } = await receiver((count) => (count === 1 ? 200 : undefined));
  const directory = scratch();
  writeFileSync(`${directory}/url`, `\uFEFFhttp://${address}/path-secret\r\n`);
  writeFileSync(`${directory}/token`, 'token-secret\n');
  const service = { webhook: { urlFile: 'url', tokenFile: 'token' } };
  const config = writeConfig(directory, { service, rules: [{ spread: ['web-1', 'misspelt'] }] });
  const { child, exited, get, log, url } = await serve(['--demo', '--config', config]);
  await until('the alarm is posted', () => posts.length === 1);
  expect(posts[0]).toMatchObject({
    path: '/path-secret',
    authorization: 'Bearer token-secret',
    controller: url,
    alarms: [{ status: 'raised', message: expect.stringContaining('misspelt') }],
  });

  writeConfig(directory, { service });
  child.kill('SIGHUP');
  await until('its end is posted', () => posts[1]?.alarms[0].status === 'cleared');
  expect((await get('/cluster')).rules).toEqual([]);
  child.kill('SIGTERM');
  expect(await exited).toEqual([0, null]);
  expect(log()).not.toContain('secret');
});
