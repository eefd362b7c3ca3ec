// The data of models/placement/waits.mzn.
import { append, sumOf } from '../../../core/collections.ts';
import { quickestChangeSeconds } from '../../bounds/earliest.ts';
import { changesState, nativesOf } from '../../loads.ts';
import type { Subproblem } from '../subproblem/subproblem.ts';
import { bounded, column, indexSet, set, table, type Data } from './dzn.ts';
import { isPowered } from './end-state.ts';
import type { PricedCandidate } from '../subproblem/kinds.ts';
import { measuresOf, poolsOf, type Pool } from '../subproblem/pools.ts';
import { runs } from '../subproblem/scope.ts';

const MAX_QUEUES_PER_LIMIT = 4;

/** A candidate with its number in the model. */
type Numbered = PricedCandidate & { readonly number: number };

const numbers = (candidates: readonly Numbered[]): string => set(candidates.map(({ number }) => number));

/** The least time in which a VM can be gone from its origin. */
export function leavingSeconds(subproblem: Subproblem, vm: number): number {
  const { problem } = subproblem;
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
function thresholds(times: readonly number[], count: number): { at: number; step: number }[] {
  const distinct = [...new Set(times)].filter(Number.isFinite).sort((a, b) => a - b);
  const stride = Math.ceil(distinct.length / count);
  const chosen = distinct.filter((_, index) => index % stride === 0);
  return chosen.map((at, index) => ({ at, step: at - (chosen[index - 1] ?? 0) }));
}

function departureTimeData(
  subproblem: Subproblem,
  candidatesAt: ReadonlyMap<number, Numbered[]>,
  perHost: number,
): Data {
  const { problem } = subproblem;
  const poolsAt = new Map<number, Pool[]>();
  for (const pool of poolsOf(subproblem)) {
    if (pool.hosts.length === 1 && pool.roomDuring < Infinity) append(poolsAt, pool.hosts[0], pool);
  }
  const arrivalsAt = (host: number): Numbered[] =>
    (candidatesAt.get(host) ?? []).filter(
      (candidate) => candidate.by !== 'stay' && candidate.by !== 'image' && powerWait(subproblem, candidate) === 0,
    );

  const departureTimes = [...(perHost > 0 ? poolsAt : [])].flatMap(([host, pools]) => {
    const arrivals = arrivalsAt(host);
    const stays = (candidatesAt.get(host) ?? []).filter(({ by }) => by === 'stay');
    const mayStay = new Set(stays.flatMap(({ vms }) => vms));
    const natives = nativesOf(problem)[host].filter((vm) => subproblem.has(vm) && runs(problem, vm));
    const times = arrivals.length > 0 ? natives.map((vm) => leavingSeconds(subproblem, vm)) : [];
    return thresholds(times, perHost).map(({ at, step }) => {
      const isSlow = (vm: number): boolean => leavingSeconds(subproblem, vm) >= at;
      const rooms = measuresOf(subproblem).map((measure) => {
        const { now, next } = measure.weights;
        const held = sumOf(natives.filter(isSlow), (vm) => (mayStay.has(vm) ? Math.min(now[vm], next[vm]) : now[vm]));
        return bounded((pools.find((pool) => pool.measure === measure)?.roomDuring ?? Infinity) - held / measure.unit);
      });
      const slow = stays.filter(({ vms }) => isSlow(vms[0]));
      return { step, arrivals, rooms, slow, quick: stays.filter(({ vms }) => !isSlow(vms[0])) };
    });
  });
  return {
    DepartureTime: indexSet(departureTimes),
    departure_seconds: column(departureTimes, ({ step }) => step),
    departure_arrivals: column(departureTimes, ({ arrivals }) => numbers(arrivals)),
    departure_quick: column(departureTimes, ({ quick }) => numbers(quick)),
    departure_slow: column(departureTimes, ({ slow }) => numbers(slow)),
    departure_room: table(
      ['DepartureTime', 'Measure'],
      departureTimes.flatMap(({ rooms }) => rooms),
    ),
  };
}

/** The queues of the tightest limit that binds all VMs: one on each host if there is such a limit, or else one in all. */
function queueData(subproblem: Subproblem, candidates: readonly Numbered[]): Data {
  const { problem } = subproblem;
  const { migrate } = problem.seconds;
  const limits = subproblem.ofKind('migrationLimit').filter(({ vms, max }) => vms === 'all' && max > 0);
  const [limit] = limits.sort((a, b) => a.max - b.max || a.per.localeCompare(b.per));
  const lines = new Map<number, number[]>();
  const staysByLine = new Map<number, Numbered[]>();
  if (limit && problem.objective === 'cost') {
    const lineOf = (vm: number): number => (limit.per === 'host' ? problem.origin[vm] : 0);
    const mayQueue = (vm: number): boolean => !changesState(problem, vm) && subproblem.route(vm).last.length > 0;
    for (const vm of subproblem.vms.filter(mayQueue)) append(lines, lineOf(vm), vm);
    for (const candidate of candidates) {
      if (candidate.by === 'stay' && mayQueue(candidate.vms[0]))
        append(staysByLine, lineOf(candidate.vms[0]), candidate);
    }
  }
  const queues = [...lines].flatMap(([line, vms]) =>
    thresholds(
      vms.map((vm) => migrate[vm]),
      MAX_QUEUES_PER_LIMIT,
    )
      .map(({ at, step }) => ({
        step,
        size: vms.filter((vm) => migrate[vm] >= at).length,
        stays: (staysByLine.get(line) ?? []).filter((candidate) => migrate[candidate.vms[0]] >= at),
      }))
      .filter(({ size }) => size > limit.max),
  );
  return {
    Queue: indexSet(queues),
    queue_slots: column(queues, () => limit.max),
    queue_size: column(queues, ({ size }) => size),
    queue_stays: column(queues, ({ stays }) => numbers(stays)),
    queue_turn_seconds: column(queues, ({ step }) => step),
  };
}

export function waitsData(
  subproblem: Subproblem,
  candidates: readonly PricedCandidate[],
  departureTimesPerHost: number,
): Data {
  const numbered = candidates.map((candidate, index) => ({ ...candidate, number: index + 1 }));
  const candidatesAt = new Map<number, Numbered[]>();
  for (const candidate of numbered) append(candidatesAt, candidate.place, candidate);
  const waits = subproblem.problem.objective === 'cost';
  return {
    candidate_power_seconds: column(candidates, (candidate) => (waits ? powerWait(subproblem, candidate) : 0)),
    ...departureTimeData(subproblem, candidatesAt, waits ? departureTimesPerHost : 0),
    ...queueData(subproblem, numbered),
  };
}
