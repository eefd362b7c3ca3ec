/** What `npm start` runs: one queue of jobs under three ways of sharing a cluster. */
import { fileURLToPath } from 'node:url';
import { policies } from '../../scheduling-policies/index.ts';
import { readScenarioFile } from '../formats/workloads/scenario-file.ts';
import type { SimulationResult } from '../simulator/metrics/result.ts';
import { simulate } from '../simulator/simulate.ts';
import { failOnPolicyFault } from './results/study.ts';
import { simulationText, switchLine } from './commands/simulate/simulation-text.ts';
import { tolerateClosedPipes } from './terminal.ts';

const SCENARIO = 'examples/queue.yaml';
const OVERBOOKED = { rules: [{ overbook: { resource: 'cpu', ratio: 2 } }] };
const RUNS = [
  [policies.fcfs, undefined, 'each vCPU holds a core, busy or not, and jobs start in turn'],
  [
    { ...policies.fcfs, name: 'overbooked' },
    OVERBOOKED,
    'the same, with two vCPUs to a core, so that busy VMs may starve',
  ],
  [policies.entropy, undefined, 'jobs share cores by their present demand, and are moved or suspended as it changes'],
] as const;

tolerateClosedPipes();
const scenario = await readScenarioFile(fileURLToPath(new URL(`../../../${SCENARIO}`, import.meta.url)));
console.log(`Simulating ${scenario.jobs!.length} jobs on ${scenario.cluster.hosts.length} hosts (${SCENARIO}).`);
console.log('Each line is a context switch: a plan that was solved, checked and executed.');

const results: SimulationResult[] = [];
for (const [policy, goal, summary] of RUNS) {
  console.log(`\n${policy.name}: ${summary}`);
  results.push(
    await simulate(
      { ...scenario, goal },
      { policy, onSwitch: (contextSwitch) => console.log(switchLine(contextSwitch)) },
    ),
  );
  failOnPolicyFault(results.at(-1)!);
}

console.log(`\n${simulationText(results)}`);
const [baseline, ...others] = results;
for (const { policy, jobs, unservedCoreSeconds } of others) {
  const change = Math.round(100 * (jobs.totalCompletionSeconds / baseline.jobs.totalCompletionSeconds - 1));
  const time = `${Math.abs(change)}% ${change > 0 ? 'more' : 'less'} summed completion time than ${baseline.policy}`;
  console.log(`${policy}: ${time}, and ${Math.round(unservedCoreSeconds)} core-seconds of demand unserved.`);
}
console.log(`Next: npx vmshift simulate ${SCENARIO} --policy backfill --verbose`);
