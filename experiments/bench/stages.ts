import type { Instance } from './instances.ts';
import type { Gain } from './measure.ts';
import { type Bench, runVmshift } from './runs.ts';
import { fixed, startTable } from './table.ts';

const NOTHING = { firstCost: 0, savedBySearch: 0, savedByModels: 0, cost: 0, firstBound: 0, raisedByModels: 0 };
const HEADING = [
  'First plan',
  'Saved by local search',
  'Saved by MiniZinc',
  'Cost',
  'Bound without MiniZinc',
  'Raised by MiniZinc',
];

type Contributions = typeof NOTHING;

/** Each fall in cost and each rise in the bound goes to the stage that reported it. */
export function contributionsOf(progress: readonly Gain[]): Contributions {
  const sums = { ...NOTHING };
  let planned = false;
  for (const { stage, score, lowerBound } of progress) {
    const isModel = stage.endsWith('-model');
    sums[isModel ? 'raisedByModels' : 'firstBound'] += Math.max(
      0,
      (lowerBound ?? 0) - sums.firstBound - sums.raisedByModels,
    );
    if (score === undefined) continue;
    if (planned && stage !== 'first-plan') sums[isModel ? 'savedByModels' : 'savedBySearch'] += sums.cost - score;
    else sums.firstCost += score - sums.cost;
    sums.cost = score;
    planned = true;
  }
  return sums;
}

export async function stages(bench: Bench, instances: Iterable<Instance>): Promise<void> {
  const row = startTable('Instance', 'First plan by', 'At (s)', ...HEADING);
  const families = new Map<string, number[]>();
  for (const instance of instances) {
    const { progress } = await runVmshift(bench, instance);
    const first = progress.find(({ score }) => score !== undefined);
    const figures = Object.values(contributionsOf(progress));
    row(instance.name, first?.stage ?? 'no plan', fixed(first?.seconds), ...figures.map((figure) => first && figure));
    if (!first) continue;
    const family = instance.name.replace(/-[a-z]?\d.*/, '');
    families.set(
      family,
      [1, ...figures].map((figure, at) => figure + (families.get(family)?.[at] ?? 0)),
    );
  }
  const total = startTable('Family', 'Instances planned', ...HEADING);
  for (const [family, figures] of families) total(family, ...figures);
}
