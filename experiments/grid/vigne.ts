/** Vigne's experiment (Jeanvoine, Rilling, Morin and Leprince, 2006): 944 one-CPU jobs on 944 processors. */
import { policies, simulate, type Scenario } from '../../src/index.ts';
import { mean, printTable, seedsUpTo } from '../papers/figures.ts';

/** Each cluster's processors, two to a node, and the seconds that a job takes on one. */
const CLUSTERS = [
  [82, 1740],
  [344, 1959],
  [98, 1594],
  [62, 2689],
  [198, 2062],
  [160, 1905],
];
const PUBLISHED = { 1: 14.6, 2: 9.2, 5: 4.8, 10: 4, 20: 3.9 };
const JOBS = 944;
/** Three times the longest interval, so that every reading is behind by several jobs. */
const LAG_SECONDS = 60;
const SEEDS = 10;

const idealSeconds = CLUSTERS.reduce((sum, [processors, seconds]) => sum + processors * seconds, 0) / JOBS;
const nodes = CLUSTERS.flatMap(([processors, seconds], cluster) =>
  Array.from({ length: processors / 2 }, (_, node) => ({ name: `c${cluster}n${node}`, speed: idealSeconds / seconds })),
);

function scenarioOf(intervalSeconds: number): Scenario {
  return {
    cluster: { hosts: nodes.map(({ name }) => ({ name, state: 'online', cpu: 2, memoryMiB: 4096 })), vms: [] },
    hardware: Object.fromEntries(nodes.map(({ name, speed }) => [name, { speed }])),
    // Memory is ample, so only the CPU readings can keep two jobs off one processor.
    jobs: Array.from({ length: JOBS }, (_, index) => ({
      name: `job${index}`,
      submitSeconds: index * intervalSeconds,
      vms: [{ count: 1, vcpus: 1, memoryMiB: 256 }],
      work: idealSeconds,
    })),
    physics: { monitoringLagSeconds: LAG_SECONDS },
  };
}

const aboveIdeal = (seconds: number): string => `${(100 * (seconds / idealSeconds - 1)).toFixed(2)}%`;

const rows = [];
for (const [interval, published] of Object.entries(PUBLISHED)) {
  const results = [];
  // `entropy` reserves nothing: like Vigne, it goes by the load that it is shown.
  for (const seed of seedsUpTo(SEEDS))
    results.push(await simulate(scenarioOf(Number(interval)), { policy: policies.entropy, seed }));
  const runSeconds = results.map(({ jobs }) => jobs.meanCompletionSeconds - jobs.meanWaitSeconds);
  rows.push({
    'Seconds between jobs': interval,
    'Run time above ideal': aboveIdeal(mean(runSeconds)),
    'Worst seed': aboveIdeal(Math.max(...runSeconds)),
    Vigne: `${published.toFixed(1)}%`,
    'With wait and boot': aboveIdeal(mean(results.map(({ jobs }) => jobs.meanCompletionSeconds))),
    'Overloaded host-seconds': mean(results.map((result) => result.overloadedHostSeconds)).toFixed(0),
    Completed: mean(results.map(({ jobs }) => jobs.completed)),
  });
}
printTable(rows);
