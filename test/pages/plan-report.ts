import { preparePlanReport } from '../../src/cli/results/plan-report.ts';
import { readProblemFile } from '../../src/formats/problem-file.ts';
import { planProblem } from '../../src/planner/plan.ts';

/** As `plan FILE --report PATH` does, but bounded by work, so that a slow machine finds the same plan. */
export async function writePlanReport(file: string, path: string) {
  const read = await readProblemFile(file);
  const write = await preparePlanReport(path, { file } as any, read);
  await write((await planProblem(read.problem, { work: { iterations: 300, solves: 0, failsPerSolve: 0 } })).plan);
}
