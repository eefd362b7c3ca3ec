/** A desktop grid in XtremWeb's manner: 1,000 independent tasks on hosts that owners take back, and that crash. */
import { estimateMean, policies, type Scenario, simulate } from '../../src/index.ts';
import { printTable, seedsUpTo } from '../papers/figures.ts';

const [TASKS, HOSTS, SEEDS, HOUR] = [1000, 100, 10, 3600];
const TASK_SECONDS = 4 * HOUR;
const names = Array.from({ length: HOSTS }, (_, at) => `desk${at}`);
const lend = { belowCpu: 0.5, idleSeconds: 300, leaveWithinSeconds: 600 };

function scenarioOf(checkpointSeconds?: number): Scenario {
  return {
    cluster: {
      hosts: names.map((name) => ({ name, state: 'online', cpu: 2, memoryMiB: 2048, lend })),
      vms: [],
      stores: [{ name: 'nas' }],
    },
    hardware: Object.fromEntries(
      names.map((name) => [name, { owner: { awaySeconds: 6 * HOUR, busySeconds: 2 * HOUR } }]),
    ),
    jobs: Array.from({ length: TASKS }, (_, at) => ({
      name: `task${at}`,
      submitSeconds: 0,
      vms: [{ count: 1, vcpus: 1, memoryMiB: 256 }],
      work: TASK_SECONDS,
      retries: 20,
      checkpointSeconds,
    })),
    physics: { taskJitter: 0.5, actionJitter: 0.2 },
    faults: { hostUptimeSeconds: 24 * HOUR, repairSeconds: HOUR, crashShare: 1 },
    loop: { intervalSeconds: 60, fencing: { afterSeconds: 120, mostAtOnce: 3 } },
    planner: { iterations: 1000, solves: 0 },
  };
}

function interval(values: number[], digits: number): string {
  const { mean, margin } = estimateMean(values)!;
  return `${mean.toFixed(digits)} ± ${(margin ?? 0).toFixed(digits)}`;
}

const rows = [];
for (const checkpointSeconds of [undefined, HOUR, HOUR / 2]) {
  const runs = [];
  for (const seed of seedsUpTo(SEEDS)) {
    // Counted from what the loop reports, which is what a queue would record.
    const endings = new Map<string, number>();
    const result = await simulate(scenarioOf(checkpointSeconds), {
      policy: policies.fcfs,
      seed,
      onJobEnded({ name, state }) {
        if (state === 'terminated') endings.set(name, (endings.get(name) ?? 0) + 1);
      },
    });
    const once = result.jobRecords.filter(({ name, outcome }) => outcome === 'completed' && endings.get(name) === 1);
    runs.push({ ...result, once: once.length });
  }
  rows.push({
    Checkpoints: checkpointSeconds ? `every ${checkpointSeconds / 60} min` : 'none',
    'Done exactly once, worst seed': Math.min(...runs.map(({ once }) => once)),
    'VMs run twice': runs.reduce((sum, { doubleStarts }) => sum + doubleStarts, 0),
    'Work lost, hours': interval(
      runs.map(({ jobs }) => jobs.lostWorkSeconds / HOUR),
      0,
    ),
    'Makespan, hours': interval(
      runs.map(({ makespanSeconds }) => makespanSeconds / HOUR),
      1,
    ),
  });
}
printTable(rows);
