import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROUTES } from '../../src/service/http/routes.ts';
import { runCli } from '../support/cli.ts';
import { describeWith } from '../support/requires.ts';
import { scratch, serve, TOKEN, until, writeConfig } from './serve.ts';

const job = (name: string, more = {}) => ({ name, vms: { count: 2, template: 'small' }, ...more });
const bearer = (file: string) => ({ authorization: `Bearer ${readFileSync(file, 'utf8').trim()}` });

it('takes a job from submission to its end through the commands', async () => {
  const { cli, untilJob, get } = await serve(['--demo', '--mode', 'recommend', '--speed', '4']);
  const json = async (...words: string[]) => JSON.parse((await cli([...words, '--format', 'json'])).stdout);
  const file = '{ name: demo, vms: { count: 2, template: small } }';
  const [first, again, bad] = await Promise.all([
    cli(['submit', '-'], file),
    cli(['submit', '-'], file),
    cli(['submit', '-'], 'name: x\nvms: { count: 1, template: small }\nwalltime: 1h\n'),
  ]);
  expect([first.status, again.status, bad.status]).toEqual([0, 0, 2]);
  expect(bad.stderr).toMatch(/:3:.*wallTime/);
  await until('a plan is pending', async () => (await get('/status')).plan);
  const [jobs, status, plan] = await Promise.all([json('jobs'), json('status'), cli(['plans', '1'])]);
  expect(jobs).toMatchObject([{ name: 'demo', state: 'waiting' }]);
  expect(status).toMatchObject({ mode: 'recommend', plan: { id: 1, state: 'pending' } });
  expect(plan.stdout).toMatch(/start +demo-1/);
  expect(await json('approve', '1')).toMatchObject({ state: 'executing', decidedBy: 'operator' });
  await untilJob('demo', 'running');

  const declined = await cli(['drain', 'n1'], 'n\n');
  expect([declined.status, (await get('/hosts/n1')).maintenance]).toEqual([1, undefined]);
  const drained = await cli(['drain', 'n1'], 'y\n');
  expect([drained.status, drained.stdout]).toEqual([0, expect.stringContaining('n1 is safe to reboot')]);
  expect(await get('/hosts/n1')).toMatchObject({ maintenance: 'drained', vms: [] });

  const [missing, ...rest] = await Promise.all([
    cli(['cancel', 'ghost']),
    cli(['return', 'n1']),
    cli(['mode', 'auto']),
    cli(['prioritise', 'demo', '-3']),
    cli(['rules', 'apart', '--set', '-'], 'spread: [web-2, db-2]'),
  ]);
  expect([missing.status, ...rest.map(({ status }) => status)]).toEqual([2, 0, 0, 0, 0]);
  expect(await get('/rules')).toMatchObject([{ name: 'apart' }]);
  await cli(['cancel', 'demo']);
  expect(await untilJob('demo', 'terminated')).toMatchObject({ outcome: 'cancelled', priority: -3 });
});

it('guards every call, and answers as its description says', async () => {
  const state = scratch();
  writeFileSync(join(state, 'team.token'), 'a-token-for-the-team\r\n', { mode: 0o600 });
  const config = writeConfig(state, {
    service: { state: '.', tokens: [{ name: 'team', role: 'submitter', file: 'team.token' }] },
  });
  const { url, call, get, untilJob, log } = await serve(['--demo', '--speed', '4', '--config', config]);
  const [reader, submitter, team] = ['reader', 'submitter', 'team'].map((name) => bearer(join(state, `${name}.token`)));
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  for (const file of ['reader.token', 'demo.db']) expect(statSync(join(state, file)).mode & 0o777).toBe(0o600);

  for (const { method, path, role } of ROUTES) {
    const status = async (headers: object) =>
      (await call(method, path.replace(':name', 'x'), undefined, headers)).status;
    expect([await status({ authorization: '' }), await status({ authorization: 'Bearer wrong' })], path).toEqual([
      401, 401,
    ]);
    expect([(await status(reader)) === 403, (await status(submitter)) === 403], path).toEqual([
      role !== 'reader',
      role === 'operator',
    ]);
  }
  const open = await Promise.all(
    ['/healthz', '/readyz', '/metrics', '/api/v1/events'].map((path) => fetch(url + path)),
  );
  expect(open.map(({ status }) => status)).toEqual([200, 200, 401, 401]);

  const stream = (await fetch(`${url}/api/v1/events`, { headers: reader })).body!.pipeThrough(new TextDecoderStream());
  expect(await call('POST', '/jobs', job('mine'), team)).toMatchObject({ status: 201, body: { owner: 'team' } });
  expect((await call('POST', '/jobs', job('mine'), team)).status).toBe(200);
  const refused = [
    await call('POST', '/jobs/mine/cancel', undefined, submitter),
    await call('POST', '/jobs', job('pushy', { priority: 9 }), team),
    await call('POST', '/jobs', { name: 'grab', vms: ['web-1'] }, team),
    await call('POST', '/jobs', { name: 'raw', vms: { template: 'small', definition: '<domain/>' } }, team),
    await call('POST', '/jobs', job('../up')),
    await call('POST', '/jobs', [1]),
    await call('POST', '/jobs'),
    await call('GET', '/jobs?limit=many'),
    await call('POST', '/jobs', job('x'.repeat(70_000))),
    await call('POST', '/jobs', { name: 'huge', vms: { count: 100, template: 'large' } }),
  ];
  expect(refused.map(({ status }) => status)).toEqual([403, 403, 403, 400, 400, 400, 400, 400, 413, 422]);
  await untilJob('mine', 'running');
  let events = '';
  for await (const chunk of stream) if (/event: plan\n.*"state":"done"/.test((events += chunk))) break;
  expect(events).toMatch(/^event: status\n[^]*event: job\n[^]*event: action\n.*"status":"running"/);

  const metrics = await (await fetch(`${url}/metrics`, { headers: reader })).text();
  expect(metrics).toContain('vmshift_jobs{state="running"} 1');

  expect(await call('POST', '/repairs')).toMatchObject({ status: 200, body: [] });
  const { paths } = await get('/openapi.json');
  await call('POST', '/arrays', { name: 'sweep', vms: { template: 'small' }, tasks: 2 });
  const pending = String((await call('POST', '/vms/db-1/stop')).body.plan.id);
  for (const { method, path, answer } of ROUTES) {
    expect(paths[`/api/v1${path.replace(':name', '{name}')}`][method.toLowerCase()].summary).toBeTruthy();
    const name = { jobs: 'mine', plans: path.endsWith('/effect') ? pending : '1', hosts: 'n1', vms: 'web-1' }[
      path.split('/')[1]
    ]!;
    if (method !== 'GET') continue;
    const body = await get(path.replace(':name', path.startsWith('/arrays') ? 'sweep' : name));
    expect(answer.parse(body), path).toEqual(body);
  }
  expect(paths['/api/v1/jobs'].post.requestBody.content['application/json'].schema).toMatchObject({
    required: ['name'],
    properties: { name: { type: ['string', 'integer'] }, groups: { type: 'array' } },
  });
  expect(log()).not.toContain('a-token-for-the-team');
});

