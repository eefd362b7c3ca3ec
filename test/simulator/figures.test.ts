import { describe, expect, it } from 'vitest';
import { parseSwf } from '../../src/formats/workloads/swf.ts';
import { compareRuns, definePolicy, policies, simulate, toCommonEnd, windowOf, withLoad } from '../../src/index.ts';
import type { Policy, Scenario } from '../../src/index.ts';
import { hosts, job, scenario, vm } from '../support/scenarios.ts';

const run = (input: Scenario, policy: Policy = policies.fcfs) => simulate(input, { policy, record: { series: true } });
const instant = { physics: { instant: true } };
const HOUR = 3600;
const swf = (...jobs: [submit: number, run: number, requested: number][]) => ({
  name: 't.swf',
  text: `; MaxProcs: 1\n${jobs.map(([submit, run, requested], at) => `${at + 1} ${submit} 0 ${run} 1 -1 -1 1 ${requested}${' -1'.repeat(9)}\n`).join('')}`,
});

/** Suspends every job from 100 s to 400 s. */
const napping = definePolicy({
  name: 'napping',
  decide: ({ jobs, nowSeconds }) => ({
    jobs: Object.fromEntries(
      jobs.map(({ name }) => [name, nowSeconds >= 100 && nowSeconds < 400 ? 'sleeping' : 'running']),
    ),
  }),
});

describe('the figures', () => {
  it('count from the first submission', async () => {
    const result = await run({ ...parseSwf(swf([86_400, HOUR, HOUR])), ...instant });
    expect(result).toMatchObject({ energyKWh: 0.2, utilisation: { cpu: 1 }, measuredSeconds: HOUR });
    expect([result.series![0].fromSeconds, result.series!.at(-1)!.toSeconds]).toEqual([86_400, 90_000]);
  });

  it('count from zero where the cluster has VMs of its own', async () => {
    const more = { vms: [vm('web', 'n1')], jobs: [job('a', 1, HOUR, { submitSeconds: HOUR })], ...instant };
    expect((await run(scenario(hosts(1), more))).energyKWh).toBeCloseTo(0.35);
  });

  it('leave out the warm-up, whose jobs still hold up the others', async () => {
    const input = { ...parseSwf(swf([1000, 300, -1], [1200, 100, -1])), ...instant, warmUpSeconds: 150 };
    const result = await run(input);
    expect(result).toMatchObject({
      jobs: { completed: 1, meanWaitSeconds: 100 },
      measuredSeconds: 250,
      actionsByKind: { start: 1, stop: 2 },
      jobRecords: [{ warmUp: true }, { outcome: 'completed' }],
    });
    expect(result.energyKWh).toBeCloseTo((0.2 * 250) / HOUR);
    await expect(run({ ...input, warmUpSeconds: 201 })).rejects.toThrow('leaves nothing to measure');
  });

  it('have no mean without a completed job', async () => {
    const { jobs } = await run(scenario(hosts(1), { jobs: [job('a', 1, 500)], durationSeconds: 100 }));
    expect(JSON.parse(JSON.stringify(jobs))).toMatchObject({
      meanBoundedSlowdown: null,
      boundedSlowdown: { max: null },
    });
  });

  it('include the time from a pause to the end of the resume', async () => {
    const { jobs, jobRecords } = await run(scenario(hosts(1), { jobs: [job('a', 2, 200)] }), napping);
    // A local resume of 1 GiB takes 21 s.
    expect(jobs).toMatchObject({ suspendedSeconds: 321, maxSuspendedSeconds: 321 });
    expect(jobRecords[0].endSeconds).toBe(6 + 200 + 321);
  });

  const signals = {
    price: { stepSeconds: HOUR, values: [0.1, -0.3] },
    carbon: { stepSeconds: HOUR / 2, values: [100, 200, 600] },
  };

  it('price each moment by signals that repeat', async () => {
    const jobs = [job('a', 2, 2.5 * HOUR, { submitSeconds: HOUR / 2 })];
    const result = await run(scenario(hosts(1), { jobs, signals, ...instant }));
    expect(result.energyCost).toBeCloseTo(0.2 * (0.05 - 0.3 + 0.1), 6);
    expect(result.carbonKg).toBeCloseTo((0.1 * (200 + 600 + 100 + 200 + 600)) / 1000, 6);
  });

  it('compare energy, cost and carbon over the same time', async () => {
    const lasting = async (hours: number, policy: string) => ({
      ...(await run(scenario(hosts(1), { jobs: [job('a', 2, hours * HOUR)], signals, ...instant }))),
      policy,
    });
    const runs = [await lasting(2, 'slow'), await lasting(1, 'quick')];
    // An hour at 200 W, and then an idle one at 100 W.
    const carried = { energyKWh: 0.3, energyCost: 0.02 - 0.03, carbonKg: 0.03 + 0.035 };
    const compared = compareRuns(toCommonEnd(runs));
    expect(compareRuns(runs)).toEqual(compared);
    for (const [key, value] of Object.entries(carried))
      expect(compared.find((metric) => metric.key === key)!.policies[1].estimate!.mean).toBeCloseTo(value, 6);
  });

  it('are not significant when the seeds only repeat one run', async () => {
    const input = scenario(hosts(1), { jobs: [job('a', 1, 200)] });
    const runs = [];
    for (const seed of [1, 2, 3])
      for (const policy of [policies.fcfs, napping]) runs.push(await simulate(input, { policy, seed }));
    const { difference } = compareRuns(runs).find(({ key }) => key === 'makespanSeconds')!.policies[1];
    expect(difference).toMatchObject({ mean: 321, significant: false });
  });
});

