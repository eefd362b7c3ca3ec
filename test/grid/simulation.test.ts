import { describe, expect, it } from 'vitest';
import { parseScenario } from '../../src/formats/workloads/scenario-file.ts';
import { type ContextSwitch, policies, readScenarioFile, type Round, simulate } from '../../src/index.ts';

const ONE = { vcpus: 1, memory: '1GiB' };
const QUICK = {
  start: '5s',
  stop: '5s',
  migrate: '10s',
  suspendLocal: '10s',
  suspendRemote: '10s',
  resumeLocal: '10s',
  resumeRemote: '10s',
};
const hosts = (count: number, more = {}) => [{ name: 'n', count, cpu: 1, memory: '4GiB', ...more }];

async function run(file: object, policy: keyof typeof policies = 'fcfs') {
  const text = JSON.stringify({ durations: QUICK, planner: { iterations: 500, solves: 0 }, ...file });
  const log: string[] = [];
  const rounds: Round[] = [];
  const onRound = (round: Round) => void rounds.push(round);
  const onSwitch = ({ results }: ContextSwitch) => {
    for (const { action, startedAtMs, status } of results)
      if (status === 'done') log.push(`${startedAtMs! / 1000} ${action.kind} ${(action as any).vm}`);
    log.sort((a, b) => parseFloat(a) - parseFloat(b));
  };
  const result = await simulate(parseScenario({ name: 's.json', text }), {
    policy: policies[policy],
    onRound,
    onSwitch,
  });
  expect([result.memoryOvercommits, result.doubleStarts]).toEqual([0, 0]);
  const job = (name: string) => result.jobRecords.find((record) => record.name === name)!;
  const reasons = (name: string) => rounds.flatMap(({ jobs }) => jobs.find((each) => each.name === name)?.reason ?? []);
  return { ...result, log, rounds, job, reasons };
}

describe.each(['fcfs', 'entropy', 'priority'] as const)('under %s, an application', (policy) => {
  const groups = [
    { name: 'db', signalsReady: true, vms: ONE },
    { name: 'web', after: 'db', vms: ONE },
  ];
  const app = { name: 'app', groups, readyAfter: '100s', work: '300s' };

  it('keeps the room of a group that awaits a signal, lets other jobs start meanwhile, and stops in reverse', async () => {
    const others = ['fits', 'extra'].map((name) => ({ name, submit: '20s', vms: ONE, work: '1000s' }));
    const { log, reasons } = await run({ hosts: hosts(3), jobs: [app, ...others] }, policy);
    expect(log.slice(0, 5)).toEqual([
      '0 start app-db-1',
      '20 start fits-1',
      '105 start app-web-1',
      '410 stop app-web-1',
      '415 stop app-db-1',
    ]);
    expect(reasons('app')).toContain('it awaits the readiness of db');
  });

  it('holds back a job that starts after it until it is ready', async () => {
    const { job } = await run(
      { hosts: hosts(3), jobs: [app, { name: 'next', after: 'app', vms: ONE, work: '10s' }] },
      policy,
    );
    expect(job('next').startSeconds).toBe(110);
  });

  it('grows as far as there is room, goes on meanwhile, and gives up its newest VMs', async () => {
    const resizes = [
      { after: '150s', group: 'web', count: 5 },
      { after: '300s', group: 'web', count: 2 },
    ];
    const { log, reasons, job } = await run({ hosts: hosts(4), jobs: [{ ...app, resizes }] }, policy);
    expect(log.slice(2, 5)).toEqual(['150 start app-web-2', '150 start app-web-3', '300 stop app-web-3']);
    expect(reasons('app')).toContain('there is no room yet for 2 of its VMs');
    expect(job('app')).toMatchObject({ outcome: 'completed', endSeconds: 410 });
  });

  it('starts a lost VM again beside the others, which run on', async () => {
    const pinned = groups.map((group) => (group.name === 'db' ? { ...group, hostLabels: { role: 'db' } } : group));
    const faults = { outages: [{ host: 'n1', at: '200s', for: '50s', crash: true }] };
    const on = [...hosts(1), { name: 'big', cpu: 1, memory: '4GiB', labels: { role: 'db' } }];
    const { log } = await run({ hosts: on, jobs: [{ ...app, groups: pinned }], faults }, policy);
    expect(log.slice(2, 4)).toEqual(['250 start app-web-1', '555 stop app-web-1']);
  });
});

