/** npm run bench:service -- [latency|reaction|memory] [--hosts N] [--jobs N] [--seconds N] [--rounds N] */
import { cpus, loadavg } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Random } from '../../src/index.ts';
import { type Demo, startDemo } from './demo.ts';

const REQUESTS_PER_SECOND = 100;
const DRAINS = 5;
const LONGEST_DRAIN_WAIT_MS = 60_000;
const MIB = 2 ** 20;

const number = { type: 'string' } as const;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { hosts: number, jobs: number, seconds: number, rounds: number },
});
const random = new Random(1);
const upTo = (most: number): number => 1 + Math.floor(random.next() * most);
let submitted = 0;

function submit(demo: Demo, priority = 0): Promise<unknown> {
  const vms = random.next() < 0.7 ? { count: upTo(4), template: 'small' } : { count: upTo(2), template: 'large' };
  return demo.call('POST', '/jobs', { name: `job-${++submitted}`, priority, vms });
}

async function fill(demo: Demo, jobs: number): Promise<void> {
  for (let lacking; (lacking = jobs - (await demo.status()).jobs.waiting) > 0;) {
    await Promise.all(Array.from({ length: Math.min(lacking, 200) }, () => submit(demo)));
  }
}

function percentiles(times: number[]): object {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share: number): number => +sorted[Math.ceil(share * sorted.length) - 1].toFixed(1);
  return { requests: times.length, 'p50 ms': at(0.5), 'p99 ms': at(0.99), 'max ms': at(1) };
}

async function startBusy(hosts: number, jobs: number): Promise<Demo> {
  const demo = await startDemo(hosts, 1);
  await fill(demo, jobs);
  // The first plans take jobs out of the queue until the cluster is full.
  for (const { rounds } = await demo.status(); (await demo.status()).rounds < rounds + 3; await delay(500))
    await fill(demo, jobs);
  await fill(demo, jobs);
  return demo;
}

/** Seconds from asking for a drain until the first of its actions has begun. */
async function timeDrain(demo: Demo, host: string): Promise<number> {
  const get = async <T>(path: string): Promise<T> => JSON.parse(String(await demo.call('GET', path))) as T;
  const askedMs = Date.now();
  await demo.call('POST', `/hosts/${host}/drain`);
  for (; Date.now() < askedMs + LONGEST_DRAIN_WAIT_MS; await delay(200)) {
    const { plans } = await get<{ plans: { id: number; origin: string; proposedAt: string }[] }>('/plans?limit=20');
    const plan = plans.findLast(({ origin, proposedAt }) => origin === 'drain' && Date.parse(proposedAt) >= askedMs);
    const { actions = [] } = plan ? await get<{ actions: { startedAt?: string }[] }>(`/plans/${plan.id}`) : {};
    const begun = actions.flatMap(({ startedAt }) => (startedAt ? Date.parse(startedAt) : []));
    if (begun.length > 0) return (Math.min(...begun) - askedMs) / 1000;
  }
  return Infinity;
}

/** The cluster is full, so each drain has to make its room. */
async function reaction(hosts: number, jobs: number): Promise<void> {
  const demo = await startBusy(hosts, jobs);
  const counters = (): Promise<number[]> =>
    Promise.all(['sum', 'count'].map((part) => demo.metric(`vmshift_round_seconds_${part}`)));
  const before = await counters();
  const drains: number[] = [];
  for (let host = 1; host <= DRAINS; host++, await delay(3000)) {
    await submit(demo);
    drains.push(await timeDrain(demo, `n${host}`));
  }
  const [seconds, rounds] = (await counters()).map((value, at) => value - before[at]);
  console.log(
    `\n${hosts} hosts and ${jobs} jobs waiting: a round takes ${(seconds / rounds).toFixed(2)} s (mean of ${rounds}).`,
  );
  console.log(`A one-host drain begins after ${drains.map((each) => each.toFixed(2)).join(', ')} s.`);
  await demo.stop();
}

