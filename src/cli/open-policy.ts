import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { policies } from '../../scheduling-policies/index.ts';
import { type PolicyRunner, policyRunnerOf } from '../controller/decide/policy-runner.ts';
import { isolatePolicy, type PolicyModule } from '../controller/decide/isolated-policy.ts';
import { InputError } from '../core/input-error.ts';
import { siblingModule } from '../core/sibling-module.ts';
import { locatePlugin } from '../plugin/load.ts';
import { combine, configure } from '../plugin/policy/combine.ts';
import type { Policy } from '../plugin/policy/policy.ts';
import { unknown } from '../rules/input/fault.ts';
import type { PolicyChoice } from '../rules/scenario.ts';

const BUILT_IN = new Map<string, Policy>(Object.entries(policies));
const ownFile = (name: string): string => fileURLToPath(siblingModule(import.meta.url, name));

/** Reads the value of `--policy`, such as `fcfs`, `./mine.ts` or `gang:sliceSeconds=600+consolidate`. */
export function parsePolicy(text: string): PolicyChoice[] {
  if (text.includes('+') && existsSync(text)) return [{ use: text }];
  return text.split('+').map((part) => {
    const [, use, written] = /^(.*?)(?::([^:/\\]*=.*))?$/s.exec(part.trim())!;
    if (use === '') throw new InputError(`--policy ${text}: a policy's name is missing`);
    const options = written?.split(',').map((option): [string, unknown] => {
      const [key, ...value] = option.split('=');
      if (value.length === 0) throw new InputError(`--policy ${text}: write "${option}" as NAME=VALUE`);
      return [key.trim(), optionValue(value.join('=').trim())];
    });
    return { use, options: options && Object.fromEntries(options) };
  });
}

function optionValue(text: string): unknown {
  if (text === 'true' || text === 'false') return text === 'true';
  return text === '' || Number.isNaN(Number(text)) ? text : Number(text);
}

/**
 * Combines built-in policies, files and npm packages, which are looked for from `directory`. If any is not built in,
 * they run in a thread of their own, so close the result after use.
 */
export async function openPolicy(
  choices: readonly PolicyChoice[],
  directory = '.',
  alwaysInThread = false,
): Promise<PolicyRunner> {
  if (!alwaysInThread && choices.every(({ use }) => BUILT_IN.has(use))) {
    return policyRunnerOf(combine(...choices.map(({ use, options }) => configure(BUILT_IN.get(use)!, options))));
  }
  const modules = choices.map(({ use, options }): PolicyModule => {
    const path = BUILT_IN.has(use) ? ownFile(`../../scheduling-policies/${use}`) : use;
    return { ...locatePlugin(path, directory), label: use, options };
  });
  return isolatePolicy({ modules }).catch((error: Error) => {
    const missing = choices.find(
      ({ use }) => /^[\w-]+$/.test(use) && error.message.startsWith(`policy ${use}: there is no`),
    );
    if (!missing) throw error;
    throw new InputError(`${unknown('policy', missing.use, BUILT_IN.keys())} (no package of that name is installed)`);
  });
}
