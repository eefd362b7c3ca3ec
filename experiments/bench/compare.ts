import type { Instance } from './instances.ts';
import {
  type Bench,
  boundOf,
  checkWithBtrPlace,
  checkWithVmshift,
  failureOf,
  firstPlanSeconds,
  limitFor,
  type Run,
  runBtrPlace,
  runFirstFit,
  runVmshift,
} from './runs.ts';
import { type Cell, fixed, startTable } from './table.ts';

interface Result {
  readonly planner: string;
  readonly run: Run;
  /** Infinity without a plan. */
  readonly cost: number;
  readonly faults: readonly string[];
}

const SETTINGS = [true, false].flatMap((repair) => [false, true].map((optimise) => ({ repair, optimise })));

async function judge(planner: string, instance: Instance, run: Run, harness?: readonly string[]): Promise<Result> {
  if (run.status !== 0) return { planner, run, cost: Infinity, faults: [] };
  const { cost = Infinity, fault } = await checkWithVmshift(instance, run);
  const theirs = harness && (await checkWithBtrPlace(instance, run, harness));
  const faults = [fault && `refused by vmshift: ${fault}`, theirs && `refused by BtrPlace: ${theirs}`];
  return { planner, run, cost, faults: faults.filter((found) => found !== undefined) };
}

function cellsOf({ planner, run, cost, faults }: Result): Cell[] {
  const bound = boundOf(run);
  const verdict =
    run.status === 0 ? faults.join('; ') || (cost === bound ? 'valid, optimal' : 'valid') : failureOf(run);
  return [
    planner,
    fixed(run.seconds),
    fixed(firstPlanSeconds(run)),
    cost < Infinity ? cost : undefined,
    bound,
    run.peakMiB,
    verdict,
  ];
}

/** Gives false if a plan of vmshift's was refused, or vmshift failed. */
export async function compare(
  bench: Bench,
  instances: Iterable<Instance>,
  harness?: readonly string[],
): Promise<boolean> {
  const row = startTable(
    'Instance',
    'Limit (s)',
    'Planner',
    'Time (s)',
    'First plan (s)',
    'Cost',
    'Bound',
    'Peak MiB',
    'Plan',
  );
  const summary: Cell[][] = [];
  let sound = true;
  for (const instance of instances) {
    const report = async (planner: string, run: Run): Promise<Result> => {
      const result = await judge(planner, instance, run, harness);
      row(instance.name, `${limitFor(bench, instance)}`, ...cellsOf(result));
      return result;
    };
    const ours = await report('vmshift', await runVmshift(bench, instance));
    sound &&= ours.faults.length === 0 && [0, 3, 4].includes(ours.run.status ?? -1);
    const firstFits: Result[] = [];
    for (const evicting of ['largest', 'smallest'])
      firstFits.push(await report(`FFD, evicting ${evicting}`, await runFirstFit(bench, instance, evicting)));
    const firstFit = firstFits.reduce((best, result) => (result.cost < best.cost ? result : best));
    const theirs: Result[] = [];
    for (const { repair, optimise } of harness ? SETTINGS : []) {
      const name = ['BtrPlace', ...(repair ? ['repair'] : []), ...(optimise ? ['optimise'] : [])].join(', ');
      theirs.push(await report(name, await runBtrPlace(bench, instance, harness!, repair, optimise)));
    }
    const solved = theirs.filter(({ cost }) => cost < Infinity).sort((a, b) => a.run.seconds - b.run.seconds);
    const [quickest, cheapest] = [solved.at(0), solved.toSorted((a, b) => a.cost - b.cost).at(0)];
    const costOf = (result?: Result): Cell => {
      if (!result) return undefined;
      if (result.cost === Infinity) return failureOf(result.run).split(':')[0];
      return result.faults.length > 0 ? `${result.cost} (refused)` : result.cost;
    };
    summary.push([
      instance.name,
      instance.hosts,
      instance.vms,
      boundOf(ours.run),
      costOf(ours),
      fixed(ours.run.seconds),
      costOf(firstFit),
      costOf(cheapest ?? theirs.find(({ run }) => run.status === 4) ?? theirs.at(0)),
      fixed(cheapest?.run.seconds),
      fixed(quickest?.run.seconds),
    ]);
  }
  const total = startTable(
    'Instance',
    'Hosts',
    'VMs',
    'Bound',
    'vmshift cost',
    'Time (s)',
    'FFD cost',
    'BtrPlace best cost',
    'Time (s)',
    'BtrPlace quickest (s)',
  );
  for (const cells of summary) total(...cells);
  return sound;
}
