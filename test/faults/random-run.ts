/** One seeded run: faults, hands and operators act at random and at once, and then the cluster must come to rest. */
import assert from 'node:assert/strict';
import { policies } from '../../scheduling-policies/index.ts';
import { Refusal } from '../../src/controller/context.ts';
import { policyRunnerOf } from '../../src/controller/decide/policy-runner.ts';
import { InputError } from '../../src/core/input-error.ts';
import { Random } from '../../src/core/random.ts';
import { combine } from '../../src/plugin/policy/index.ts';
import { OPERATOR } from '../service/controllers.ts';
import { stopped } from './hypervisors.ts';
import { Site } from './site.ts';

const STEPS = 60;
const SERVICES = ['web-1', 'web-2', 'db'];
const PROTECTED = { db: { ha: { priority: 9 }, autostart: 'on' }, 'web-1': { ha: { priority: 0 } } };
const DOMAINS = ['old-1', 'old-2', 'old-3'];
const LONGEST_RECOVERY_SECONDS = 6 * 3600;

function siteOf(seed: number, random: Random) {
  const switchesPower = random.next() < 0.25;
  const queueing = random.pick([policies.priority, policies.priority, policies.entropy, policies.fcfs]);
  const policy = policyRunnerOf(switchesPower ? combine(queueing, policies.consolidate) : queueing);
  const weather = {
    switchesPower,
    hasStatusHook: random.next() < 0.5,
    failing: random.pick([1e-9, 0.05, 0.2]),
    slow: random.pick([0, 0.1, 0.3]),
    readingMs: random.pick([0, 200, 3000]),
  };
  const site = new Site(3 + random.below(2), { policy, loop: { intervalSeconds: 60 } }, weather, seed);
  site.planningMs = random.pick([0, 1000]);
  for (const [at, vm] of SERVICES.entries())
    site.hypervisors.define(
      { vm, memoryMiB: 2048, cpu: 1, workMs: Infinity, ...PROTECTED[vm] },
      `h${at + 1}`,
      'running',
    );
  for (const vm of DOMAINS) site.hypervisors.define({ vm, memoryMiB: 2048, cpu: 1, workMs: 600_000 }, 'h1');
  return site;
}

/** A request may be refused, or never answered. Any other error is a fault. */
function ask(site: Site, what: string, request: () => unknown) {
  if (!site.isLed) return;
  site.log({}, `> ${what}`);
  void (async () => request())().catch((error) => {
    const isExpected =
      error instanceof Refusal || error instanceof InputError || /is full|taken over/.test(error.message);
    if (!isExpected) site.errors.push(`${what}: ${error.stack}`);
  });
}

async function command(site: Site, request: object) {
  const { engine } = site;
  const { plan } = await engine.requests.plan({ origin: 'command', sinceMs: site.clock.nowMs(), ...request });
  if (plan) await engine.approval.approve(plan.record.id, OPERATOR);
}

function start(site: Site, vm: string) {
  site.protectedVms.noteAskedToStart(vm);
  return command(site, { task: (cluster: any) => ({ cluster, goal: { vms: { [vm]: 'running' } } }) });
}

