/** What `npm start` runs: one queue of jobs under two policies. */
import { fileURLToPath } from 'node:url';
import { policies } from '../../scheduling-policies/index.ts';
import { readScenarioFile } from '../formats/workloads/scenario-file.ts';
import type { SimulationResult } from '../simulator/metrics/result.ts';
import { simulate } from '../simulator/simulate.ts';
import { failOnPolicyFault } from './results/study.ts';
import { simulationText, switchLine } from './commands/simulate/simulation-text.ts';
import { tolerateClosedPipes } from './terminal.ts';

const SCENARIO = 'examples/queue.yaml';
const RUNS = [
  [policies.fcfs, 'each vCPU holds a core, busy or not, and jobs start in turn'],
  [policies.entropy, 'jobs share cores by their present demand, and are moved or suspended as it changes'],
] as const;

tolerateClosedPipes();
const scenario = await readScenarioFile(fileURLToPath(new URL(`../../../${SCENARIO}`, import.meta.url)));
console.log(`Simulating ${scenario.jobs!.length} jobs on ${scenario.cluster.hosts.length} hosts (${SCENARIO}).`);
console.log('Each line is a context switch: a plan that was solved, checked and executed.');

const results: SimulationResult[] = [];
for (const [policy, summary] of RUNS) {
  console.log(`\n${policy.name}: ${summary}`);
  results.push(
    await simulate(scenario, { policy, onSwitch: (contextSwitch) => console.log(switchLine(contextSwitch)) }),
  );
  failOnPolicyFault(results.at(-1)!);
}

const [first, second] = results;
const change = Math.round(100 * (second.jobs.totalCompletionSeconds / first.jobs.totalCompletionSeconds - 1));
console.log(`\n${simulationText(results)}`);
console.log(
  `Summed completion time is ${Math.abs(change)}% ${change > 0 ? 'more' : 'less'} under ${second.policy} than under ${first.policy}.`,
);
console.log(`Next: npx vmshift simulate ${SCENARIO} --policy backfill --verbose`);
