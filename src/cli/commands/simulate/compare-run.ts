import { existsSync } from 'node:fs';
import { InputError } from '../../../core/input-error.ts';
import type { CompareArguments } from './compare.ts';
import { openPolicy, parsePolicy } from '../../open-policy.ts';
import { readWorkload } from './read-workload.ts';
import { resultsJson, runsCsv } from '../../results/exports.ts';
import { comparisonText } from '../../results/metric-table.ts';
import { type Contender, Study } from '../../results/study.ts';
import { failOnPolicyFault } from './simulate-run.ts';
import { showSimulationProgress } from './simulation-progress.ts';

const MOST_SEEDS = 10_000;

/** A comma starts another policy, unless what follows it is an option of this one: NAME=VALUE. */
const BETWEEN_POLICIES = /,(?![^,:+=]*=)/;

function contendersOf(written: CompareArguments['policy']): Contender[] {
  const labels = [written]
    .flat()
    .flatMap((text) => (existsSync(text) ? text : text.split(BETWEEN_POLICIES)))
    .map((label) => label.trim());
  const repeated = labels.find((label, index) => labels.indexOf(label) < index);
  if (repeated) throw new InputError(`--policy ${repeated}: it is given twice`);
  return labels.map((label) => ({ label, choices: parsePolicy(label), directory: '.' }));
}

export async function runCompare(args: CompareArguments): Promise<void> {
  const { seed: firstSeed, seeds, format } = args;
  if (!(Number.isInteger(seeds) && seeds >= 1 && seeds <= MOST_SEEDS))
    throw new InputError(`--seeds: expected how many seeds to run, from 1 to ${MOST_SEEDS}; --seed gives the first`);
  const contenders = contendersOf(args.policy);
  const workload = await readWorkload(args);
  // A slip in the last policy should not wait for the runs of the others.
  for (const { choices } of contenders) await (await openPolicy(choices)).close?.();
  const study = await Study.open('compare', args, workload, contenders, seeds);

  const progress = showSimulationProgress();
  const runAll = async (): Promise<void> => {
    for (let seed = firstSeed; seed < firstSeed + seeds; seed++) {
      for (const contender of contenders) {
        const name = `${contender.label} with seed ${seed}`;
        const place = `${name} (run ${study.runs.length + 1} of ${seeds * contenders.length})`;
        const result = await study.run(contender, seed, { onProgress: (state) => progress.update(state, place) });
        failOnPolicyFault(result, name);
      }
    }
  };
  await study.attempt(runAll).finally(() => progress.end());
  process.stdout.write(
    format === 'text' ? comparisonText(study.runs) : { json: resultsJson, csv: runsCsv }[format](study),
  );
  await study.writeFiles();
}
