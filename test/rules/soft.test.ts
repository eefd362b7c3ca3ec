import { describe, expect, it } from 'vitest';
import { bentRules } from '../../src/check/bent-rules.ts';
import { checkPlan } from '../../src/check/check-plan.ts';
import { range } from '../../src/core/collections.ts';
import { Random } from '../../src/core/random.ts';
import { parseProblemFile } from '../../src/formats/problem-file.ts';
import { compile, plan } from '../../src/index.ts';
import { Budget } from '../../src/planner/budget.ts';
import { Incumbent } from '../../src/planner/incumbent.ts';
import { scheduleWhole } from '../../src/planner/minizinc/stages/scheduling.ts';
import { Session } from '../../src/planner/minizinc/stages/session.ts';
import { RULES } from '../../src/rules/catalogue.ts';
import { validateRule } from '../../src/rules/input/validate.ts';
import { AMPLE } from '../minizinc/models-alone.ts';
import { host, moves, searchOnly, vm } from '../planner/clusters.ts';
import { runCli } from '../support/cli.ts';
import { plainBreaches, softCases } from '../support/plain-breaches.ts';
import { scratchFolder } from '../support/scratch.ts';
import { clusterFileOf, HOSTS, RACKS, randomScene, timelineOf, VMS } from './scene.ts';
import { compareSearchAndBounds, expectModelsFindOptimum } from './soft-comparisons.ts';

const { write } = scratchFolder();
const parse = (data) => parseProblemFile({ name: 'scene.json', text: JSON.stringify(data) });
const SOFT_KEYS = [...RULES].filter(([, { fields }]) => 'soft' in fields).map(([key]) => key);

it.each(SOFT_KEYS)('a soft %s forbids no plan, and counts its breaches as the manual says', async (key) => {
  const hosts = HOSTS.map((name) => ({ name, cores: 16, labels: { rack: RACKS[name] } }));
  const counts = new Set();
  for (const seed of range(40)) {
    const random = new Random(seed);
    const scene = randomScene(random);
    const cases = softCases(random, VMS, HOSTS.slice(0, 4), { resource: 'disk', amount: random.below(6) });
    const rule = { [key]: { ...cases[key], soft: 7 } };
    const { problem } = await parse(clusterFileOf(scene, [rule, { maxMigrations: { perHost: 'unlimited' } }]));
    const graph = { actions: scene.actions, barriers: [] };
    const timeline = timelineOf(scene, scene.actions);
    const ended = scene.vms.flatMap(({ name, vcpus, disk }) =>
      timeline
        .endHostsOf([name])
        .map((on) => ({ name, host: on, from: timeline.hostsAt(name, -1)[0], amounts: { vcpus, disk } })),
    );
    const breaches = plainBreaches(rule, ended, hosts);
    expect(checkPlan(problem, graph, { timesOnly: true }), `seed ${seed}`).toEqual([]);
    expect(bentRules(problem, graph), `seed ${seed}`).toMatchObject(
      breaches ? [{ breaches, penalty: 7 * breaches }] : [],
    );
    counts.add(breaches);
  }
  expect(counts.size).toBeGreaterThan(1);
});

describe('against an exhaustive search', () => {
  it('the bounds are sound, and the search mostly finds the optimum', async () => {
    const { possible, found } = await compareSearchAndBounds(0, 15);
    expect(possible).toBeGreaterThan(5);
    expect(found).toBeGreaterThan(0.7 * possible);
  });

  // A separation of sets, a gathering and a ceiling: one for each part of the model.
  it.each([1, 3, 11])('the models find the optimum: seed %i', async (seed) => {
    expect(await expectModelsFindOptimum(seed)).toBe(true);
  });
});

