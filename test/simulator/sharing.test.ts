import { describe, expect, it } from 'vitest';
import { range, sumOf } from '../../src/core/collections.ts';
import { parseScenario } from '../../src/formats/workloads/scenario-file.ts';
import { definePolicy, policies, type Policy, Random, simulate } from '../../src/index.ts';
import { pacesOf } from '../../src/simulator/cluster/sharing.ts';

const run = (text: string, policy: Policy = policies.fcfs) =>
  simulate(parseScenario({ name: 's.yaml', text: `${text}\nplanner: { iterations: 500, solves: 0 }` }), {
    policy,
    record: { switches: 100 },
  });
const secondsOf = ({ switches }: Awaited<ReturnType<typeof run>>, kind: string) =>
  switches!
    .flatMap(({ results }) => results)
    .filter(({ action }) => action.kind === kind)
    .map(({ status, startedAtMs, endedAtMs }) => (status === 'done' ? (endedAtMs - startedAtMs!) / 1000 : status));
const GIB_MEGABITS = (2 ** 30 * 8) / 1e6;

describe('channels', () => {
  it('are never exceeded, and slow only a user that meets a full one', () => {
    for (const seed of range(200)) {
      const random = new Random(seed);
      const channels = range(5).map(() => ({ bandwidthMbps: 1 + random.below(1000) }));
      const usages = range(1 + random.below(8)).map(
        () => new Map(channels.filter(() => random.next() < 0.4).map((channel) => [channel, 1 + random.below(600)])),
      );
      const paces = pacesOf(usages);
      const fullness = (channel: (typeof channels)[0]) =>
        sumOf(range(usages.length), (user) => paces[user] * (usages[user].get(channel) ?? 0)) / channel.bandwidthMbps;
      expect(Math.max(...channels.map(fullness)), `seed ${seed}`).toBeLessThan(1 + 1e-6);
      for (const [user, usage] of usages.entries())
        if (paces[user] < 1) expect(Math.max(...[...usage.keys()].map(fullness)), `seed ${seed}`).toBeCloseTo(1, 6);
    }
  });
});

describe('traffic', () => {
  const pair = (name: string, rate: string, more = '') =>
    `{ name: ${name}, vms: { count: 2, vcpus: 1, memory: 1GiB }, work: 1000s, traffic: { pattern: ring, rate: ${rate} }, rules: [{ spread: { vms: { job: ${name} } } }] ${more} }`;
  const linked = (cpu: number, link: string) =>
    `hosts: [{ name: n, count: 2, cpu: ${cpu}, memory: 8GiB }]\nnetwork: { host: ${link} }`;

  it('starves a job on a thin link, for months if need be', async () => {
    const result = await run(`${linked(1, '1Mbit/s')}\njobs: [${pair('mpi', '5Gbit/s')}]`);
    expect(result.jobRecords[0].endSeconds).toBeCloseTo(6 + 5_000_000, 2);
    expect(result.trafficGB).toBeCloseTo(625);
    expect(result.unservedTrafficShare).toBeCloseTo(0.9998, 4);
    expect(result.rounds).toBeLessThan(4000);
  });

  it('of two jobs shares a link while both run', async () => {
    const jobs = [pair('a', '1Gbit/s'), pair('b', '1Gbit/s', ', submit: 500s')];
    const { jobRecords } = await run(`${linked(2, '1Gbit/s')}\njobs: [${jobs}]\nphysics: { instant: true }`);
    expect(jobRecords.map(({ endSeconds }) => endSeconds)).toEqual([1500, 2000]);
  });

  it('costs nothing within a host, and flows whatever its weight', async () => {
    const job =
      'jobs: [{ name: a, vms: { count: 2, vcpus: 1, memory: 1GiB }, work: 100s, traffic: { rate: 2Gbit/s, weight: 0 } }]';
    const on = (hosts: string) =>
      run(`hosts: [{ name: n, ${hosts}, memory: 4GiB }]\nnetwork: { host: 1Gbit/s }\n${job}`);
    expect(await on('cpu: 2')).toMatchObject({ trafficGB: 0, makespanSeconds: 106 });
    expect(await on('count: 2, cpu: 1')).toMatchObject({ makespanSeconds: 206 });
  });

  it('stops with a crash, and flows again after the restart', async () => {
    const faults = 'faults: { outages: [{ host: n1, at: 100s, for: 50s, crash: true }] }\nphysics: { instant: true }';
    const result = await run(`${linked(1, '400Mbit/s')}\njobs: [${pair('a', '800Mbit/s')}]\n${faults}`);
    expect(result.jobRecords[0].endSeconds).toBeCloseTo(2150);
    expect(result.trafficGB).toBeCloseTo(0.05 * 2100);
  });

  it('slows a migration, which is not given up while it advances', async () => {
    const result = await run(`
hosts: [{ name: n, count: 3, cpu: 4, memory: 8GiB }]
network: { host: 100Mbit/s }
vms:
  - { name: web, vcpus: 1, memory: 1GiB, host: n1, migratable: false }
  - { name: db, vcpus: 1, memory: 1GiB, host: n2, migratable: false }
  - { name: mover, vcpus: 1, memory: 1GiB, host: n1 }
rules: [{ traffic: { vms: [web, db], rate: 100Mbit/s } }, { fence: { vms: mover, hosts: n3 } }]
duration: 10m`);
    // Alone it takes 87 s. Both are slowed until together they fill the link.
    expect(secondsOf(result, 'migrate')).toEqual([expect.closeTo(87 + GIB_MEGABITS / 100, 3)]);
  });
});

