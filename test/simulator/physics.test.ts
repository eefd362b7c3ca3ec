import { describe, expect, it } from 'vitest';
import { sumOf } from '../../src/core/collections.ts';
import { criticalPathSeconds, definePolicy, policies, type Scenario, simulate, taskGraph } from '../../src/index.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { hosts, job, scenario, vm } from '../support/scenarios.ts';

const run = (input: Scenario, policy = policies.fcfs) =>
  simulate(input, { policy, record: { series: true, switches: 100 } });
const instant = { physics: { instant: true } };
const endOf = async (input: Scenario) => (await run(input)).jobRecords[0].endSeconds;

describe('the virtual clock', () => {
  it('fires timers in order, skips cancelled ones, and stands still for real work', async () => {
    const clock = new VirtualClock();
    const fired: number[] = [];
    const delays = [50, 10, 40, 10, 30, 20, 60];
    const cancels = delays.map((delay) => clock.after(delay, () => fired.push(clock.nowMs())));
    cancels[2]();
    const held = clock.hold(new Promise((resolve) => setTimeout(resolve, 20))).then(() => fired.push(clock.nowMs()));
    await clock.run(Promise.all([held, new Promise<void>((resolve) => clock.after(55, resolve))]));
    expect(fired).toEqual([0, 10, 10, 20, 30, 50]);
  });

  it('reports a wait that nothing can end', async () => {
    await expect(new VirtualClock().run(new Promise(() => {}))).rejects.toThrow('will never happen');
  });
});

describe('tasks', () => {
  it.each([
    ['independent', 100],
    ['chain', 900],
    ['pipeline', 500],
    ['layers', 300],
  ] as const)('in the shape %s take %i s', async (shape, seconds) => {
    const work = taskGraph(shape, 9, 100);
    expect(criticalPathSeconds(work)).toBe(seconds);
    expect(await endOf(scenario(hosts(5), { jobs: [job('a', 9, work)], ...instant }))).toBe(seconds);
  });

  it('follow the speed of their host', async () => {
    expect(
      await endOf(scenario(hosts(1), { jobs: [job('a', 1, 100)], hardware: { n1: { speed: 2 } }, ...instant })),
    ).toBe(50);
  });

  it('slow down in proportion on an overloaded host, which is measured', async () => {
    const demand = [{ vm: 'hog', stepSeconds: 100, cpu: [0, 2, 2, 2, 0] }];
    const vms = [vm('hog', 'n1', { vcpus: 2, cpu: 0 })];
    const result = await run(scenario(hosts(1), { vms, demand, jobs: [job('a', 1, 400)], ...instant }));
    // For 300 s, three cores are asked of two, so a third of that time is lost.
    expect(result.jobRecords[0].endSeconds).toBeCloseTo(500);
    expect(result.overloadedHostSeconds).toBe(300);
    expect(result.unservedCoreSeconds).toBeCloseTo(300);
  });

  it('start again after a crash, and go on through a silence', async () => {
    const during = (crash: boolean) => ({ outages: [{ host: 'n1', atSeconds: 60, forSeconds: 20, crash }] });
    const input = scenario(hosts(1), { jobs: [job('a', 2, 100)], ...instant });
    expect(await endOf({ ...input, faults: during(true) })).toBe(180);
    expect(await endOf({ ...input, faults: during(false) })).toBe(100);
  });

  it('have the same jittered lengths under every policy', async () => {
    const input = scenario(hosts(2), { jobs: [job('a', 4, 100), job('b', 4, 100)], physics: { taskJitter: 0.5 } });
    const lengths = async (policy: typeof policies.fcfs) =>
      (await run(input, policy)).jobRecords.map((record) => record.idealSeconds);
    const first = await lengths(policies.fcfs);
    expect(first[0]).not.toBe(first[1]);
    expect(await lengths(policies.entropy)).toEqual(first);
  });
});

