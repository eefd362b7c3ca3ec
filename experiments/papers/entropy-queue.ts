/** Entropy's queue experiment. Its task lengths and VM sizes were not published, so this is a reconstruction. */
import {
  configure,
  criticalPathSeconds,
  GRAPH_SHAPES,
  type Host,
  policies,
  Random,
  type Scenario,
  simulate,
  taskGraph,
} from '../../src/index.ts';
import { below, mean, printTable, seedsUpTo } from './figures.ts';

const SEEDS = seedsUpTo(10);
/** Their mean gives FCFS about the published 250 minutes. */
const TASK_SECONDS = { least: 100, most: 240 };

/** The first is the experiment. The others show how much hangs on the unknown sizes. */
const VM_SIZES = { '512, 1024 or 2048': [512, 1024, 2048], '512 or 1024': [512, 1024], '512 only': [512] };

const CONTENDERS = {
  fcfs: policies.fcfs,
  backfill: policies.backfill,
  entropy: policies.entropy,
  'entropy:order=smallest': configure(policies.entropy, { order: 'smallest' }),
};

function queue(seed: number, sizes: readonly number[]): Scenario {
  const random = new Random(seed);
  const hosts = seedsUpTo(11).map((index): Host => ({ name: `n${index}`, state: 'online', cpu: 2, memoryMiB: 3584 }));
  const jobs = random.shuffled([...GRAPH_SHAPES, ...GRAPH_SHAPES]).map((shape, index) => {
    const work = taskGraph(shape, 9, TASK_SECONDS.least + random.below(TASK_SECONDS.most - TASK_SECONDS.least + 1));
    const vms = work.map(() => ({ count: 1, vcpus: 1, memoryMiB: random.pick(sizes) }));
    const estimateSeconds = criticalPathSeconds(work) * (1 + random.next());
    return { name: `${shape}-${index + 1}`, submitSeconds: 0, vms, work, estimateSeconds };
  });
  return {
    cluster: { hosts, vms: [] },
    jobs,
    physics: { monitoringLagSeconds: 10, planningSeconds: 2 },
  };
}

const row = (
  sizes: string,
  policy: string,
  summed: number,
  fcfs: number,
  makespan: number,
  switches: string,
): Record<string, string> => ({
  'VM sizes (MB)': sizes,
  Policy: policy,
  'Summed completion (min)': summed.toFixed(0),
  'Below FCFS': below(summed, fcfs),
  'Makespan (min)': makespan.toFixed(0),
  Switches: switches,
});

const rows = [row('published', 'FCFS', 250, 250, 51, ''), row('published', 'Entropy', 150, 250, 37, '19 of 70 s')];
for (const [label, sizes] of Object.entries(VM_SIZES)) {
  let fcfs: number | undefined;
  for (const [name, policy] of Object.entries(CONTENDERS)) {
    const runs = [];
    for (const seed of SEEDS) runs.push(await simulate(queue(seed, sizes), { policy, seed }));
    if (runs.some(({ jobs }) => jobs.completed < 8)) throw new Error(`${name} left a job unfinished.`);
    const summed = mean(runs.map(({ jobs }) => jobs.totalCompletionSeconds / 60));
    const switches = `${mean(runs.map((run) => run.contextSwitches)).toFixed(0)} of ${mean(runs.map((run) => run.meanSwitchSeconds)).toFixed(0)} s`;
    rows.push(row(label, name, summed, (fcfs ??= summed), mean(runs.map((run) => run.makespanSeconds / 60)), switches));
    console.error(`Ran ${name} with VMs of ${label} MB.`);
  }
}
console.log(`8 jobs of 9 VMs on 11 hosts. Means over ${SEEDS.length} seeds.\n`);
printTable(rows);
