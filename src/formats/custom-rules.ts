/** The `customRules` of a file, which must be loaded before its `rules` can be read. */
import { dirname } from 'node:path';
import { expected, under } from '../rules/input/fault.ts';
import { asList, isMapping } from '../rules/input/values.ts';
import { inFile, located, parseData } from './data-file.ts';
import { anyOf, list, NOTHING, TEXT } from './shapes.ts';
import type { Source } from './source.ts';
import { checked } from './validate.ts';

function asUses(value: unknown): string[] {
  return asList([value ?? []].flat(), (use) => {
    if (typeof use !== 'string' || use === '') throw expected('a path or a package', use);
    return use;
  });
}

export const customRulesSchema = checked(asUses, anyOf(TEXT, list(TEXT), NOTHING)).optional();

/** Runs the code that the file names, so it is only for files that a user of this machine has chosen. */
export async function loadCustomRules(source: Source, data: unknown): Promise<void> {
  if (!isMapping(data) || data.customRules === undefined) return;
  try {
    const uses = under(['customRules'], () => asUses(data.customRules));
    await (await import('../plugin/rule/load.ts')).loadRules(uses, dirname(source.name));
  } catch (error) {
    throw located(source, error);
  }
}

/** A file's data, once the rules that it brings are loaded. */
export async function parseWithRules(source: Source): Promise<unknown> {
  const data = inFile(source, () => parseData(source));
  await loadCustomRules(source, data);
  return data;
}