/** Each thing that may happen, and how likely it is. */
function eventsOf(site: Site, random: Random): [weight: number, happen: () => unknown][] {
  const { hypervisors } = site;
  const anyHost = () => random.pick([...hypervisors.machines.keys()]);
  const spare = [...DOMAINS];
  const onJob = (verb: string, act: (name: string) => unknown) => () => {
    const name = random.pick([...site.jobs.keys()]);
    if (name) ask(site, `${verb} ${name}`, () => act(name));
  };
  const onHost = (verb: string, act: (name: string) => unknown) => () => {
    const name = anyHost();
    ask(site, `${verb} ${name}`, () => act(name));
  };
  const onPlan = (verb: 'approve' | 'reject' | 'abort') => () => {
    const id = site.isLed && random.pick([...site.engine.table.plans.keys()]);
    if (id) ask(site, `${verb} ${id}`, () => site.engine.approval[verb](id, OPERATOR, random.next() < 0.7));
  };
  const onRunning = (verb: string, act: (vm: string, host: string, domain: any) => unknown) => () => {
    const { name, domains, answers } = site.machine(anyHost());
    const vm = random.pick([...domains.keys()]);
    if (!answers || domains.get(vm)?.state !== 'running' || hypervisors.tasks.has(vm)) return;
    site.log({}, `by hand: ${verb} ${vm} on ${name}`);
    act(vm, name, domains.get(vm));
  };
  const succeed = (end: () => unknown) => async () => {
    if (!site.isLed) return;
    await end();
    await site.pass(random.pick([1, 6, 60]));
    await site.start();
  };
  function submit() {
    const vms =
      spare.length > 0 && random.next() < 0.25
        ? spare.splice(0, 1 + random.below(2))
        : { count: 1 + random.below(3), template: random.pick(['small', 'large']) };
    const extra = random.pick([{}, {}, {}, { checkpoint: '200s' }, { wallTime: '400s' }, { spread: true }]);
    const file = { name: `j${site.jobs.size + 1}`, vms, priority: random.pick([0, 0, 5, 9]), ...extra };
    ask(site, `submit ${JSON.stringify(file)}`, () => site.submit(file));
  }
  function migrate(vm: string, from: string) {
    const to = site.machine(anyHost());
    if (to.name !== from && to.answers && hypervisors.freeMiB(to) >= hypervisors.disks.get(vm)!.memoryMiB)
      hypervisors.begin({ kind: 'migrate', vm, from, to: to.name }, random.pick([10_000, 200_000]));
  }
  function flap(host: string) {
    for (const afterMs of [0, 160_000]) site.clock.after(afterMs, () => site.partition(host, 70));
  }
  function fillDisk() {
    site.log({}, 'the store is full');
    site.isFull = true;
    site.clock.after(random.pick([3000, 40_000]), () => (site.isFull = false));
  }
  const rule = () => random.pick([{ spread: ['web-1', 'web-2'] }, { ban: { vms: ['db'], hosts: [anyHost()] } }]);
  return [
    [14, submit],
    [3, () => site.crash(anyHost(), random.pick([5, 25, 300, 900]))],
    [4, () => site.partition(anyHost(), random.pick([8, 15, 70, 110, 400]))],
    [1, () => flap(anyHost())],
    [2, () => [...site.machine(anyHost()).domains.values()].forEach((domain) => (domain.stoppedBy = undefined))],
    [1, () => [...hypervisors.machines.values()].forEach((each) => each.off === 'fenced' && hypervisors.boot(each))],
    [2, onRunning('crash', (_vm, _host, domain) => Object.assign(domain, stopped(random.pick([undefined, 'crash']))))],
    [2, onRunning('migrate', migrate)],
    [
      1,
      onRunning('stop', (vm, _host, domain) => {
        hypervisors.disks.get(vm)!.isFinished = true;
        site.protectedVms.noteStop(vm);
        Object.assign(domain, stopped('operator'));
      }),
    ],
    [
      1,
      onRunning('pause', (vm, _host, domain) => {
        if (domain.paused) return;
        domain.paused = true;
        site.clock.after(100_000, () =>
          hypervisors.holders(vm).forEach(({ domains }) => (domains.get(vm)!.paused = false)),
        );
      }),
    ],
    [2, onRunning('change the load of', (vm) => (hypervisors.disks.get(vm)!.cpu = random.pick([0.2, 1])))],
    [3, succeed(() => site.kill())],
    [3, () => (site.crashAtStep = site.isLed ? site.steps + 1 + random.below(12) : site.crashAtStep)],
    [2, succeed(() => site.freeze(random.pick([70, 200])))],
    [1, succeed(() => site.stop())],
    [1, fillDisk],
    [1, () => ask(site, 'reload', () => site.service.reload({ ...site.setup }))],
    [2, onJob('hold', (name) => site.engine.jobs.amend(name, OPERATOR, { held: true }))],
    [2, onJob('release', (name) => site.engine.jobs.amend(name, OPERATOR, { held: false }))],
    [1, onJob('raise', (name) => site.engine.jobs.amend(name, OPERATOR, { priority: 20 }))],
    [2, onJob('cancel', (name) => (site.cancelled.add(name), site.engine.jobs.cancel(name, OPERATOR)))],
    [2, onHost('drain', (name) => site.engine.drains.drain(name, OPERATOR))],
    [1, onHost('command: drain', (name) => command(site, { drain: { hosts: [name], choices: {} } }))],
    [4, onHost('return', (name) => site.engine.drains.giveBack(name, OPERATOR))],
    [1, onHost('fence', (name) => (site.engine.fencer.request(name, OPERATOR), site.fencedOnRequest.add(name)))],
    [1, () => ask(site, 'command: start', () => start(site, random.pick(SERVICES)))],
    [1, () => ask(site, 'set a rule', () => site.engine.rules.put('rule', rule(), OPERATOR))],
    [1, () => ask(site, 'remove the rule', () => site.engine.rules.remove('rule', OPERATOR))],
    [
      2,
      () => {
        const mode = random.pick(['observe', 'recommend', 'auto', 'auto', 'auto'] as const);
        ask(site, `mode ${mode}`, () => site.engine.rules.setMode(mode, OPERATOR));
      },
    ],
    [4, onPlan('approve')],
    [1, onPlan('reject')],
    [2, onPlan('abort')],
  ];
}

