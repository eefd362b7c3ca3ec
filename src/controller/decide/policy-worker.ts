/** The thread in which a user's policy is loaded and asked. See isolated-policy.ts. */
import { dirname } from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import { InputError } from '../../core/input-error.ts';
import { importPlugin, resolvePlugin } from '../../plugin/load.ts';
import { combine, configure } from '../../plugin/policy/combine.ts';
import type { Policy } from '../../plugin/policy/policy.ts';
import { loadRuleModules, loadRules, ruleModules } from '../../plugin/rule/load.ts';
import { messageOf } from '../clock.ts';
import { policyRunnerOf, type Question } from './policy-runner.ts';
import type { Loaded, PolicyModule, PolicyThreadData, Reply } from './isolated-policy.ts';

const port = parentPort!;
const { modules, rules } = workerData as PolicyThreadData;

function reply(message: Reply): void {
  try {
    port.postMessage(message);
  } catch (error) {
    const cause = messageOf(error).replaceAll(/\s+/g, ' ').slice(0, 200);
    port.postMessage({ error: `has a decision or a state that is not plain data: ${cause}` });
  }
}

async function load({ options, ...module }: PolicyModule): Promise<Policy> {
  const exported = (await importPlugin('policy', module)) as Partial<Policy> | undefined;
  if (typeof exported?.name !== 'string' || typeof exported.decide !== 'function') {
    throw new InputError(`policy ${module.label} must have as its default export definePolicy({ name, decide })`);
  }
  if (exported.customRules !== undefined) {
    const directory = dirname(await resolvePlugin('policy', module));
    await loadRules([exported.customRules].flat(), directory).catch((error: unknown) => {
      throw new InputError(`policy ${module.label}: ${messageOf(error)}`);
    });
  }
  return configure(exported as Policy, options);
}

try {
  await loadRuleModules(rules);
  const policies: Policy[] = [];
  for (const module of modules) policies.push(await load(module));
  const runner = policyRunnerOf(combine(...policies));
  port.on('message', (question: Question) => {
    runner.ask(question).then(
      (value) => reply({ value }),
      (error: unknown) => reply({ error: messageOf(error) }),
    );
  });
  reply({ value: { name: runner.name, rules: ruleModules() } satisfies Loaded });
} catch (error) {
  reply({ error: messageOf(error) });
}
