import type { Host, Vm } from '../../core/cluster.ts';
import { range } from '../../core/collections.ts';
import { Random } from '../../core/random.ts';
import { GRAPH_SHAPES, taskGraph } from '../../core/task-graphs.ts';
import type { Scenario, ScenarioJob } from '../../rules/scenario.ts';

const FAULTS_END_SECONDS = 1800;
export const STRESS_SECONDS = 5 * 3600;

/**
 * A small, busy cluster: a few jobs that cannot all run at once, beside two services that must stay apart. For its
 * first half hour actions fail, hosts crash or fall silent, and the services' demand swings.
 */
export function stressScenario(seed: number): Scenario {
  const random = new Random(seed);
  const hosts = range(3 + random.below(3)).map((index): Host => ({
    name: `n${index + 1}`,
    state: 'online',
    cpu: 2,
    memoryMiB: random.pick([3072, 4096]),
  }));
  const vms = range(2).map((index): Vm => ({
    name: `web${index + 1}`,
    state: 'running',
    host: hosts[index].name,
    vcpus: 1,
    cpu: 0.2,
    memoryMiB: 512,
  }));
  const jobs = range(3 + random.below(4)).map((index): ScenarioJob => {
    const count = 1 + random.below(hosts.length + 1);
    return {
      name: `job${index + 1}`,
      submitSeconds: random.below(600),
      vms: [{ count, vcpus: 1, memoryMiB: random.pick([512, 1024]) }],
      work: taskGraph(random.pick(GRAPH_SHAPES), count, 60 + random.below(240)),
      estimateSeconds: 300 + random.below(1200),
      priority: random.below(3),
      owner: random.pick(['team-a', 'team-b']),
      retries: 100,
      checkpointSeconds: random.next() < 0.3 ? 400 : undefined,
    };
  });
  return {
    cluster: { hosts, vms, stores: random.next() < 0.3 ? [{ name: 'shared' }] : undefined },
    goal: { rules: [{ spread: { vms: vms.map(({ name }) => name) } }] },
    jobs,
    demand: vms.map(({ name }) => ({
      vm: name,
      stepSeconds: FAULTS_END_SECONDS / 6,
      cpu: [...range(6).map(() => random.next()), 0.2],
    })),
    durationSeconds: STRESS_SECONDS,
    physics: { monitoringLagSeconds: 15, planningSeconds: 2, actionJitter: 0.5, taskJitter: 0.2 },
    faults: {
      actionFailureRate: 0.3 * random.next(),
      hostUptimeSeconds: 2400,
      repairSeconds: 200,
      untilSeconds: FAULTS_END_SECONDS,
    },
    loop: { intervalSeconds: 60, fencing: random.next() < 0.5 ? { afterSeconds: 60, mostAtOnce: 1 } : undefined },
    planner: { iterations: 1000, solves: 0 },
  };
}
