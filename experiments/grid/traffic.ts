/** Ring and grid jobs on a racked cluster: how soon they finish under each placement. */
import {
  combine,
  estimateMean,
  policies,
  Random,
  simulate,
  type Cluster,
  type Policy,
  type ScenarioJob,
} from '../../src/index.ts';
import { mean, printTable, seedsUpTo } from '../papers/figures.ts';

const [RACKS, HOSTS_PER_RACK, JOBS, SEEDS] = [4, 8, 12, 5];
/** The first carries all that a rack's hosts can send, and the second an eighth of it. */
const UPLINKS_MBPS = [10_000, 1000];

const hosts = Array.from({ length: RACKS * HOSTS_PER_RACK }, (_, index) => ({
  name: `h${index}`,
  state: 'online' as const,
  cpu: 4,
  memoryMiB: 16_384,
  labels: { rack: `r${Math.floor(index / HOSTS_PER_RACK)}` },
}));

function clusterOf(uplinkMbps: number): Cluster {
  const uplinks = [...new Set(hosts.map(({ labels }) => labels.rack))].map((rack) => ({
    name: rack,
    hosts: hosts.filter(({ labels }) => labels.rack === rack).map(({ name }) => name),
    bandwidthMbps: uplinkMbps,
  }));
  return {
    hosts,
    vms: [],
    links: [...hosts.map(({ name }) => ({ name, hosts: [name], bandwidthMbps: 1000 })), ...uplinks],
  };
}

/** Twelve jobs of 9, 16 or 25 one-core VMs arrive within half an hour, and run for 10 to 40 minutes. */
function jobsOf(seed: number): ScenarioJob[] {
  const random = new Random(seed);
  return Array.from({ length: JOBS }, (_, index) => ({
    name: `job${index}`,
    submitSeconds: random.below(1800),
    vms: [{ count: random.pick([9, 16, 25]), vcpus: 1, memoryMiB: 2048 }],
    work: 600 + random.below(1800),
  }));
}

const leastLoaded = combine(policies.fcfs, policies['least-loaded']);

/** At a weight of zero the traffic flows, and the planner takes no notice of it. */
const PLACEMENTS: Record<string, { policy: Policy; weight?: number }> = {
  'least-loaded': { policy: leastLoaded, weight: 0 },
  'least-loaded, then moved': { policy: leastLoaded },
  threshold: { policy: combine(policies.fcfs, policies.threshold), weight: 0 },
  'traffic-aware': { policy: policies.fcfs },
};

const rows = [];
for (const uplinkMbps of UPLINKS_MBPS) {
  for (const pattern of ['ring', 'grid'] as const) {
    let baseline: number[] | undefined;
    for (const [placement, { policy, weight }] of Object.entries(PLACEMENTS)) {
      const runs = [];
      for (const seed of seedsUpTo(SEEDS)) {
        const jobs = jobsOf(seed).map((job) => ({
          ...job,
          rules: [{ traffic: { vms: { job: job.name }, pattern, ...(weight !== undefined && { weight }) } }],
        }));
        runs.push(await simulate({ cluster: clusterOf(uplinkMbps), jobs }, { policy, seed }));
      }
      if (runs.some(({ jobs }) => jobs.completed < JOBS)) throw new Error(`${placement} left a job unfinished.`);
      const minutes = runs.map(({ jobs }) => jobs.meanCompletionSeconds / 60);
      const first = (baseline ??= minutes);
      const change = estimateMean(minutes.map((value, at) => (100 * (value - first[at])) / mean(first)))!;
      rows.push({
        'Uplinks (Gbit/s)': uplinkMbps / 1000,
        Jobs: pattern,
        Placement: placement,
        'Mean completion (min)': mean(minutes).toFixed(1),
        Change: minutes === first ? '' : `${change.mean.toFixed(1)}% ± ${change.margin!.toFixed(1)}%`,
        'Between hosts (GB)': mean(runs.map((run) => run.trafficGB)).toFixed(0),
        Migrations: mean(runs.map((run) => run.actionsByKind.migrate)).toFixed(1),
      });
      console.error(`Ran ${pattern} jobs under ${placement}, with uplinks of ${uplinkMbps} Mbit/s.`);
    }
  }
}
console.log(`${JOBS} jobs on ${hosts.length} hosts. Means over ${SEEDS} seeds, and changes paired by seed.\n`);
printTable(rows);