/** What a person must do after faults, each of which an alarm or a reason asks for. */
function mend(site: Site, isOverdue: boolean) {
  const { hypervisors, engine } = site;
  for (const machine of hypervisors.machines.values())
    if (machine.off === 'fenced' || (machine.off && isOverdue)) hypervisors.boot(machine);
  const { state } = engine.context;
  if (engine.context.mode() !== 'auto') ask(site, 'mode auto', () => engine.rules.setMode('auto', OPERATOR));
  for (const host of state.table('drains').keys())
    ask(site, `return ${host}`, () => engine.drains.giveBack(host, OPERATOR));
  for (const { spec, held, ending } of engine.jobs.active())
    if (!ending && (held || /release/.test(site.job(spec.name).reason ?? '')))
      ask(site, `release ${spec.name}`, () => engine.jobs.amend(spec.name, OPERATOR, { held: false }));
  for (const vm of state.table('lostVms').keys())
    if (!PROTECTED[vm]) ask(site, `dismiss ${vm}`, () => engine.lostVms.dismiss(vm, OPERATOR));
}

/** Why the cluster is not at rest yet. */
function unrest(site: Site): string[] {
  const { hypervisors, engine } = site;
  const disks = [...hypervisors.disks.values()];
  return [
    ...engine.jobs.active().map(({ spec }) => `job ${spec.name} has not ended: ${site.job(spec.name).reason}`),
    ...[...engine.table.plans.keys()].map((id) => `plan ${id} has not ended`),
    ...(engine.loop.last?.unmet.map(({ message }) => message) ?? []),
    ...site.alarms(),
    ...site.protectedVms.unrest(),
    ...disks.flatMap(({ vm, isCreated }) => {
      const holders = hypervisors.holders(vm);
      if (isCreated) return `${vm} outlives its job`;
      if (holders.length !== 1) return `${vm} is defined on ${holders.length} hosts`;
      if (holders[0].domains.get(vm)!.paused) return `${vm} is paused`;
      return DOMAINS.includes(vm) && hypervisors.isLive(vm) ? `${vm} runs or sleeps after its job` : [];
    }),
  ];
}

/** Resolves to what went wrong, with the log, or to nothing. */
export async function randomRun(seed: number) {
  const random = new Random(seed);
  const site = siteOf(seed, random);
  const deck = eventsOf(site, random).flatMap(([weight, happen]) => Array.from({ length: weight }, () => happen));
  const pass = async (seconds: number) => {
    await site.pass(seconds);
    site.check();
    return site.harm.length === 0;
  };
  await site.run(async () => {
    for (let step = 0; step < STEPS; step++) {
      void random.pick(deck)();
      if (!(await pass(random.pick([0, 0, 0.1, 2, 10, 30, 90])))) return;
    }
    site.log({}, 'the faults end');
    site.crashAtStep = Infinity;
    Object.assign(site.weather, { failing: 1e-9, slow: 0 });
    for (let seconds = 0; await pass(90); seconds += 90) {
      const left = site.isLed ? unrest(site) : ['no controller leads'];
      if (left.length === 0) break;
      if (seconds > LONGEST_RECOVERY_SECONDS) return void site.errors.push(...left);
      if (site.isLed) mend(site, seconds % 1800 === 900);
    }
  });
  const { harm, trace, operations } = site;
  return { harm: [...new Set(harm)], trace, operations };
}

export async function expectCleanRuns(firstSeed: number, count: number) {
  let operations = 0;
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const run = await randomRun(seed);
    assert.deepEqual(run.harm, [], `seed ${seed}: ${run.harm.join('; ')}\n${run.trace.slice(-80).join('\n')}`);
    operations += run.operations.length;
  }
  assert.ok(operations > 20 * count, `${operations} operations are too few to show anything`);
}
