/** Entropy's queue experiment. Its task lengths and VM sizes were not published, so this is a reconstruction. */
import {
  configure,
  type ContextSwitch,
  criticalPathSeconds,
  definePolicy,
  GRAPH_SHAPES,
  type Host,
  policies,
  type Policy,
  type PolicyJob,
  Random,
  runInOrder,
  type Scenario,
  simulate,
  taskGraph,
} from '../../src/index.ts';
import { below, mean, printTable, seedsUpTo } from './figures.ts';

const SEEDS = seedsUpTo(10);
/** Their mean gives FCFS about the published 250 minutes. */
const TASK_SECONDS = { least: 100, most: 240 };

const VM_SIZES = [512, 1024, 2048];
const OVERBOOKED = { rules: [{ overbook: { resource: 'cpu', ratio: 2 } }] };

/** Static allocation, in the order of `entropy:order=smallest`. */
const smallestFirst = definePolicy({
  name: 'smallest first',
  decide(context) {
    const size = ({ estimateSeconds, vms }: PolicyJob): number =>
      estimateSeconds! * vms.reduce((sum, vm) => sum + vm.memoryMiB, 0);
    const running = context.jobs.filter(({ state }) => state === 'running');
    const waiting = context.jobs.filter(({ state }) => state !== 'running').sort((a, b) => size(a) - size(b));
    return runInOrder(context, [...running, ...waiting], { reserve: 'vcpus' });
  },
});

/** Overbooking is the simple way to use idle CPU. It takes no context switch, and leaves demand unserved. */
const CONTENDERS: [name: string, policy: Policy, goal?: Scenario['goal']][] = [
  ['fcfs', policies.fcfs],
  ['fcfs, CPU overbooked twice', policies.fcfs, OVERBOOKED],
  ['smallest first, CPU overbooked twice', smallestFirst, OVERBOOKED],
  ['entropy', policies.entropy],
  ['entropy:order=smallest', configure(policies.entropy, { order: 'smallest' })],
];

function queue(seed: number): Scenario {
  const random = new Random(seed);
  const hosts = seedsUpTo(11).map((index): Host => ({ name: `n${index}`, state: 'online', cpu: 2, memoryMiB: 3584 }));
  const jobs = random.shuffled([...GRAPH_SHAPES, ...GRAPH_SHAPES]).map((shape, index) => {
    const work = taskGraph(shape, 9, TASK_SECONDS.least + random.below(TASK_SECONDS.most - TASK_SECONDS.least + 1));
    const vms = work.map(() => ({ count: 1, vcpus: 1, memoryMiB: random.pick(VM_SIZES) }));
    const estimateSeconds = criticalPathSeconds(work) * (1 + random.next());
    return { name: `${shape}-${index + 1}`, submitSeconds: 0, vms, work, estimateSeconds };
  });
  return {
    cluster: { hosts, vms: [] },
    jobs,
    physics: { monitoringLagSeconds: 10, planningSeconds: 2 },
  };
}

/** The migrations that take a VM straight back to the host that its last one left. */
function returnsIn(switches: readonly ContextSwitch[]): number {
  const lastLeft = new Map<string, string>();
  let returns = 0;
  for (const { action, status } of switches.flatMap(({ results }) => results)) {
    if (action.kind !== 'migrate' || status !== 'done') continue;
    if (lastLeft.get(action.vm) === action.to) returns++;
    lastLeft.set(action.vm, action.from);
  }
  return returns;
}

const rows = [];
let fcfs: number | undefined;
for (const [name, policy, goal] of CONTENDERS) {
  const runs: Awaited<ReturnType<typeof simulate>>[] = [];
  for (const seed of SEEDS)
    runs.push(await simulate({ ...queue(seed), goal }, { policy, seed, record: { switches: Infinity } }));
  if (runs.some(({ jobs }) => jobs.completed < 8)) throw new Error(`${name} left a job unfinished.`);
  const meanOf = (figure: (run: (typeof runs)[number]) => number): number => mean(runs.map(figure));
  const summed = meanOf(({ jobs }) => jobs.totalCompletionSeconds / 60);
  rows.push({
    Policy: name,
    'Summed completion (min)': summed.toFixed(0),
    'Below FCFS': below(summed, (fcfs ??= summed)),
    'Unserved (core-s)': meanOf((run) => run.unservedCoreSeconds).toFixed(0),
    Suspends: meanOf((run) => run.actionsByKind.suspend).toFixed(1),
    Migrations: meanOf((run) => run.actionsByKind.migrate).toFixed(1),
    'Of those, back again': meanOf((run) => returnsIn(run.switches!)).toFixed(1),
  });
  console.error(`Ran ${name}.`);
}
console.log(
  `8 jobs of 9 VMs on 11 hosts. Means over ${SEEDS.length} seeds. Published: 250 min under FCFS, and 150 under Entropy.\n`,
);
printTable(rows);
