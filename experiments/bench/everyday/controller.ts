// controller.js FILE SEED: has the engine that `serve` runs plan for a cluster file, and prints the plan and its time.
/* oxlint-disable no-restricted-imports -- The engine is not public, and only from inside can a round be timed. */
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { openSetup, readConfiguration } from '../../../src/cli/commands/service/setup.ts';
import { EXIT } from '../../../src/cli/exit.ts';
import { type Clock, realClock } from '../../../src/controller/clock.ts';
import { NO_LOG } from '../../../src/controller/context.ts';
import { plannerThread } from '../../../src/controller/decide/planner-thread.ts';
import { Engine } from '../../../src/controller/engine.ts';
import type { QueuedJob } from '../../../src/controller/jobs/queue.ts';
import type { Round } from '../../../src/controller/round.ts';
import { State } from '../../../src/controller/state/state.ts';
import type { Cluster, Vm } from '../../../src/core/cluster.ts';
import { append } from '../../../src/core/collections.ts';
import type { Plan } from '../../../src/core/plan.ts';
import { type ProblemFile, readProblemFile } from '../../../src/formats/problem-file.ts';
import type { Rule } from '../../../src/rules/catalogue.ts';
import { simulatedBackend } from '../../../src/simulator/cluster/backend.ts';
import { SimulatedCluster } from '../../../src/simulator/cluster/simulated-cluster.ts';

function fail(status: number, message: string): never {
  console.error(message);
  process.exit(status);
}

function whyNotStated({ format, goal }: ProblemFile): string | undefined {
  if (format === 'btrplace') return 'a BtrPlace instance has no CPU, memory or limit on migrations of the usual kind';
  if (goal.example) return 'a controller takes no example';
  return goal.balance && 'a controller balances only when its policy says so';
}

function jobsOf({ vms, jobs = [] }: Cluster, submittedAtMs: number): QueuedJob[] {
  const members = new Map<string, Vm[]>();
  for (const vm of vms) if (vm.job !== undefined) append(members, vm.job, vm);
  const listed = new Map(jobs.map((job) => [job.name, job]));
  return Array.from(members, ([name, own]) => ({ ...listed.get(name), name, vms: own, submittedAtMs, admitted: true }));
}

const drainedBy = (rule: Rule): string[] =>
  'drain' in rule && [rule.drain].flat().every((host) => typeof host === 'string')
    ? ([rule.drain].flat() as string[])
    : [];

const [path, seed] = process.argv.slice(2);
const file = await readProblemFile(path);
const obstacle = whyNotStated(file);
if (obstacle) fail(EXIT.badInput, `it cannot be stated to the controller: ${obstacle}`);
const { cluster } = file;
const { rules = [], jobs = {}, vms, preferences } = file.goal;
const drained = rules.flatMap(drainedBy);

const real = realClock();
let skippedMs = 0;
const clock: Clock = { ...real, nowMs: () => real.nowMs() + skippedMs };
const backend = simulatedBackend(new SimulatedCluster({ cluster }, clock));
const policy = [{ use: fileURLToPath(new URL('wishes.js', import.meta.url)), options: { jobs } }];
const config = { ...(await readConfiguration({})), policy, rules: rules.filter((rule) => !drainedBy(rule).length) };
const setup = await openSetup({ mode: 'recommend' }, config, { backend });
const queued = jobsOf(cluster, clock.nowMs());
const thread = plannerThread();
const engine = new Engine({
  state: new State(),
  clock,
  planner: (present, goal, options) => thread.plan(present, goal, { ...options, seed: Number(seed) }),
  log: NO_LOG,
  holder: 'a benchmark',
  queue: { list: () => queued, settle() {} },
  setup: { ...setup, wishes: { ...(vms && Object.keys(vms).length > 0 && { vms }), preferences } },
  onError: (error) => fail(EXIT.failed, String(error)),
});

type Timed = { readonly plan?: Plan; readonly startedAtMs: number; readonly why?: string };

async function nextRound(): Promise<Timed> {
  const [{ proposal, startedAtMs, policyFault, shortfall }] = (await once(engine.context.events, 'round')) as [Round];
  return { plan: proposal?.plan, startedAtMs, why: policyFault?.message ?? shortfall?.explanation.summary };
}

/** As `vmshift drain` asks a controller. */
async function drain(): Promise<Timed> {
  const startedAtMs = clock.nowMs();
  const request = { origin: 'command', drain: { hosts: drained, choices: {} }, sinceMs: startedAtMs } as const;
  const { result } = await engine.requests.plan(request);
  return { plan: result.plan, startedAtMs, why: result.outcome === 'planned' ? undefined : result.explanation.summary };
}

/** The controller leaves an overload alone until it has lasted. */
function roundAfterWaiting(): Promise<Timed> {
  skippedMs += 1000 * engine.context.settings().sustainSeconds;
  engine.loop.wake();
  return nextRound();
}

void engine.run(new AbortController().signal);
let timed = await nextRound();
if (drained.length > 0) timed = await drain();
else if (!timed.plan && timed.why === undefined) timed = await roundAfterWaiting();
const seconds = (clock.nowMs() - timed.startedAtMs) / 1000;
if (timed.why !== undefined) fail(EXIT.unsolved, timed.why);
process.stdout.write(JSON.stringify({ actions: [], lowerBound: 0, ...timed.plan, seconds }), () => process.exit());