describe('a disk', () => {
  const napping = definePolicy({
    name: 'napping',
    decide: ({ jobs, nowSeconds }) => ({
      jobs: Object.fromEntries(
        jobs.map(({ name }) => [name, nowSeconds >= 100 && nowSeconds < 2000 ? 'sleeping' : 'running']),
      ),
    }),
  });
  const job = (more = '') => `jobs: [{ name: a, vms: { count: 4, vcpus: 1, memory: 1GiB }, work: 200s ${more} }]`;
  const each = (seconds: number) => range(4).map(() => expect.closeTo(seconds, 3));

  it.each([
    ['8MiB/s', 512, 512],
    ['128MiB/s', 35, 32],
    ['1GiB/s', 35, 21],
  ])('of %s is shared by the suspends, and by the resumes', async (bandwidth, suspend, resume) => {
    const result = await run(
      `hosts: [{ name: n, cpu: 4, memory: 8GiB, diskBandwidth: ${bandwidth} }]\n${job()}`,
      napping,
    );
    expect([secondsOf(result, 'suspend'), secondsOf(result, 'resume')]).toEqual([each(suspend), each(resume)]);
  });

  it('of a store is shared by all the hosts', async () => {
    const hosts = 'hosts: [{ name: n, count: 4, cpu: 1, memory: 8GiB, imageCapacity: 0 }]';
    const result = await run(`${hosts}\nstores: [{ name: nas, diskBandwidth: 16MiB/s }]\n${job()}`, napping);
    expect([secondsOf(result, 'suspend'), secondsOf(result, 'resume')]).toEqual([each(256), each(256)]);
  });
});

describe('a long lull', () => {
  it('does not delay the answer to what ends it', async () => {
    const text = `
hosts: [{ name: n, count: 2, cpu: 1, memory: 4GiB }]
vms: [{ name: a, vcpus: 1, cpu: 0.1, memory: 1GiB, host: n1 }, { name: b, vcpus: 1, cpu: 0.5, memory: 1GiB, host: n1 }]
demand: [{ vm: a, step: 13h, cpu: [0.1, 1] }]
duration: 14h`;
    const [spaced, steady] = [
      await run(text, policies.repair),
      await run(`${text}\nloop: { interval: 10s }`, policies.repair),
    ];
    expect(spaced.rounds).toBeLessThan(0.6 * steady.rounds);
    expect(spaced.overloadedHostSeconds).toBeGreaterThan(0);
    expect(Math.abs(spaced.overloadedHostSeconds - steady.overloadedHostSeconds)).toBeLessThanOrEqual(20);
  });
});