describe('when a host dies', () => {
  const crash = (host: string, at = '250s') => ({ host, at, for: '10h', crash: true });
  const fencing = { loop: { fencing: { after: '60s' } } };
  const pair = (more = {}) => [{ name: 'j', vms: { count: 2, ...ONE }, work: '1000s', ...more }];

  it('nothing is fenced by default, and the job waits for the host', async () => {
    const { job } = await run({ hosts: hosts(3), jobs: pair(), faults: { outages: [crash('n1')] } });
    expect(job('j').endSeconds).toBeGreaterThan(36_000);
  });

  it('it is fenced after the wait, and its job starts from the beginning elsewhere', async () => {
    const { log, job } = await run({ hosts: hosts(3), jobs: pair(), faults: { outages: [crash('n1')] }, ...fencing });
    expect(log.slice(2, 5).map((line) => line.replace(/-\d$/, ''))).toEqual([
      '310 stop j',
      '315 start j',
      '315 start j',
    ]);
    expect(job('j')).toMatchObject({ endSeconds: 1320, lostWorkSeconds: 245 + 310 });
  });

  it('its job goes on from its last checkpoint', async () => {
    const file = { hosts: hosts(3), stores: [{ name: 'nas' }], jobs: pair({ checkpoint: '200s' }), ...fencing };
    const { job, log } = await run({ ...file, faults: { outages: [crash('n1', '285s')] } });
    expect(log.filter((line) => line.includes('start'))).toHaveLength(2);
    // The checkpoint is taken from 205 s to 235 s. One VM dies at 285 s, and the other is stopped by 350 s.
    expect(job('j')).toMatchObject({ outcome: 'completed', lostWorkSeconds: 50 + 115 });
  });

  it('fencing holds back if several vanish together', async () => {
    const faults = { outages: [crash('n1'), crash('n2', '270s')] };
    const { rounds, job } = await run({ hosts: hosts(4), jobs: pair(), faults, ...fencing, duration: '1h' });
    expect(job('j').outcome).toBe('unfinished');
    expect(JSON.stringify(rounds.at(-1)!.alarms)).toContain('n1 is not fenced, because 2 hosts fell silent together');
  });

  it('a job is given up once its retries are spent', async () => {
    const outages = ['100s', '300s'].map((at) => ({ host: 'n1', at, for: '10s', crash: true }));
    const ending = async (retries: number) =>
      (await run({ hosts: hosts(2), jobs: pair({ retries }), faults: { outages } })).job('j');
    expect(await ending(1)).toMatchObject({
      outcome: 'unfinished',
      reason: expect.stringContaining('no retries left'),
    });
    expect(await ending(2)).toMatchObject({ outcome: 'completed' });
  });
});

