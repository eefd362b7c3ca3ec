/** Loads users' own rules. Only files on this machine and policies name them: nothing that comes over the API does. */
import { InputError } from '../../core/input-error.ts';
import type { RuleSpec } from '../../rules/custom/define.ts';
import { useRule } from '../../rules/custom/use-rule.ts';
import { expected, Fault } from '../../rules/input/fault.ts';
import { isMapping } from '../../rules/input/values.ts';
import { importPlugin, locatePlugin, type PluginModule, resolvePlugin } from '../load.ts';

/** A module that has been loaded. Its `specifier` is the file that it resolved to. */
export interface RuleModule extends PluginModule {
  readonly names: readonly string[];
}

const loaded = new Map<string, RuleModule>();

/** What another thread must load to know the rules that this one has loaded. */
export function ruleModules(): RuleModule[] {
  return [...loaded.values()];
}

async function loadModule(module: PluginModule): Promise<void> {
  if (loaded.has(module.specifier)) return;
  const specifier = await resolvePlugin('rule', module);
  const specs = [await importPlugin('rule', module)].flat();
  if (specs.length === 0 || !specs.every((spec) => isMapping(spec) && 'expand' in spec)) {
    throw new InputError(
      `rule ${module.label} must have as its default export defineRule({ name, fields, expand }), or a list of those`,
    );
  }
  try {
    for (const spec of specs) useRule(spec as RuleSpec, specifier);
  } catch (error) {
    throw error instanceof InputError ? new InputError(`rule ${module.label}: ${error.message}`) : error;
  }
  loaded.set(specifier, { ...module, specifier, names: specs.map((spec) => (spec as RuleSpec).name) });
}

export async function loadRuleModules(modules: readonly PluginModule[]): Promise<void> {
  for (const module of modules) await loadModule(module);
}

/** Loads rules from paths or npm packages, which are looked for from `directory`. Every failure is an InputError. */
export async function loadRules(uses: readonly string[], directory = '.'): Promise<void> {
  for (const [at, use] of uses.entries()) {
    if (typeof use !== 'string') throw expected("the path or package of a rule's module", use, ['customRules', at]);
    await loadModule(locatePlugin(use, directory)).catch((error: unknown) => {
      throw error instanceof InputError ? new Fault(['customRules', at], error.message) : error;
    });
  }
}
