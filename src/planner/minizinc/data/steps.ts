import { transition } from '../../../core/life-cycle.ts';
import type { ActionKind } from '../../../core/plan.ts';
import { NOWHERE, type Problem, type Step } from '../../../core/problem.ts';
import { stepSeconds } from '../../../core/timing.ts';
import { isPowered } from './end-state.ts';

export function stepAt(problem: Problem, start: number, kind: ActionKind, vm: number, from: number, to: number): Step {
  return { kind, vm, from, to, start, end: start + stepSeconds(problem, kind, vm, from, to) };
}

export function switchAt(problem: Problem, start: number, host: number): Step {
  return stepAt(problem, start, isPowered(problem, host) ? 'powerOff' : 'powerOn', -1, NOWHERE, host);
}

/** A VM's start, stop, suspend or resume, if it has one. */
export function changeOf({ cluster, wanted }: Problem, vm: number): ActionKind | undefined {
  return transition(cluster.vms[vm].state, wanted[vm]);
}