describe('the cluster', () => {
  it('takes the planning time and the durations of the actions', async () => {
    const result = await run(
      scenario(hosts(1), { jobs: [job('a', 2, 100), job('b', 2, 100)], physics: { planningSeconds: 3 } }),
    );
    // A start takes 6 s and a stop 25 s.
    expect(result.jobRecords.map((record) => [record.startSeconds, record.endSeconds])).toEqual([
      [9, 109],
      [143, 243],
    ]);
    expect(result.jobs).toMatchObject({
      meanWaitSeconds: 76,
      totalCompletionSeconds: 352,
      waitSeconds: { p50: 9, max: 143 },
    });
    expect(result.jobs.meanBoundedSlowdown).toBeCloseTo(1.76);
    expect(result.jobRecords[1].spans.map((span) => span.state)).toEqual(['waiting', 'running']);
    expect(result.switches!.map(({ atSeconds, plan }) => [atSeconds, plan.actions.length])).toEqual([
      [0, 2],
      [109, 4],
      [243, 2],
    ]);
  });

  it('migrates at the speed of the slowest link on the path', async () => {
    const input = scenario(hosts(2), {
      vms: [vm('a', 'n1')],
      goal: { rules: [{ drain: { hosts: ['n1'] } }] },
      durationSeconds: 500,
    });
    const links = [{ name: 'slow', hosts: ['n2'], bandwidthMbps: 100 }];
    const [{ endSeconds, plan }] = (await run({ ...input, cluster: { ...input.cluster, links } })).switches!;
    expect([endSeconds, plan.makespan]).toEqual([87, 87]);
  });

  it('shows a policy lagged readings, and nothing of the work', async () => {
    const seen: [number, number][] = [];
    const keys = new Set<string>();
    const spy = definePolicy({
      name: 'spy',
      decide({ nowSeconds, cluster, jobs }) {
        seen.push([nowSeconds, cluster.vms[0].cpu]);
        for (const each of jobs) for (const key of Object.keys(each)) keys.add(key);
        return {};
      },
    });
    const demand = [{ vm: 'a', stepSeconds: 100, cpu: [0.1, 0.9] }];
    const more = { physics: { monitoringLagSeconds: 30 }, loop: { smoothingSeconds: 0 }, durationSeconds: 200 };
    await run(
      scenario(hosts(1), { vms: [vm('a', 'n1', { cpu: 0.1 })], jobs: [job('j', 1, 50)], demand, ...more }),
      spy,
    );
    expect(seen.find(([, cpu]) => cpu === 0.9)![0]).toBe(130);
    expect([...keys]).toContain('estimateSeconds');
    expect([...keys]).not.toContain('work');
  });

  it('draws power by its curve, and none when off', async () => {
    const [on, off] = hosts(2);
    const more = {
      vms: [vm('a', 'n1', { cpu: 0.5 })],
      hardware: { n1: { watts: [100, 140, 300] } },
      durationSeconds: 36_000,
    };
    const result = await run(scenario([on, { ...off, state: 'offline' }], more));
    expect(result.energyKWh).toBeCloseTo(1.2);
    expect(result.utilisation).toEqual({ cpu: 0.125, memory: 0.125 });
    expect(result.series!.length).toBeLessThanOrEqual(1000);
    expect(sumOf(result.series!, (sample) => sample.watts * (sample.toSeconds - sample.fromSeconds))).toBe(
      120 * 36_000,
    );
  });
});

describe('a run', () => {
  const long = scenario(hosts(1), {
    jobs: [job('a', 1, 3 * 86_400), job('b', 1, 10, { submitSeconds: 6 * 86_400 })],
    loop: { intervalSeconds: Infinity },
  });

  it('outlasts a long task and a long lull', async () => {
    expect(await run(long)).toMatchObject({ ending: 'finished', jobs: { completed: 2 } });
  });

  it('ends at its duration, and counts what is unfinished', async () => {
    expect(await run({ ...long, durationSeconds: 100 })).toMatchObject({
      ending: 'timeUp',
      simulatedSeconds: 100,
      jobs: { unfinished: 2 },
    });
  });

  it('ends when crashes keep a job from ever finishing', async () => {
    const input = scenario(hosts(1), {
      jobs: [job('a', 1, 1e6, { retries: 1e6 })],
      faults: { hostUptimeSeconds: 3000, crashShare: 1 },
      loop: { intervalSeconds: 600 },
    });
    expect(await run(input)).toMatchObject({ ending: 'stalled', jobs: { unfinished: 1 } });
  });

  it('reports progress, and stops on a signal', async () => {
    const stop = new AbortController();
    const onProgress = ({ fraction }: { fraction: number }) => fraction === 0.5 && stop.abort();
    expect(await simulate(long, { policy: policies.fcfs, signal: stop.signal, onProgress })).toMatchObject({
      ending: 'stopped',
      jobs: { completed: 1 },
    });
  });
});
