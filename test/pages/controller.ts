import { onTestFinished } from 'vitest';
import { policies } from '../../scheduling-policies/index.ts';
import { realClock } from '../../src/controller/clock.ts';
import { NO_LOG } from '../../src/controller/context.ts';
import { policyRunnerOf } from '../../src/controller/decide/policy-runner.ts';
import { plan } from '../../src/planner/plan.ts';
import { createServer } from '../../src/service/http/server.ts';
import { Tokens } from '../../src/service/http/tokens.ts';
import { Service } from '../../src/service/service.ts';
import { memoryStore } from '../../src/service/store/memory.ts';
import { simulatedBackend } from '../../src/simulator/cluster/backend.ts';
import { SimulatedCluster } from '../../src/simulator/cluster/simulated-cluster.ts';
import { scratch, TOKEN } from '../service/serve.ts';
import { openPage } from './browser.ts';

const WORK = { iterations: 300, solves: 0, failsPerSolve: 0 };

/** The page of a controller in this process, on simulated hosts that a test can break. Actions take no time. */
export async function openController(
  hosts: object[],
  vms: object[],
  { records = new Map(), viewport = undefined as any, hasCapacity = false, ...setup }: any = {},
) {
  const clock = realClock();
  const cluster = new SimulatedCluster({ cluster: { hosts, vms }, physics: { instant: true } } as any, clock);
  const backend = simulatedBackend(cluster);
  const driver = { ...backend.driver };
  const service = new Service({
    store: memoryStore(records),
    log: NO_LOG,
    planner: (seen, goal, options) =>
      plan(seen, goal, { work: WORK, ...options, timeLimitMs: undefined, maxTimeMs: undefined }),
    setup: {
      backend: { ...backend, driver },
      policy: policyRunnerOf(policies.priority),
      loop: { intervalSeconds: 1 },
      mode: 'recommend',
      rules: [],
      templates: new Map([['small', { definition: '6000', vcpus: 1, memoryMiB: 1024 }]]),
      limits: { jobs: 100, vmsPerJob: 10, history: 100 },
      timeLimitMs: 60_000,
      planLifetimeMs: 900_000,
      ...setup,
    },
  });
  const tokens = new Tokens(scratch(), [], TOKEN);
  const app = await createServer(service, {
    log: NO_LOG,
    bodyBytes: 2 ** 20,
    tokens: () => tokens,
    requestsPerSecond: () => 1000,
  });
  // Its thread is costly to start from source, so only the test that reads the answer has one.
  if (!hasCapacity)
    app.addHook(
      'onRequest',
      async (request, reply) =>
        request.url.endsWith('/capacity') && reply.code(404).send({ error: 'not in this test' }),
    );
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  const stop = new AbortController();
  const leading = new Promise<void>((resolve) => service.once('leading', resolve));
  void service.run(url, stop.signal);
  onTestFinished(() => (stop.abort(), app.close()));
  await leading;

  const call = async (method: 'GET' | 'POST', path: string, payload?: object) =>
    (
      await app.inject({ method, url: `/api/v1${path}`, payload, headers: { authorization: `Bearer ${TOKEN}` } })
    ).json();
  const page = await openPage(`${url}/#token=${TOKEN}`, {
    expectedErrors: /status of 4\d\d/,
    ...(viewport && { viewport }),
  });
  return {
    page,
    cluster,
    /** Replace its `execute` to answer in the hosts' place. */
    driver,
    call,
    region: (name: string) => page.getByRole('region', { name }),
    card: (name: string) => page.getByRole('article', { name, exact: true }),
    tile: (name: string) => page.getByRole('group', { name, exact: true }),
    dialog: page.getByRole('dialog'),
  };
}
