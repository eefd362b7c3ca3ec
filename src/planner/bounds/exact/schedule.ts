import { sumOf } from '../../../core/collections.ts';
import type { Measure, Move } from './moves.ts';

const PENDING = -1;

export interface Timing {
  /** The start of each move in the cheapest schedule, or nothing if none is cheap enough. */
  readonly starts: readonly number[] | undefined;
  readonly cost: number;
  readonly nodes: number;
}

/**
 * The cheapest schedule of some migrations that costs less than `below`, by trying every one in which they start at 0 or as
 * another ends. `moves` are listed shortest first, and a VM's in order. It gives up once `nodes` reaches `mostNodes`.
 */
export function cheapestSchedule(
  moves: readonly Move[],
  measures: readonly Measure[],
  { slots, below, mostNodes }: { readonly slots: number; readonly below: number; readonly mostNodes: number },
): Timing {
  const starts = moves.map(() => PENDING);
  const hostCount = 1 + Math.max(0, ...moves.flatMap(({ from, to }) => [from, to]));
  const [busy, longer] = [new Int32Array(hostCount), new Int32Array(hostCount)];
  const rooms = measures.map(({ room }) => room.slice());
  const previous = moves.map((move) => (move.previous ? moves.indexOf(move.previous) : -1));
  const endOf = (at: number): number => (starts[at] === PENDING ? Infinity : starts[at] + moves[at].seconds);
  let best: Omit<Timing, 'nodes'> = { starts: undefined, cost: below };
  let nodes = 0;

  const mayStart = (at: number, now: number): boolean => {
    const { vm, from, to } = moves[at];
    if (busy[from] >= slots || busy[to] >= slots || (previous[at] >= 0 && endOf(previous[at]) > now)) return false;
    return measures.every(({ landing }, index) => landing[vm] === 0 || landing[vm] <= rooms[index][to]);
  };
  const begin = ({ vm, from, to }: Move, sign: number): void => {
    busy[from] += sign;
    busy[to] += sign;
    measures.forEach(({ landing }, index) => (rooms[index][to] -= sign * landing[vm]));
  };
  const finish = (move: Move, sign: number): void => {
    busy[move.from] -= sign;
    busy[move.to] -= sign;
    measures.forEach(
      ({ landing, resting }, index) => (rooms[index][move.from] += sign * (move.previous ? landing : resting)[move.vm]),
    );
  };
  /** The least that the pending moves wait in all. Those before `first` have been passed over, so they start at `next` or later. */
  const leastWait = (now: number, next: number, first: number): number => {
    let [queued, passed] = [0, 0];
    longer.fill(0);
    for (let at = moves.length - 1; at >= 0; at--) {
      if (starts[at] !== PENDING) continue;
      queued += now + moves[at].seconds * Math.floor(longer[moves[at].from]++ / slots);
      passed += at < first || !mayStart(at, now) ? next : now;
    }
    return Math.max(queued, passed);
  };

  const extend = (now: number, first: number, cost: number): void => {
    if (++nodes >= mostNodes) return;
    if (!starts.includes(PENDING)) {
      if (cost < best.cost) best = { starts: [...starts], cost };
      return;
    }
    let [next, soonest] = [Infinity, Infinity];
    for (let at = 0; at < moves.length; at++) {
      if (endOf(at) > now) next = Math.min(next, endOf(at));
      if (at >= first && starts[at] === PENDING) soonest = Math.min(soonest, now + moves[at].seconds);
    }
    if (cost + leastWait(now, Math.min(next, soonest), first) >= best.cost) return;
    for (let at = first; at < moves.length; at++) {
      if (starts[at] !== PENDING || !mayStart(at, now)) continue;
      starts[at] = now;
      begin(moves[at], 1);
      extend(now, at + 1, cost + now);
      begin(moves[at], -1);
      starts[at] = PENDING;
    }
    if (next === Infinity) return;
    const ending = moves.filter((_, at) => endOf(at) === next);
    for (const move of ending) finish(move, 1);
    extend(next, 0, cost);
    for (const move of ending) finish(move, -1);
  };
  extend(
    0,
    0,
    sumOf(moves, ({ seconds }) => seconds),
  );
  return { ...best, nodes };
}
