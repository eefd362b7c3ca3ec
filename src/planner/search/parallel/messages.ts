import type { MessagePort } from 'node:worker_threads';
import type { Problem } from '../../../core/problem.ts';
import type { Candidate, Route } from '../candidate.ts';

/** Places in the dial, a shared array by which the main thread steers the others. */
export const DIAL = { cooled: 0, roundTries: 1, lastEndedShift: 2, size: 3 } as const;

export interface WorkerSetup {
  readonly problem: Problem;
  readonly seed: number;
  readonly dial: Float64Array;
  readonly port: MessagePort;
}

/** The state of a search. It goes to a worker when a shift begins, and comes back when it ends. */
export interface SearchState {
  /** Packed by `packRoutes`, since a list of objects is slow to send. */
  readonly routes: Float64Array;
  readonly loadWeight: Float64Array;
  readonly termWeight: Float64Array;
}

export interface Shift extends SearchState {
  readonly number: number;
  readonly partOf: Int8Array;
  readonly part: number;
  readonly targetEnd: number;
}

const ROUTE_SIZE = 5;

function packRoutes(routes: readonly Route[]): Float64Array {
  const packed = new Float64Array(ROUTE_SIZE * routes.length);
  routes.forEach(({ vm, to, via, rank, start }, index) => packed.set([vm, to, via, rank, start], ROUTE_SIZE * index));
  return packed;
}

export function unpackRoutes(packed: Float64Array): Route[] {
  const routes: Route[] = [];
  for (let at = 0; at < packed.length; at += ROUTE_SIZE) {
    // `| 0` keeps indexes small integers, on which the search's compiled code relies for its speed.
    routes.push({
      vm: packed[at] | 0,
      to: packed[at + 1] | 0,
      via: packed[at + 2] | 0,
      rank: packed[at + 3],
      start: packed[at + 4] | 0,
    });
  }
  return routes;
}

export function stateOf(candidate: Candidate): SearchState {
  const { loadWeight, terms } = candidate.assignment;
  return {
    routes: packRoutes(candidate.routes()),
    loadWeight,
    termWeight: Float64Array.from(terms, ({ weight }) => weight),
  };
}
