// The data of models/placement.mzn, and the meaning of its solutions.
import { sumOf } from '../../core/collections.ts';
import { NOWHERE, type Step } from '../../core/problem.ts';
import { nativesOf } from '../loads.ts';
import type { Cast } from './cast.ts';
import { bounded, column, indexSet, runsOf, UNLIMITED } from './dzn.ts';
import { endStateData, isPowered, switchSeconds } from './end-state-data.ts';
import { type Kind, type PricedBerth } from './kinds.ts';
import { isCountable } from './pools.ts';
import type { Instance } from './solver.ts';
import { changeOf, stepAt, switchAt } from './steps.ts';
import { leavingSeconds, powerWait, waitsData } from './waits-data.ts';

export interface Placement {
  /** The actions that lead straight to the end state, all starting at once. They may not be a valid plan. */
  readonly steps: readonly Step[];
  /** The least score of any plan that leads there. */
  readonly score: number;
}

export interface PlacementAim {
  /** Only scores under this are of interest. */
  readonly below: number;
  /** Each one tightens the bound on cost, and adds a variable for every berth. */
  readonly checkpointsPerHost: number;
}

export interface PlacementInstance extends Instance<Placement> {
  /** The bound on the score that a bound on the model's objective implies. */
  readonly scoreBound: (objectiveBound: number) => number;
}

interface Output {
  readonly count: readonly number[];
  readonly ends_powered: readonly boolean[];
  readonly score: number;
}

/** What a MIP solver's arithmetic may be off by, as a share of its bound. */
const TOLERANCE = 1e-6;

function decode(cast: Cast, kinds: readonly Kind[], { count, ends_powered, score }: Output): Placement {
  const { problem } = cast;
  const { origin } = problem;
  const steps: Step[] = [];
  let berthIndex = 0;
  for (const kind of kinds) {
    const unplaced = new Set(kind.vms);
    // Berths for staying come first.
    for (const { vms, place, by } of kind.berths) {
      const taken = count[berthIndex++];
      if (taken === 0) continue;
      for (const vm of vms.filter((each) => unplaced.has(each)).slice(0, taken)) {
        unplaced.delete(vm);
        if (by === 'start' || by === 'image' || place !== origin[vm]) {
          steps.push(stepAt(problem, 0, changeOf(problem, vm) ?? 'migrate', vm, origin[vm], place));
        }
      }
    }
  }
  for (const vm of cast.vms) {
    if (changeOf(problem, vm) === 'stop') steps.push(stepAt(problem, 0, 'stop', vm, origin[vm], NOWHERE));
  }
  cast.places.forEach((place, index) => {
    if (ends_powered[index] !== isPowered(problem, place)) steps.push(switchAt(problem, 0, place));
  });
  return { steps, score };
}

/** The scope must have no base plan. Nothing is returned when the numbers are too large for the solvers. */
export function placementInstance(
  cast: Cast,
  kinds: readonly Kind[],
  { below, checkpointsPerHost }: PlacementAim,
): PlacementInstance | undefined {
  const { problem } = cast;
  const berths = kinds.flatMap((kind) => kind.berths);
  const stops = cast.vms.filter((vm) => changeOf(problem, vm) === 'stop').map((vm) => problem.seconds.stop[vm]);
  const secondsTo = (berth: PricedBerth): number => {
    const wait = problem.objective === 'makespan' ? powerWait(cast, berth) : 0;
    return Math.max(berth.seconds, wait + Math.min(berth.seconds, problem.seconds.migrate[berth.vms[0]]));
  };
  const switches = cast.places.map((place) => {
    const leaving = isPowered(problem, place) ? nativesOf(problem)[place].filter((vm) => cast.has(vm)) : [];
    const times = leaving.map((vm) => leavingSeconds(cast, vm)).filter(Number.isFinite);
    return switchSeconds(problem, place) + Math.max(0, ...times);
  });
  const dearest = sumOf(kinds, (kind) => kind.vms.length * Math.max(0, ...kind.berths.map(secondsTo)));
  const mostCost = dearest + sumOf([...stops, ...switches], Number);
  if (!isCountable(cast) || mostCost >= UNLIMITED) return undefined;
  const scoreWeight = problem.objective === 'cost' ? 1 : mostCost + 1;
  return {
    model: 'placement',
    data: {
      ...endStateData(cast, berths),
      ...waitsData(cast, berths, checkpointsPerHost),
      Kind: indexSet(kinds),
      kind_size: column(kinds, ({ vms }) => vms.length),
      kind_berths: runsOf(kinds.map((kind) => kind.berths)),
      berth_seconds: column(berths, secondsTo),
      berth_needs_migration: column(berths, ({ by }) => by === 'migration'),
      switch_seconds: column(switches, Number),
      stop_seconds: column(stops, Number),
      score_limit: bounded(below - 1),
      score_weight: scoreWeight,
    },
    decode: (output) => decode(cast, kinds, output as Output),
    scoreBound: (bound) => Math.floor(Math.ceil(bound - Math.abs(bound) * TOLERANCE - TOLERANCE) / scoreWeight),
  };
}
