/** Entropy's plan-cost experiment: our plans against those that lead to the first-fit-decreasing placement. */
import { type Cluster, type DurationModel, type Host, plan, Random, type Vm, type VmState } from '../../src/index.ts';
import { entropyCost, firstFitDecreasing, stepsOf, stepsTo } from './entropy-steps.ts';
import { below, mean, printTable, seedsUpTo } from './figures.ts';

const SEEDS = seedsUpTo(10);
const VM_COUNTS = seedsUpTo(9).map((step) => 54 * step);
/** The search stops a little early, so that the whole call stays within a tenth of Entropy's 40 s. */
const TIME_LIMIT_MS = 3800;

/** Entropy's own costs as the planner's durations, at one second for each 16 MB. */
const perGiB = (secondsPerGiB: number): DurationModel['start'] => ({ seconds: 0, secondsPerGiB });
const DURATIONS = {
  start: perGiB(0),
  migrate: perGiB(64),
  suspendLocal: perGiB(64),
  suspendRemote: perGiB(128),
  resumeLocal: perGiB(64),
  resumeRemote: perGiB(128),
};

/** Each job is waiting, running or sleeping. VMs are on random hosts that have the memory, whatever their CPU load. */
function randomCluster(vmCount: number, seed: number): Cluster {
  const random = new Random(1000 * vmCount + seed);
  const hosts = seedsUpTo(200).map((index): Host => ({ name: `n${index}`, state: 'online', cpu: 2, memoryMiB: 4096 }));
  const freeMiB = new Map(hosts.map(({ name, memoryMiB }) => [name, memoryMiB]));
  const vms: Vm[] = [];
  for (let index = 1; vms.length < vmCount; index++) {
    const state = random.pick(['waiting', 'running', 'sleeping'] as const);
    for (const member of seedsUpTo(Math.min(random.pick([9, 18]), vmCount - vms.length))) {
      const [memoryMiB, cpu] = [random.pick([256, 512, 1024, 2048]), random.pick([1, 0.05])];
      const { name } = random.pick(hosts.filter((host) => state !== 'running' || freeMiB.get(host.name)! >= memoryMiB));
      if (state === 'running') freeMiB.set(name, freeMiB.get(name)! - memoryMiB);
      vms.push({
        name: `j${index}-${member}`,
        job: `j${index}`,
        state,
        host: state === 'waiting' ? undefined : name,
        vcpus: 1,
        cpu,
        memoryMiB,
      });
    }
  }
  return { hosts, vms, durations: DURATIONS };
}

/** Entropy's policy: in queue order, keep each job that first-fit decreasing can place beside those already kept. */
function chooseJobs(cluster: Cluster): { jobs: Record<string, VmState>; placement: Map<string, string> } {
  const jobs: Record<string, VmState> = {};
  let placement = new Map<string, string>();
  for (const job of new Set(cluster.vms.map((vm) => vm.job!))) {
    const trial = firstFitDecreasing(
      cluster,
      cluster.vms.filter((vm) => vm.job === job || placement.has(vm.name)),
    );
    if (trial) [placement, jobs[job]] = [trial, 'running'];
    else if (cluster.vms.some((vm) => vm.job === job && vm.state === 'running')) jobs[job] = 'sleeping';
  }
  return { jobs, placement };
}

interface Run {
  readonly ours: number;
  readonly baseline: number;
  /** What the suspends and resumes that the policy chose cost by themselves, which no plan avoids. */
  readonly floor: number;
  readonly seconds: number;
  readonly optimal: boolean;
}

async function run(vmCount: number, seed: number): Promise<Run> {
  const cluster = randomCluster(vmCount, seed);
  const { jobs, placement } = chooseJobs(cluster);
  const startMs = performance.now();
  const result = await plan(cluster, { jobs }, { timeLimitMs: TIME_LIMIT_MS, seed });
  const seconds = (performance.now() - startMs) / 1000;
  if (result.outcome !== 'planned')
    throw new Error(`No plan for ${vmCount} VMs, seed ${seed}: ${result.explanation.summary}`);
  const [ours, baseline] = [stepsOf(result.plan), stepsTo(cluster, placement)].map((steps) =>
    entropyCost(cluster, steps),
  );
  const switched = cluster.vms.filter(({ job, state }) => state !== 'waiting' && (jobs[job!] ?? state) !== state);
  const floor = switched.reduce((sum, { memoryMiB }) => sum + memoryMiB, 0);
  return { ours, baseline, floor, seconds, optimal: result.plan.status === 'optimal' };
}

function row(label: string | number, runs: readonly Run[]): Record<string, string | number> {
  const [ours, baseline] = [mean(runs.map((each) => each.ours)), mean(runs.map((each) => each.baseline))];
  return {
    VMs: label,
    'FFD cost': Math.round(baseline),
    'Our cost': Math.round(ours),
    'Below FFD': below(ours, baseline),
    'No plan beats': below(mean(runs.map(({ floor }) => floor)), baseline),
    'Proved optimal': `${runs.filter(({ optimal }) => optimal).length} of ${runs.length}`,
    'Mean time (s)': mean(runs.map(({ seconds }) => seconds)).toFixed(2),
    'Longest (s)': Math.max(...runs.map(({ seconds }) => seconds)).toFixed(2),
  };
}

const all: Run[] = [];
const rows = [];
for (const vmCount of VM_COUNTS) {
  for (const seed of SEEDS) all.push(await run(vmCount, seed));
  rows.push(row(vmCount, all.slice(-SEEDS.length)));
  console.error(`Planned for ${vmCount} VMs.`);
}
console.log(`200 hosts. Costs are by Entropy's function, as means over ${SEEDS.length} seeds.\n`);
printTable([...rows, row('all', all), { VMs: 'published', 'Below FFD': '95%', 'Longest (s)': 40 }]);