describe('a host that is lent', () => {
  const desk = { name: 'desk', cpu: 2, memory: '4GiB', lend: { windows: '00:00-01:00', timeZone: 'UTC' } };
  const jobs = ['a', 'b'].map((name) => ({ name, vms: ONE, work: '2h' }));

  it('is empty when its window closes: one job migrates, and the other sleeps elsewhere until there is room', async () => {
    const early = { name: 'early', vms: ONE, work: '30m', hostLabels: { kind: 'server' } };
    const file = {
      hosts: [desk, ...hosts(1, { labels: { kind: 'server' } })],
      stores: [{ name: 'nas' }],
      jobs: [early, ...jobs],
    };
    const { log, rounds, jobs: tally } = await run(file);
    const leaving = rounds.find(({ notLent }) => notLent.has('desk'))!;
    expect(leaving.proposal!.plan.actions).toMatchObject([{ from: 'desk' }, { from: 'desk' }]);
    expect(leaving.proposal!.plan.actions.map((action: any) => `${action.kind} ${action.to}`).sort()).toEqual([
      'migrate n1',
      expect.stringMatching(/^suspend (nas|n1)/),
    ]);
    expect(leaving.startedAtMs / 1000).toBeCloseTo(3300, -2);
    expect(log.filter((line) => line.includes('start'))).toHaveLength(3);
    expect(tally).toMatchObject({ completed: 3, lostWorkSeconds: 0 });
  });

  it('is used again the next day', async () => {
    const { job } = await run({ hosts: [desk], jobs, loop: { interval: '1m' } });
    expect(Math.floor(job('a').endSeconds! / 86_400)).toBe(2);
  });

  it('by its load takes no VM while its owner works, and is left by the deadline', async () => {
    const lend = { belowCpu: 0.5, leaveWithin: '1m' };
    const file = { hosts: hosts(3, { lend, owner: { away: '20m', busy: '10m' } }), jobs, stores: [{ name: 'nas' }] };
    const { rounds, jobs: tally } = await run(file, 'entropy');
    const busySince = new Map<string, number>();
    for (const { observed, startedAtMs } of rounds) {
      for (const { name, ownerCpu } of observed!.hosts) {
        if (!ownerCpu) busySince.delete(name);
        else if (!busySince.has(name)) busySince.set(name, startedAtMs);
      }
      for (const { state, host } of observed!.vms)
        if (state === 'running') expect(startedAtMs - (busySince.get(host!) ?? Infinity)).toBeLessThan(60_000);
    }
    expect(rounds.filter(({ notLent }) => notLent.size > 0).length).toBeGreaterThan(100);
    expect(tally.completed).toBe(2);
  });
});

it('examples/grid.yaml runs to its end', async () => {
  const { jobs } = await simulate(await readScenarioFile('examples/grid.yaml'), { policy: policies.fcfs });
  expect(jobs.completed).toBe(25);
});

describe('among applications', () => {
  const staged = [
    { name: 'db', signalsReady: true, vms: ONE },
    { name: 'web', after: 'db', vms: ONE },
  ];

  it("an older one's growth does not take the room of a group that awaits a signal", async () => {
    const older = {
      name: 'x',
      groups: [{ name: 'g', vms: ONE }],
      work: '2000s',
      resizes: [{ after: '50s', group: 'g', count: 2 }],
    };
    const { job } = await run({
      hosts: hosts(3),
      jobs: [older, { name: 'y', groups: staged, readyAfter: '100s', work: '10s' }],
    });
    expect(job('y').startSeconds).toBe(110);
  });

  it('one waits for the job that it runs beside', async () => {
    const side = { name: 'side', groups: [{ name: 'g', beside: 'base-1', vms: ONE }], work: '10s' };
    const first = { name: 'first', vms: { ...ONE, count: 2 }, work: '100s' };
    const on = [{ name: 'big', cpu: 2, memory: '4GiB' }, ...hosts(1)];
    const base = { name: 'base', vms: { ...ONE, count: 2 }, work: '100s' };
    const { job } = await run({ hosts: on, jobs: [first, base, side] }, 'entropy');
    expect(job('side').startSeconds).toBeGreaterThanOrEqual(job('base').startSeconds!);
  });

  it('one is checkpointed while a group awaits a signal', async () => {
    const app = { name: 'y', groups: staged, readyAfter: '500s', work: '10s', checkpoint: '100s' };
    const { actionsByKind } = await run({ hosts: hosts(2), stores: [{ name: 'nas' }], jobs: [app], duration: '500s' });
    expect(actionsByKind).toMatchObject({ start: 1, suspend: 3, resume: 3 });
  });
});
