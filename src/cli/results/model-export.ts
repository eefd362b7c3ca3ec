import { constants } from 'node:fs';
import { access, mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { InputError } from '../../core/input-error.ts';
import type { Plan } from '../../core/plan.ts';
import type { Problem } from '../../core/problem.ts';
import { exportedModels, requireExportable } from '../../planner/minizinc/export.ts';
import { causeOf, writeOutput } from './output-files.ts';

/** Refuses what it can before the search, and returns what writes the files. */
export async function prepareModelExport(folder: string, problem: Problem): Promise<(plan?: Plan) => Promise<void>> {
  if (folder === '' || folder === '-') throw new InputError('--export-model: name a folder');
  requireExportable(problem);
  await mkdir(folder, { recursive: true })
    .then(() => access(folder, constants.W_OK))
    .catch((error: unknown) => {
      throw new InputError(`--export-model ${folder}: cannot write to it as a folder: ${causeOf(error)}`);
    });
  return async (plan) => {
    for (const [name, text] of Object.entries(exportedModels(problem, plan))) {
      const path = join(folder, name);
      await mkdir(dirname(path), { recursive: true });
      await writeOutput(path, text);
    }
  };
}