it('keeps names as text', async () => {
  const directory = scratch();
  const { call, cli, untilJob } = await serve(['--demo', '--speed', '4', '--state', directory]);
  const names = [
    `a'b"c; DROP TABLE records;--`,
    '<img src=x onerror=alert(1)>&amp;',
    '$(touch made) `id` | *',
    '100% ?a=b#c\\',
    '__proto__',
    'constructor',
    'né 名 \u202e',
  ];
  for (const name of names) expect((await call('POST', '/jobs', job(name))).status, name).toBe(201);
  for (const name of names)
    expect((await untilJob(name, 'running')).vms.map((vm: any) => vm.name)).toEqual([`${name}-1`, `${name}-2`]);
  expect((await cli(['cancel', names[3]])).status).toBe(0);
  const { stdout } = await cli(['jobs']);
  expect(stdout).toContain(names[2]);
  expect(stdout).toContain('né 名 \\u202e');
  for (const name of names) await call('POST', `/jobs/${encodeURIComponent(name)}/cancel`);
  for (const name of names) expect((await untilJob(name, 'terminated')).outcome).toBe('cancelled');
  expect(existsSync('made')).toBe(false);
});

it('reloads on SIGHUP unless the file is bad, survives a policy that hangs, limits the rate, and stops on SIGTERM', async () => {
  const directory = scratch();
  const config = writeConfig(directory, { service: { mode: 'observe' } });
  const { child, call, get, log, untilJob, exited } = await serve(['--demo', '--config', config]);
  const reload = (content: object) => (writeConfig(directory, content), child.kill('SIGHUP'));
  await call('POST', '/jobs', job('j'));

  reload({ service: { mode: 'auto' }, policy: './missing.ts' });
  await until('the reload is refused', () => log().includes('the old one stays'));
  expect(await get('/status')).toMatchObject({
    mode: 'observe',
    alarms: [{ kind: 'config', message: expect.stringContaining('missing.ts') }],
  });

  const marker = JSON.stringify(join(directory, 'hung'));
  writeFileSync(
    join(directory, 'once.mjs'),
    `import { existsSync, writeFileSync } from 'node:fs';
    export default { name: 'once', decide() {
      if (existsSync(${marker})) return { jobs: { j: 'running' } };
      for (writeFileSync(${marker}, ''); ; );
    } };`,
  );
  reload({ policy: './once.mjs', loop: { policyTimeout: '1s', interval: '200ms' } });
  await untilJob('j', 'running');
  expect(log()).toContain('policy once did not decide within 1 s');

  reload({ service: { limits: { requestsPerSecond: 1 } } });
  await until('a request is refused', async () => (await call('GET', '/status')).status === 429);
  child.kill('SIGTERM');
  expect(await exited).toEqual([0, null]);
});

describeWith({ programs: ['openssl'], install: 'apt install openssl' }, 'with TLS', () => {
  it('serves a command on the same machine, which finds the generated token', async () => {
    const directory = scratch();
    const words =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', words.split(' '), { cwd: directory, stdio: 'ignore' });
    const config = writeConfig(directory, { service: { state: 'state', tls: { cert: 'cert.pem', key: 'key.pem' } } });
    const { url } = await serve(['--demo', '--config', config], { token: '' });
    const status = (env: object) =>
      runCli(['status', '--state', join(directory, 'state')], { env: { VMSHIFT_URL: '', VMSHIFT_TOKEN: '', ...env } });
    const trust = { NODE_EXTRA_CA_CERTS: join(directory, 'cert.pem') };
    const [trusting, wary, wrong] = await Promise.all([
      status(trust),
      status({}),
      status({ ...trust, VMSHIFT_TOKEN: TOKEN }),
    ]);
    expect(trusting.stdout).toContain(`Leading at ${url}`);
    expect(wary.stderr).toMatch(/https:.*self.signed certificate/);
    expect(wrong.stderr).toContain('the token is not valid');
  });
});
