/** Ratios of whole-process times. The two sides take turns, so that a change in the machine's load falls on both. */
import type { Family } from './generate.ts';
import { generated, type Instance } from './instances.ts';
import { type Bench, boundOf, failureOf, firstPlanSeconds, type Run, runParseOnly, runVmshift } from './runs.ts';
import { type Cell, fixed, startTable } from './table.ts';

interface Typical {
  readonly seconds: number;
  readonly peakMiB: number;
  readonly last: Run;
}

const SCALED_FAMILIES: readonly Family[] = ['load-increase', 'host-failure'];

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

async function inTurns(rounds: number, ...sides: (() => Promise<Run>)[]): Promise<Typical[]> {
  const runs = sides.map((): Run[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [at, side] of sides.entries()) {
      const run = await side();
      if (run.status !== 0) throw new Error(`a timed run did not finish: ${failureOf(run)}`);
      runs[at].push(run);
    }
  }
  return runs.map((side) => ({
    seconds: median(side.map(({ seconds }) => seconds)),
    peakMiB: median(side.map(({ peakMiB = NaN }) => peakMiB)),
    last: side.at(-1)!,
  }));
}

function outcomeOf({ last }: Typical): Cell[] {
  return [last.progress.at(-1)?.score, boundOf(last)];
}

export async function overhead(bench: Bench, instances: Iterable<Instance>, rounds: number): Promise<void> {
  const row = startTable('Instance', 'Unzip and parse (s)', 'vmshift plan (s)', 'Ratio', 'Cost', 'Bound');
  for (const instance of instances) {
    const [floor, ours] = await inTurns(
      rounds,
      () => runParseOnly(bench, instance),
      () => runVmshift(bench, instance),
    );
    row(instance.name, ...[floor.seconds, ours.seconds, ours.seconds / floor.seconds].map(fixed), ...outcomeOf(ours));
  }
}

/** A search that cannot prove its plan runs to the time limit at any size, so the first plan shows how it scales. */
export async function scaling(bench: Bench, hosts: number, rounds: number): Promise<void> {
  const row = startTable(
    'Family',
    'Hosts',
    'VMs',
    'First plan (s)',
    'Time (s)',
    'Peak MiB',
    'Cost',
    'Bound',
    'First plan ratio',
    'Time ratio',
    'Memory ratio',
  );
  for (const family of SCALED_FAMILIES) {
    const instances = [hosts, 10 * hosts].map((count) => generated(family, count, bench.seed, bench.folder));
    const results = await inTurns(rounds, ...instances.map((instance) => () => runVmshift(bench, instance)));
    results.forEach((result, at) => {
      const { seconds, peakMiB } = result;
      const first = firstPlanSeconds(result.last)!;
      const ratios = [
        first / firstPlanSeconds(results[0].last)!,
        seconds / results[0].seconds,
        peakMiB / results[0].peakMiB,
      ].map(fixed);
      row(
        family,
        instances[at].hosts,
        instances[at].vms,
        fixed(first),
        fixed(seconds),
        peakMiB,
        ...outcomeOf(result),
        ...ratios,
      );
    });
  }
}
