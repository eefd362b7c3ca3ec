// The data of models/placement.mzn, and the meaning of its solutions.
import { append, sumOf } from '../../../core/collections.ts';
import { NOWHERE, type Step } from '../../../core/problem.ts';
import { nativesOf } from '../../problem/loads.ts';
import type { Subproblem } from '../subproblem/subproblem.ts';
import { bounded, column, indexSet, runsOf, UNLIMITED, type Data } from './dzn.ts';
import { endStateData, isPowered, switchSeconds } from './end-state.ts';
import { type Kind, type PricedCandidate } from '../subproblem/kinds.ts';
import { isCountable } from '../subproblem/pools.ts';
import type { Instance } from '../solver/solver.ts';
import { changeOf, stepAt, switchAt } from './steps.ts';
import { leavingSeconds, powerWait, roomWaitData, type Numbered } from './room-waits.ts';
import { expectedStartsOf, slotWaitData } from './slot-waits.ts';

export interface Placement {
  /** The free VMs' actions that lead straight to the end state, at the times when they are expected to start. They may not be a valid plan. */
  readonly steps: readonly Step[];
  /** The least score of any plan that leads there. */
  readonly score: number;
}

export interface PlacementAim {
  /** Only scores under this are of interest. */
  readonly below: number;
  /** Each one tightens the bound on cost, and adds a variable for every candidate. */
  readonly departureTimesPerHost: number;
  /** Without this, cost breaks ties under the other objectives. */
  readonly scoreAlone?: boolean;
  /** Count the waits that are likely, and not only those that are certain. The score is then no bound. */
  readonly isEstimate?: boolean;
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

function decode(subproblem: Subproblem, kinds: readonly Kind[], { count, ends_powered, score }: Output): Placement {
  const { problem } = subproblem;
  const { origin } = problem;
  const steps: Step[] = [];
  let candidateIndex = 0;
  for (const kind of kinds) {
    const unplaced = new Set(kind.vms);
    // Candidates for staying come first.
    for (const { vms, place, by } of kind.candidates) {
      const taken = count[candidateIndex++];
      if (taken === 0) continue;
      for (const vm of vms.filter((each) => unplaced.has(each)).slice(0, taken)) {
        unplaced.delete(vm);
        if (by === 'start' || by === 'image' || place !== origin[vm]) {
          steps.push(
            stepAt(
              problem,
              expectedStartsOf(subproblem)(vm),
              changeOf(problem, vm) ?? 'migrate',
              vm,
              origin[vm],
              place,
            ),
          );
        }
      }
    }
  }
  for (const vm of subproblem.vms) {
    if (changeOf(problem, vm) === 'stop') steps.push(stepAt(problem, 0, 'stop', vm, origin[vm], NOWHERE));
  }
  subproblem.places.forEach((place, index) => {
    if (ends_powered[index] !== isPowered(problem, place)) steps.push(switchAt(problem, 0, place));
  });
  const { free, switchable } = subproblem.scope;
  return { steps: steps.filter(({ vm, to }) => (vm < 0 ? switchable.has(to) : free.has(vm))), score };
}

function waitData(
  subproblem: Subproblem,
  candidates: readonly PricedCandidate[],
  { departureTimesPerHost, isEstimate = false }: PlacementAim,
): Data {
  const candidatesAt = new Map<number, Numbered[]>();
  candidates.forEach((candidate, index) => append(candidatesAt, candidate.place, { ...candidate, number: index + 1 }));
  const waitsCost = subproblem.problem.objective === 'cost';
  return {
    is_estimate: isEstimate,
    candidate_power_seconds: column(candidates, (candidate) => (waitsCost ? powerWait(subproblem, candidate) : 0)),
    ...roomWaitData(subproblem, candidatesAt, waitsCost ? departureTimesPerHost : 0, isEstimate),
    ...slotWaitData(subproblem, candidatesAt, isEstimate),
  };
}

/** Nothing is returned when the numbers are too large for the solvers. */
export function placementInstance(
  subproblem: Subproblem,
  kinds: readonly Kind[],
  aim: PlacementAim,
): PlacementInstance | undefined {
  const { below, scoreAlone } = aim;
  const { problem } = subproblem;
  const candidates = kinds.flatMap((kind) => kind.candidates);
  const stops = subproblem.vms.filter((vm) => changeOf(problem, vm) === 'stop').map((vm) => problem.seconds.stop[vm]);
  const secondsTo = (candidate: PricedCandidate): number => {
    const wait = problem.objective === 'makespan' ? powerWait(subproblem, candidate) : 0;
    return Math.max(candidate.seconds, wait + Math.min(candidate.seconds, problem.seconds.migrate[candidate.vms[0]]));
  };
  const switches = subproblem.places.map((place) => {
    const leaving = isPowered(problem, place) ? nativesOf(problem)[place].filter((vm) => subproblem.has(vm)) : [];
    const times = leaving.map((vm) => leavingSeconds(subproblem, vm)).filter(Number.isFinite);
    return switchSeconds(problem, place) + Math.max(0, ...times);
  });
  const dearest = sumOf(kinds, (kind) => kind.vms.length * Math.max(0, ...kind.candidates.map(secondsTo)));
  const mostCost = dearest + sumOf([...stops, ...switches], Number);
  if (!isCountable(subproblem) || mostCost >= UNLIMITED) return undefined;
  const breaksTies = problem.objective !== 'cost' && !scoreAlone;
  const scoreWeight = breaksTies ? mostCost + 1 : 1;
  return {
    model: 'placement',
    data: {
      ...endStateData(subproblem, candidates),
      ...waitData(subproblem, candidates, aim),
      Kind: indexSet(kinds),
      kind_size: column(kinds, ({ vms }) => vms.length),
      kind_candidates: runsOf(kinds.map((kind) => kind.candidates)),
      candidate_seconds: column(candidates, secondsTo),
      candidate_needs_migration: column(candidates, ({ by }) => by === 'migration'),
      switch_seconds: column(switches, Number),
      stop_seconds: column(stops, Number),
      score_limit: bounded(below - 1),
      score_floor: 0,
      score_weight: scoreWeight,
      cost_weight: Number(breaksTies),
    },
    decode: (output) => decode(subproblem, kinds, output as Output),
    scoreBound: (bound) => Math.floor(bound / scoreWeight),
  };
}
