/** Ring and grid jobs on a racked cluster: how much of their traffic crosses racks under each placement. */
import {
  combine,
  policies,
  Random,
  simulate,
  type Cluster,
  type Policy,
  type Scenario,
  type ScenarioJob,
  type SimulationResult,
} from '../../src/index.ts';
import { mean, printTable, seedsUpTo } from '../papers/figures.ts';

const [RACKS, HOSTS_PER_RACK, JOBS, SEEDS] = [4, 8, 12, 10];
const PAIR_MBPS = 100;

type Shape = 'ring' | 'grid';

const hosts = Array.from({ length: RACKS * HOSTS_PER_RACK }, (_, index) => ({
  name: `h${index}`,
  state: 'online' as const,
  cpu: 4,
  memoryMiB: 16_384,
  labels: { rack: `r${Math.floor(index / HOSTS_PER_RACK)}` },
}));
const rackOf = new Map(hosts.map(({ name, labels }) => [name, labels.rack]));
const cluster: Cluster = {
  hosts,
  vms: [],
  links: [
    ...hosts.map(({ name }) => ({ name, hosts: [name], bandwidthMbps: 1000 })),
    ...[...new Set(rackOf.values())].map((rack) => ({
      name: rack,
      hosts: hosts.filter(({ labels }) => labels.rack === rack).map(({ name }) => name),
      bandwidthMbps: 10_000,
    })),
  ],
};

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

/** The pairs are worked out here again, so that the measure owes nothing to the rule that it judges. */
function neighbours(shape: Shape, { name, vms: [{ count }] }: ScenarioJob): string[][] {
  const side = Math.sqrt(count);
  const next = (rank: number): number[] =>
    shape === 'ring' ? [(rank + 1) % count] : [rank + side, ...((rank + 1) % side > 0 ? [rank + 1] : [])];
  return Array.from({ length: count }, (_, rank) =>
    next(rank)
      .filter((peer) => peer < count)
      .map((peer) => [`${name}-${rank + 1}`, `${name}-${peer + 1}`]),
  ).flat();
}

/** Gigabytes that cross racks: the pairs' traffic, and the memory of the VMs that migrate across. */
function crossRackGB(pairs: readonly string[][], { switches = [] }: SimulationResult): number {
  const done = switches.flatMap(({ results }) => results).filter(({ status }) => status === 'done');
  const rack = new Map<string, string | undefined>();
  let [megabits, sinceMs] = [0, 0];
  for (const { action, endedAtMs } of done.toSorted((a, b) => a.endedAtMs - b.endedAtMs)) {
    if (!('vm' in action)) continue;
    const crossing = pairs.filter(([a, b]) => rack.get(a) && rack.get(b) && rack.get(a) !== rack.get(b));
    megabits += (crossing.length * PAIR_MBPS * (endedAtMs - sinceMs)) / 1000;
    sinceMs = endedAtMs;
    if (action.kind === 'migrate' && rackOf.get(action.from) !== rackOf.get(action.to)) megabits += 2048 * 8.39;
    rack.set(action.vm, action.kind === 'stop' || action.kind === 'suspend' ? undefined : rackOf.get(action.to));
  }
  return megabits / 8000;
}

const placements: Record<string, Policy> = {
  'least-loaded': combine(policies.fcfs, policies['least-loaded']),
  random: combine(policies.fcfs, policies.random),
  threshold: combine(policies.fcfs, policies.threshold),
  'traffic-aware': policies.fcfs,
};

const rows = [];
for (const shape of ['ring', 'grid'] as const) {
  let baseline: number | undefined;
  for (const [placement, policy] of Object.entries(placements)) {
    const runs = [];
    for (const seed of seedsUpTo(SEEDS)) {
      const jobs = jobsOf(seed);
      const declared = jobs.map((job) => ({
        ...job,
        rules: [{ traffic: { vms: { job: job.name }, pattern: shape } }],
      }));
      const scenario: Scenario = { cluster, jobs: placement === 'traffic-aware' ? declared : jobs };
      const result = await simulate(scenario, { policy, seed, record: { switches: Infinity } });
      const pairs = jobs.flatMap((job) => neighbours(shape, job));
      runs.push({ result, gigabytes: crossRackGB(pairs, result) });
    }
    const gigabytes = mean(runs.map((run) => run.gigabytes));
    baseline ??= gigabytes;
    rows.push({
      Jobs: shape,
      Placement: placement,
      'Cross-rack GB': gigabytes.toFixed(0),
      'Of least-loaded': `${((100 * gigabytes) / baseline).toFixed(1)}%`,
      Migrations: mean(runs.map(({ result }) => result.actionsByKind.migrate)).toFixed(1),
      'Mean completion, s': mean(runs.map(({ result }) => result.jobs.meanCompletionSeconds)).toFixed(0),
    });
  }
}
printTable(rows);
