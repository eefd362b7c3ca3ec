/** CoRDAGe's experiments (Cudennec, 2009): an application of many groups, and one that keeps growing and shrinking. */
import { type Cluster, type Host, policies, type Scenario, type ScenarioJob, simulate } from '../../src/index.ts';
import { mean, printTable, seedsUpTo } from '../papers/figures.ts';

const ADDITIONS = 386;
const VM = { vcpus: 1, memoryMiB: 1024 };

const racked = (racks: number): Host[] =>
  Array.from({ length: 4 * racks }, (_, at) => ({
    name: `n${at}`,
    state: 'online',
    cpu: 4,
    memoryMiB: 8192,
    labels: { rack: `r${at >> 2}`, site: `s${at >> 4}` },
  }));

/** Pairs of groups. Each pair keeps to a site, with its two groups in a rack each, apart, and started in order. */
function pairs(count: number, size: number): NonNullable<ScenarioJob['groups']> {
  const vms = { ...VM, count: size };
  return Array.from({ length: count }, (_, at) => ({
    name: `pair${at}`,
    within: 'site',
    groups: [
      { name: `back${at}`, vms, within: 'rack', spread: true },
      { name: `front${at}`, vms, within: 'rack', after: [`back${at}`], apart: { from: [`back${at}`], by: 'rack' } },
    ],
  }));
}

/** Counts the broken rules from the names and labels alone, without the planner's checker. */
function brokenRules({ hosts, vms }: Cluster, pairCount: number): number {
  const labelsOf = new Map(hosts.map(({ name, labels }) => [name, labels!]));
  const hostsOf = (group: string): string[] =>
    vms.filter(({ name, state }) => state === 'running' && name.startsWith(`app-${group}-`)).map(({ host }) => host!);
  const valuesOf = (some: string[], label: string): Set<string> =>
    new Set(some.map((host) => labelsOf.get(host)![label]));
  return Array.from({ length: pairCount }, (_, at) => {
    const [back, front] = [hostsOf(`back${at}`), hostsOf(`front${at}`)];
    const [backRacks, frontRacks] = [valuesOf(back, 'rack'), valuesOf(front, 'rack')];
    return [
      valuesOf([...back, ...front], 'site').size > 1,
      backRacks.size > 1 || frontRacks.size > 1,
      new Set(back).size < back.length,
      [...backRacks].some((rack) => frontRacks.has(rack)),
    ];
  })
    .flat()
    .filter(Boolean).length;
}

async function play(hosts: Host[], job: Omit<ScenarioJob, 'name' | 'submitSeconds' | 'vms'>, seed: number) {
  const scenario: Scenario = {
    cluster: { hosts, vms: [], durations: { stop: { seconds: 2, secondsPerGiB: 0 } } },
    jobs: [{ name: 'app', submitSeconds: 0, vms: [], ...job }],
    physics: { actionJitter: 0.3 },
  };
  let [broken, startingSwitches] = [0, 0];
  const startedMs = performance.now();
  const result = await simulate(scenario, {
    policy: policies.fcfs,
    seed,
    onSwitch({ plan }, cluster) {
      broken += brokenRules(cluster, job.groups!.length);
      startingSwitches += Number(plan.actions.some(({ kind }) => kind === 'start'));
    },
  });
  return { ...result, broken, startingSwitches, wallSeconds: (performance.now() - startedMs) / 1000 };
}

const admissions = [];
for (const groups of [2, 8, 32]) {
  const { startingSwitches, jobs, broken, wallSeconds } = await play(
    racked(16),
    { groups: pairs(groups / 2, 4), work: 60 },
    1,
  );
  admissions.push({
    Groups: groups,
    VMs: 4 * groups,
    'Switches to admit it': startingSwitches,
    'All running after': `${jobs.meanWaitSeconds.toFixed(0)} s`,
    'Broken rules': broken,
    'Time to simulate': `${wallSeconds.toFixed(1)} s`,
  });
}
printTable(admissions);

// Over an hour, each step adds a VM to a front group, and takes one from the front group that grew before it.
const STEP_SECONDS = 3600 / ADDITIONS;
const resizes = Array.from({ length: ADDITIONS }, (_, step) => [
  { afterSeconds: 60 + step * STEP_SECONDS, group: `front${step % 5}`, count: 3 },
  { afterSeconds: 60 + step * STEP_SECONDS, group: `front${(step + 4) % 5}`, count: 2 },
]).flat();
const runs = [];
for (const seed of seedsUpTo(10)) runs.push(await play(racked(4), { groups: pairs(5, 2), resizes, work: 3800 }, seed));
console.log();
printTable([
  {
    'Additions asked': ADDITIONS,
    'Additions started': mean(runs.map(({ actionsByKind }) => actionsByKind.start - 20)),
    Migrations: mean(runs.map(({ actionsByKind }) => actionsByKind.migrate)),
    'Context switches': mean(runs.map(({ contextSwitches }) => contextSwitches)),
    'Broken rules, in all': runs.reduce((sum, { broken }) => sum + broken, 0),
  },
]);