describe('a soft rule', () => {
  const hosts = [host('h1', 64), host('h2', 64), host('h3', 64)];
  const replicas = range(6).map((at) => vm(`r${at}`, 4, 'h1'));
  const spread = (vms, soft: any = true) => ({ spread: { vms: vms.map(({ name }) => name), soft } });

  it.each(['search', 'minizinc'] as const)(
    'spreads more replicas than hosts as far as they go (%s)',
    async (engine) => {
      const { plan: found } = await plan(
        { hosts, vms: replicas },
        { rules: [spread(replicas)] },
        { engine, timeLimitMs: 170_000 },
      );
      expect(found.actions.map((action: any) => action.to).sort()).toEqual(['h2', 'h2', 'h3', 'h3']);
      expect(found).toMatchObject({ status: 'optimal', bent: [{ breaches: 3, penalty: 300_000 }] });
    },
  );

  it('lets a drain go ahead that a hard one makes impossible, and says so', async () => {
    const cluster = { hosts: hosts.slice(0, 2), vms: [vm('a', 4, 'h1'), vm('b', 4, 'h2')] };
    const drain = (soft) => plan(cluster, { rules: [spread(cluster.vms, soft), { drain: 'h1' }] }, searchOnly());
    expect((await drain(false)).outcome).toBe('impossible');
    expect((await drain(true)).plan.bent).toMatchObject([{ rule: 'spread(a, b)', message: 'a, b share h2' }]);
  });

  it('is mended if its weight is above the cost of that, and the heavier of two wins', async () => {
    const cluster = { hosts, vms: replicas.slice(0, 2).map((each) => ({ ...each, durations: { migrate: 30 } })) };
    const actionsUnder = async (...rules) => moves((await plan(cluster, { rules }, searchOnly())).plan).length;
    const gather = (soft) => ({ gather: { vms: ['r0', 'r1'], soft } });
    expect(await actionsUnder(spread(cluster.vms, 29))).toBe(0);
    expect(await actionsUnder(spread(cluster.vms, 31))).toBe(1);
    expect(await actionsUnder(spread(cluster.vms, 500), gather(600))).toBe(0);
    expect(await actionsUnder(spread(cluster.vms, 600), gather(500))).toBe(1);
  });

  it('has room made for it, and is named as the reason', async () => {
    const cluster = {
      hosts: [host('h1', 12), host('h2', 8)],
      vms: [vm('a', 4, 'h1'), vm('b', 4, 'h1'), vm('c', 4, 'h2'), vm('d', 4, 'h2')],
    };
    const { plan: found } = await plan(cluster, { rules: [spread(cluster.vms.slice(0, 2))] }, searchOnly());
    expect(found.bent).toBeUndefined();
    expect(found.actions.map(({ reason }) => reason)).toEqual([
      expect.stringMatching(/^makes way on h2/),
      'spread(a, b)',
    ]);
  });

  it('does not keep a full cluster from shedding its overload, nor best effort from mending what it can', async () => {
    const full = range(30).map((at) => host(`h${at}`, 16));
    const vms = range(120).map((at) => vm(`v${at}`, 4, `h${at < 2 ? 29 : Math.floor(at / 4)}`));
    const rules: any[] = [
      { root: { vms: vms.map(({ name }) => name), soft: true } },
      { drain: { hosts: 'h0', soft: true } },
    ];
    const { plan: found } = await plan({ hosts: full, vms }, { rules }, searchOnly());
    expect(moves(found)).toEqual(range(2).map(() => expect.stringMatching(/h29.*h0/)));
    const stuck = { hosts: full, vms: [...vms, vm('extra', 4, 'h7')] };
    const partial = await plan(stuck, { rules }, { ...searchOnly(), bestEffort: true });
    expect(partial.plan.unmet).toHaveLength(1);
  });

  it('may be written in the short form', () => {
    const labels = { tier: 'db' };
    expect(validateRule({ spread: ['a', 'b'], soft: 5 })).toEqual({ spread: { vms: ['a', 'b'], soft: 5 } });
    expect(validateRule({ spread: { labels, soft: true } })).toEqual({ spread: { vms: { labels }, soft: true } });
  });

  it('is never called impossible for penalties that pass 32 bits', async () => {
    const vms = replicas.slice(0, 4);
    const problem = compile({ hosts: hosts.slice(0, 2), vms }, { rules: [spread(vms)] });
    const heavy = { ...problem, primitives: problem.primitives.map((each) => ({ ...each, penalty: 2e9 })) };
    const session = new Session(new Incumbent(heavy), new Budget(AMPLE), { seed: 1, workers: 1 }, () => false);
    await session.run(() => scheduleWhole(session, 1));
    expect(session.incumbent.lowerBound).toBeLessThan(Infinity);
  });

  it.each([
    [{ nPlusOne: { soft: true } }, 'only a rule about where VMs run can be soft'],
    [{ spread: { vms: ['r0', 'r1'], soft: true, continuous: true } }, 'it cannot be continuous'],
    [{ spread: { vms: ['r0', 'r1'], soft: 0 } }, 'a weight above 0'],
    [{ spread: { vms: ['r0', 'r1'], soft: 'yes' } }, 'expected true, false, or a weight'],
  ])('is refused as %j', async (rule: any, cause) => {
    await expect(plan({ hosts, vms: replicas }, { rules: [rule] })).rejects.toThrow(cause);
  });

  it.each([
    ['{ spread: [a, b], soft: 0 }', 'a weight above 0'],
    ['{ nPlusOne: true, soft: true }', 'only a rule about where VMs run can be soft'],
    ['{ spread: [a, 1.5, true, {}], soft: true }', 'expected a name'],
  ])('is refused with the cause in a file, as %s', async (rule, cause) => {
    const file = write('beside.yaml', `hosts: [{ name: h, cpu: 1, memory: 1GiB }]\nrules: [${rule}]`);
    expect(await runCli(['plan', file])).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
  });

  it('that bends is reported by plan and by check, and neither fails', async () => {
    const file = write('bent.yaml', {
      hosts: [{ name: 'h1', cpu: 4, memory: '8GiB' }],
      vms: ['a', 'b'].map((name) => ({ name, vcpus: 1, memory: '1GiB', host: 'h1' })),
      rules: [{ spread: { vms: ['a', 'b'], soft: true } }],
    });
    const empty = write('plan.json', { actions: [] });
    const [planned, checked, json] = await Promise.all(
      [
        ['plan', file],
        ['check', file, empty],
        ['check', file, empty, '--format=json'],
      ].map((args) => runCli(args)),
    );
    const stdout = expect.stringContaining('Soft rules that are bent:\n  spread(a, b): a, b share h1\n');
    expect([planned, checked]).toMatchObject([
      { status: 0, stdout },
      { status: 0, stdout },
    ]);
    expect(JSON.parse(json.stdout)).toMatchObject({ valid: true, bent: [{ vms: ['a', 'b'], hosts: ['h1'] }] });
  });
});
