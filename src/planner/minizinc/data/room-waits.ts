// The data of models/placement/room-waits.mzn.
import { append, groupBy, sumOf } from '../../../core/collections.ts';
import { quickestChangeSeconds } from '../../bounds/earliest.ts';
import { obligationsOf } from '../../bounds/obligations.ts';
import { changesState, nativesOf } from '../../problem/loads.ts';
import type { PricedCandidate } from '../subproblem/kinds.ts';
import { measuresOf, poolsOf, type Pool } from '../subproblem/pools.ts';
import { runs } from '../subproblem/scope.ts';
import type { Subproblem } from '../subproblem/subproblem.ts';
import { bounded, column, indexSet, set, table, type Data } from './dzn.ts';
import { candidateAmounts, isPowered } from './end-state.ts';

/** With many more departure times in all, HiGHS takes several seconds to find any end state. */
const MOST_ESTIMATED_TIMES = 80;

/** A candidate with its number in the model. */
export type Numbered = PricedCandidate & { readonly number: number };

export const numbers = (candidates: readonly Numbered[]): string => set(candidates.map(({ number }) => number));

/** The least time in which a VM can be gone from its origin. */
export function leavingSeconds(subproblem: Subproblem, vm: number): number {
  const { problem } = subproblem;
  if (subproblem.isCommitted(vm)) return subproblem.stepsOf(vm)[0].end;
  return Math.min(
    runs(problem, vm) && subproblem.route(vm).last.length > 0 ? problem.seconds.migrate[vm] : Infinity,
    changesState(problem, vm) ? quickestChangeSeconds(problem, vm) : Infinity,
  );
}

export function powerWait({ problem }: Subproblem, { vms: [vm], place, by }: PricedCandidate): number {
  const needed = by === 'start' ? [place, problem.origin[vm]] : [place];
  return Math.max(...needed.map((host) => (isPowered(problem, host) ? 0 : problem.seconds.powerOn[host])));
}

/** At most `count` of the distinct times, from the least up, each with its distance from the one before. */
export function thresholds(times: readonly number[], count: number): { at: number; step: number }[] {
  const distinct = [...new Set(times)].filter(Number.isFinite).sort((a, b) => a - b);
  const stride = Math.ceil(distinct.length / count);
  const chosen = distinct.filter((_, index) => index % stride === 0);
  return chosen.map((at, index) => ({ at, step: at - (chosen[index - 1] ?? 0) }));
}

export function roomWaitData(
  subproblem: Subproblem,
  candidatesAt: ReadonlyMap<number, Numbered[]>,
  perHost: number,
  isEstimate: boolean,
): Data {
  const { problem } = subproblem;
  const poolsAt = new Map<number, Pool[]>();
  for (const pool of poolsOf(subproblem)) {
    if (pool.hosts.length === 1 && pool.roomDuring < Infinity) append(poolsAt, pool.hosts[0], pool);
  }
  const { evacuees, faults } = obligationsOf(problem);
  const atFault = new Set([...evacuees.keys(), ...faults.flatMap(({ vms }) => vms)]);
  // Any other VM migrates only to make room. The model has that room free as if it had not waited, so in an estimate it may not.
  const mayWait = ({ by, vms }: Numbered): boolean =>
    !isEstimate || by === 'start' || vms.some((vm) => atFault.has(vm) || subproblem.isCommitted(vm));
  const amountsOf = candidateAmounts(subproblem);
  const arrivals: Numbered[][] = [];
  const arrivalsAt = (host: number): Numbered[][] =>
    groupBy(
      (candidatesAt.get(host) ?? []).filter(
        (each) => (each.by === 'migration' || each.by === 'start') && powerWait(subproblem, each) === 0,
      ),
      (each) => [each.by, mayWait(each), amountsOf(each.vms)].join(),
    );

  const hosts = [...(perHost > 0 ? poolsAt : [])].map(([host, pools]) => {
    const natives = nativesOf(problem)[host].filter((vm) => subproblem.has(vm) && runs(problem, vm));
    const here = arrivalsAt(host);
    return {
      host,
      pools,
      natives,
      here,
      ends: here.length > 0 ? natives.map((vm) => leavingSeconds(subproblem, vm)) : [],
    };
  });
  const countOf = (most: number): number => sumOf(hosts, ({ ends }) => thresholds(ends, most).length);
  let most = perHost;
  while (isEstimate && most > 2 && countOf(most) > MOST_ESTIMATED_TIMES) most--;

  const departureTimes = hosts.flatMap(({ host, pools, natives, here, ends }) => {
    const stays = (candidatesAt.get(host) ?? []).filter(({ by }) => by === 'stay');
    const mayStay = new Set(stays.flatMap(({ vms }) => vms));
    const times = thresholds(ends, most);
    const first = arrivals.length + 1;
    if (times.length > 0) arrivals.push(...here);
    return times.map(({ at, step }) => {
      const isSlow = (vm: number): boolean => leavingSeconds(subproblem, vm) >= at;
      const rooms = measuresOf(subproblem).map((measure) => {
        const { now, next } = measure.weights;
        const held = sumOf(natives.filter(isSlow), (vm) => (mayStay.has(vm) ? Math.min(now[vm], next[vm]) : now[vm]));
        return bounded((pools.find((pool) => pool.measure === measure)?.roomDuring ?? Infinity) - held / measure.unit);
      });
      const slow = stays.filter(({ vms }) => isSlow(vms[0]));
      return { step, first, count: here.length, rooms, slow, quick: stays.filter(({ vms }) => !isSlow(vms[0])) };
    });
  });
  let listed = 0;
  return {
    Arrival: indexSet(arrivals),
    arrival_candidates: column(arrivals, numbers),
    arrival_migrates: column(arrivals, ([{ by }]) => by === 'migration'),
    arrival_may_wait: column(arrivals, ([candidate]) => mayWait(candidate)),
    departure_offset: column(departureTimes, ({ first, count }) => (listed += count) - count + 1 - first),
    DepartureTime: indexSet(departureTimes),
    departure_seconds: column(departureTimes, ({ step }) => step),
    departure_arrivals: column(departureTimes, ({ first, count }) => `${first}..${first + count - 1}`),
    departure_quick: column(departureTimes, ({ quick }) => numbers(quick)),
    departure_slow: column(departureTimes, ({ slow }) => numbers(slow)),
    departure_room: table(
      ['DepartureTime', 'Measure'],
      departureTimes.flatMap(({ rooms }) => rooms),
    ),
  };
}
