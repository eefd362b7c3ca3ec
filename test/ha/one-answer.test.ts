/** N+1, `capacity`, the forecast of `doctor` and a real restart, on the same seeded clusters. */
import { expect, it } from 'vitest';
import { policies } from '../../scheduling-policies/index.ts';
import { checkPlan } from '../../src/check/check-plan.ts';
import { withMemoryCounted } from '../../src/config/memory.ts';
import { forecastLoss } from '../../src/controller/maintenance/restart-forecast.ts';
import { range, sumOf } from '../../src/core/collections.ts';
import { Random } from '../../src/core/random.ts';
import { capacity } from '../../src/planner/capacity/capacity.ts';
import { plan } from '../../src/planner/plan.ts';
import { compile } from '../../src/rules/compile.ts';
import { simulate } from '../../src/simulator/simulate.ts';

const SEEDS = 40;
const WORK = { iterations: 2000, solves: 0, failsPerSolve: 0 };
const isValid = (cluster, rules) => checkPlan(compile(cluster, { rules }), { actions: [], barriers: [] }).length === 0;

/** The other hosts have about the room that the VMs of h0 need, often to the last GiB. */
function caseOf(seed: number) {
  const random = new Random(seed);
  const names = range(3 + random.below(3)).map((at) => `h${at}`);
  const vms: any[] = range(6 + random.below(9)).map((at) => ({
    name: `v${at}`,
    state: 'running',
    host: at < 2 || random.below(3) === 0 ? 'h0' : random.pick(names),
    vcpus: 2,
    cpu: random.pick([0.25, 1, 2]),
    memoryMiB: 1024 * (1 + random.below(7)),
    ha: { priority: random.below(3) },
  }));
  const refuges = new Map(vms.map((vm) => [vm, vm.host === 'h0' ? random.pick(names.slice(1)) : vm.host]));
  const hosts = names.map((name) => {
    const need = (key: string, all: boolean) =>
      sumOf(vms, (vm) => (vm.host === name || (all && refuges.get(vm) === name) ? vm[key] : 0));
    const size = (key: string, unit: number) =>
      Math.max(unit, need(key, false), need(key, true) + unit * random.pick([-1, 0, 0, 0, 0, 1, 1, 2]));
    return {
      name,
      state: 'online',
      cores: 4,
      cpu: size('cpu', 1),
      memoryMiB: size('memoryMiB', 1024),
      storage: [name],
    };
  });
  const cluster: any = { hosts, vms };
  const [a, b, ...others] = vms.map(({ name }) => name);
  const rules: any[] = [
    { spread: [a, random.pick(others)] },
    { gather: [a, b] },
    { ban: { vms: b, hosts: random.pick(names) } },
    { maxVms: { hosts: names.slice(1), count: 3 + random.below(4) } },
    { spread: { vms: [b, random.pick(others)], soft: true } },
  ].filter((rule) => random.below(4) === 0 && isValid(cluster, [rule]));
  const bonds = [{ restartBlockedBy: "its TPM's state" }, { storage: ['h0'], migrationMethod: 'copyStorage' }];
  Object.assign(vms[0], bonds[random.below(15)]);
  return { cluster, rules };
}

it('the VMs of a host all restart with no other moved exactly when N+1 and capacity say so', async () => {
  const answers: boolean[] = [];
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { cluster, rules } = caseOf(seed);
    const { survivable } = capacity(cluster, { rules }).hosts[0];
    expect(isValid(cluster, [...rules, { nPlusOne: { hosts: 'h0' } }]), `N+1, seed ${seed}`).toBe(survivable);

    const unmovable = { ...cluster, vms: cluster.vms.map((vm) => ({ ...vm, migratable: false })) };
    const planner = (each, goal, options) => plan(each, goal, { ...options, work: WORK });
    const { stuck } = await forecastLoss(planner, unmovable, rules, 'h0');
    expect(stuck.size === 0, `the forecast, seed ${seed}`).toBe(survivable);

    const scenario = {
      cluster: unmovable,
      goal: { rules },
      durationSeconds: 100,
      planner: WORK,
      loop: { intervalSeconds: 100, fencing: { afterSeconds: 20, mostAtOnce: 1 } },
      faults: { outages: [{ host: 'h0', atSeconds: 10, forSeconds: 1000, crash: true }] },
    };
    const { placement, doubleStarts, memoryOvercommits } = await simulate(scenario, { policy: policies.repair });
    const down = cluster.vms
      .map(({ name }) => name)
      .filter((name) => !(name in placement))
      .sort();
    expect([down, doubleStarts, memoryOvercommits], `seed ${seed}`).toEqual([[...stuck.keys()].sort(), 0, 0]);
    answers.push(survivable);
  }
  for (const answer of [true, false])
    expect(answers.filter((each) => each === answer).length).toBeGreaterThan(SEEDS / 4);
});

it('N+1 is impossible with a VM that boots only on its own host, and the plan says which', async () => {
  const { cluster } = caseOf(1);
  cluster.vms[1].restartBlockedBy = 'a passthrough device';
  expect(await plan(cluster, { rules: [{ nPlusOne: true }] }, { work: WORK })).toMatchObject({
    outcome: 'impossible',
    explanation: { summary: expect.stringMatching(/needs to boot/) },
  });
});

it('N+1 keeps room for the whole of a VM that counts only for its balloon', async () => {
  const hosts = ['a', 'b', 'c'].map((name) => ({ name, state: 'online', cpu: 8, memoryMiB: 8192 }));
  const vm = (name, host, memoryMiB, more = {}) => ({
    name,
    state: 'running',
    host,
    vcpus: 1,
    cpu: 1,
    memoryMiB,
    ...more,
  });
  const seen = [vm('db', 'a', 8192, { currentMemoryMiB: 1024 }), vm('x', 'b', 2048), vm('y', 'c', 2048)];
  const cluster: any = { hosts, vms: withMemoryCounted(seen as any, { count: 'current' }) };
  expect(capacity(cluster, {}).hosts.map(({ survivable }) => survivable)).toEqual([false, true, true]);
  const result = await plan(cluster, { rules: [{ nPlusOne: true }] }, { work: WORK });
  expect([result.outcome, result.plan!.actions.length]).toEqual(['planned', 1]);
});