describe('a wall time', () => {
  it('ends a job that overruns its request, and not one that uses it up or made none', async () => {
    const trace = swf([0, 500, 100], [0, 100, 100], [0, 50, -1]);
    const result = await run({ ...parseSwf(trace, { wallTimes: true }), ...instant });
    expect(result.jobRecords).toMatchObject([
      { outcome: 'timedOut', reason: 'it reached its wall time of 100s' },
      { outcome: 'completed', endSeconds: 200 },
      { outcome: 'completed', endSeconds: 250 },
    ]);
    expect(result).toMatchObject({ ending: 'finished', jobs: { timedOut: 1, unfinished: 0, lostWorkSeconds: 0 } });
    expect((await run(parseSwf(trace))).jobs.completed).toBe(3);
  });

  it('stands still while the job is suspended, and holds while it is being stopped', async () => {
    const outcomeOf = async (wallTimeSeconds: number) =>
      (await run(scenario(hosts(1), { jobs: [job('a', 1, 200, { wallTimeSeconds })] }), napping)).jobRecords[0].outcome;
    expect([await outcomeOf(200), await outcomeOf(199)]).toEqual(['completed', 'timedOut']);
  });
});

describe('a workload', () => {
  const trace = parseSwf(swf([100, 10, -1], [200, 10, -1], [300, 10, -1], [400, 10, -1]));
  const submits = ({ jobs }: Scenario) => jobs!.map(({ name, submitSeconds }) => [name, submitSeconds]);
  const demand = [{ vm: 'a', stepSeconds: 100, cpu: [0.1, 0.2, 0.8, 0.4] }];
  const traced = scenario(hosts(1), { vms: [vm('a', 'n1')], demand });

  it('is cut to a window', () => {
    expect(submits(windowOf(trace, { fromSeconds: 150, toSeconds: 400 }))).toEqual([
      ['j2', 50],
      ['j3', 150],
    ]);
    expect(windowOf(traced, { fromSeconds: 100, toSeconds: 300 })).toMatchObject({
      demand: [{ cpu: [0.2, 0.8] }],
      cluster: { vms: [{ cpu: 0.2 }] },
    });
    expect(() => windowOf(trace, { fromSeconds: 500 })).toThrow('submitted from 100s to 400s');
    expect(() => windowOf(traced, { fromSeconds: 50 })).toThrow('on a step of the demand');
  });

  it('is made heavier', () => {
    expect(submits(withLoad(trace, 2)).map(([, seconds]) => seconds)).toEqual([100, 150, 200, 250]);
    expect(withLoad(traced, 2).demand![0].cpu).toEqual([0.2, 0.4, 1, 0.8]);
  });

  it.each([0, -1, NaN])('is refused a load of %s', (factor) => {
    expect(() => withLoad(trace, factor)).toThrow('the load must be a number above 0');
  });

  it("is not run with a policy's name in place of the policy", async () => {
    await expect(run(trace, 'fcfs' as any)).rejects.toThrow('expected a policy, such as policies.fcfs, found "fcfs"');
  });
});