async function latency(hosts: number, jobs: number, seconds: number): Promise<void> {
  const demo = await startBusy(hosts, jobs);
  const known = submitted;
  let drained = 0;
  const mix: [name: string, share: number, send: () => Promise<unknown>][] = [
    ['status', 30, () => demo.call('GET', '/status')],
    ['one job', 30, () => demo.call('GET', `/jobs/job-${upTo(known)}`)],
    ['100 jobs', 12, () => demo.call('GET', `/jobs?state=waiting&limit=100&offset=${upTo(jobs)}`)],
    ['100 hosts', 10, () => demo.call('GET', `/hosts?limit=100&offset=${upTo(hosts)}`)],
    ['all hosts', 1, () => demo.call('GET', '/hosts')],
    ['plans', 5, () => demo.call('GET', '/plans')],
    ['metrics', 2, () => demo.call('GET', '/metrics')],
    // The urgent ones, and the drains below, keep the solver at work.
    ['submit', 10, () => submit(demo, random.next() < 0.2 ? 5 : 0)],
  ];
  const deck = mix.flatMap((entry) => Array.from({ length: entry[1] }, () => entry));
  const times = new Map(mix.map(([name]) => [name, [] as number[]]));
  const counters = (): Promise<number[]> =>
    Promise.all(
      ['vmshift_planning_seconds_total', 'vmshift_rounds_total', 'vmshift_actions_total'].map((name) =>
        demo.metric(name),
      ),
    );
  const before = await counters();

  // Requests go out on a schedule and are timed from it, so that a stall counts against all that it holds up.
  const requests: Promise<unknown>[] = [];
  const startMs = performance.now();
  for (let index = 0; index < seconds * REQUESTS_PER_SECOND; index++) {
    const dueMs = startMs + (index * 1000) / REQUESTS_PER_SECOND;
    if (dueMs > performance.now()) await delay(dueMs - performance.now());
    if (index % (30 * REQUESTS_PER_SECOND) === 0) requests.push(demo.call('POST', `/hosts/n${++drained}/drain`));
    const [name, , send] = deck[upTo(deck.length) - 1];
    requests.push(send().then(() => times.get(name)!.push(performance.now() - dueMs)));
  }
  await Promise.all(requests);
  const [planning, rounds, actions] = (await counters()).map((value, at) => value - before[at]);
  const { waiting, running, sleeping } = (await demo.status()).jobs;
  console.log(`\n${hosts} hosts; ${waiting} jobs waiting, ${running} running and ${sleeping} sleeping at the end.`);
  console.log(
    `In ${seconds} s: ${rounds} rounds, ${actions} actions, and the solver at work for ${planning.toFixed(0)} s.`,
  );
  console.table(
    Object.fromEntries(
      [...times, ['all', [...times.values()].flat()] as const].map(([name, each]) => [name, percentiles(each)]),
    ),
  );
  await demo.stop();
}

/** Jobs come, preempt each other and go all the time, on a cluster that runs fast enough for that. */
async function memory(hosts: number, jobs: number, rounds: number): Promise<void> {
  const service = { state: '.', logLevel: 'error', timeLimit: '50ms', limits: { requestsPerSecond: 100_000 } };
  const demo = await startDemo(hosts, 2000, { service, loop: { interval: '100ms' } });
  const samples: object[] = [];
  for (let status = await demo.status(); samples.length < 10; status = await demo.status()) {
    if (status.rounds >= ((samples.length + 1) * rounds) / 10) {
      const { heapUsed, rss } = await demo.memory();
      const [actions, heap, resident] = [await demo.metric('vmshift_actions_total'), heapUsed / MIB, rss / MIB];
      samples.push({
        rounds: status.rounds,
        jobs: submitted,
        actions,
        'heap MiB': +heap.toFixed(1),
        'resident MiB': Math.round(resident),
      });
    }
    const lacking = Math.min(200, jobs - status.jobs.waiting - status.jobs.sleeping);
    await Promise.all(Array.from({ length: lacking }, () => submit(demo, random.next() < 0.1 ? 5 : 0)));
    await delay(10);
  }
  console.log(
    `\n${hosts} hosts and a queue of ${jobs}. The heap is the main thread's after a collection; resident is the whole process.`,
  );
  console.table(samples);
  await demo.stop();
}

const [part] = positionals;
const PARTS = ['latency', 'reaction', 'memory'];
if (part !== undefined && !PARTS.includes(part)) throw new Error(`The parts are ${PARTS.join(', ')}.`);
console.log(`${cpus().length} x ${cpus()[0].model}, Node ${process.versions.node}, load ${loadavg()[0].toFixed(1)}`);
const runs = (name: string): boolean => part === undefined || part === name;
const queue = Number(values.jobs ?? 10_000);
if (runs('latency')) await latency(Number(values.hosts ?? 1000), queue, Number(values.seconds ?? 60));
for (const hosts of runs('reaction') ? (values.hosts ? [Number(values.hosts)] : [100, 1000]) : [])
  await reaction(hosts, queue);
if (runs('memory')) await memory(Number(values.hosts ?? 8), Number(values.jobs ?? 50), Number(values.rounds ?? 10_000));
