// The data of models/placement/waits.mzn.
import { append, sumOf } from '../../core/collections.ts';
import { quickestChangeSeconds } from '../bounds/lower-bound.ts';
import { changesState, nativesOf } from '../loads.ts';
import type { Cast } from './cast.ts';
import { bounded, column, indexSet, set, table, type Data } from './dzn.ts';
import { isPowered } from './end-state-data.ts';
import type { PricedBerth } from './kinds.ts';
import { measuresOf, poolsOf, type Pool } from './pools.ts';
import { runs } from './scope.ts';

const MAX_QUEUES_PER_LIMIT = 4;

/** A berth with its number in the model. */
type Numbered = PricedBerth & { readonly number: number };

const numbers = (berths: readonly Numbered[]): string => set(berths.map(({ number }) => number));

/** The least time in which a VM can be gone from its origin. */
export function leavingSeconds(cast: Cast, vm: number): number {
  const { problem } = cast;
  return Math.min(
    runs(problem, vm) && cast.route(vm).last.length > 0 ? problem.seconds.migrate[vm] : Infinity,
    changesState(problem, vm) ? quickestChangeSeconds(problem, vm) : Infinity,
  );
}

export function powerWait({ problem }: Cast, { vms: [vm], place, by }: PricedBerth): number {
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

function checkpointData(cast: Cast, berthsAt: ReadonlyMap<number, Numbered[]>, perHost: number): Data {
  const { problem } = cast;
  const poolsAt = new Map<number, Pool[]>();
  for (const pool of poolsOf(cast)) {
    if (pool.hosts.length === 1 && pool.roomDuring < Infinity) append(poolsAt, pool.hosts[0], pool);
  }
  const arrivalsAt = (host: number): Numbered[] =>
    (berthsAt.get(host) ?? []).filter(
      (berth) => berth.by !== 'stay' && berth.by !== 'image' && powerWait(cast, berth) === 0,
    );

  const checkpoints = [...(perHost > 0 ? poolsAt : [])].flatMap(([host, pools]) => {
    const arrivals = arrivalsAt(host);
    const stays = (berthsAt.get(host) ?? []).filter(({ by }) => by === 'stay');
    const mayStay = new Set(stays.flatMap(({ vms }) => vms));
    const natives = nativesOf(problem)[host].filter((vm) => cast.has(vm) && runs(problem, vm));
    const times = arrivals.length > 0 ? natives.map((vm) => leavingSeconds(cast, vm)) : [];
    return thresholds(times, perHost).map(({ at, step }) => {
      const isSlow = (vm: number): boolean => leavingSeconds(cast, vm) >= at;
      const rooms = measuresOf(cast).map((measure) => {
        const { now, next } = measure.weights;
        const held = sumOf(natives.filter(isSlow), (vm) => (mayStay.has(vm) ? Math.min(now[vm], next[vm]) : now[vm]));
        return bounded((pools.find((pool) => pool.measure === measure)?.roomDuring ?? Infinity) - held / measure.unit);
      });
      const slow = stays.filter(({ vms }) => isSlow(vms[0]));
      return { step, arrivals, rooms, slow, quick: stays.filter(({ vms }) => !isSlow(vms[0])) };
    });
  });
  return {
    Checkpoint: indexSet(checkpoints),
    checkpoint_seconds: column(checkpoints, ({ step }) => step),
    checkpoint_arrivals: column(checkpoints, ({ arrivals }) => numbers(arrivals)),
    checkpoint_quick: column(checkpoints, ({ quick }) => numbers(quick)),
    checkpoint_slow: column(checkpoints, ({ slow }) => numbers(slow)),
    checkpoint_room: table(
      ['Checkpoint', 'Measure'],
      checkpoints.flatMap(({ rooms }) => rooms),
    ),
  };
}

/** The queues of the tightest limit that binds all VMs: one on each host if there is such a limit, or else one in all. */
function queueData(cast: Cast, berths: readonly Numbered[]): Data {
  const { problem } = cast;
  const { migrate } = problem.seconds;
  const limits = cast.ofKind('migrationLimit').filter(({ vms, max }) => vms === 'all' && max > 0);
  const [limit] = limits.sort((a, b) => a.max - b.max || a.per.localeCompare(b.per));
  const lines = new Map<number, number[]>();
  const staysByLine = new Map<number, Numbered[]>();
  if (limit && problem.objective === 'cost') {
    const lineOf = (vm: number): number => (limit.per === 'host' ? problem.origin[vm] : 0);
    const mayQueue = (vm: number): boolean => !changesState(problem, vm) && cast.route(vm).last.length > 0;
    for (const vm of cast.vms.filter(mayQueue)) append(lines, lineOf(vm), vm);
    for (const berth of berths) {
      if (berth.by === 'stay' && mayQueue(berth.vms[0])) append(staysByLine, lineOf(berth.vms[0]), berth);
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
        stays: (staysByLine.get(line) ?? []).filter((berth) => migrate[berth.vms[0]] >= at),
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

export function waitsData(cast: Cast, berths: readonly PricedBerth[], checkpointsPerHost: number): Data {
  const numbered = berths.map((berth, index) => ({ ...berth, number: index + 1 }));
  const berthsAt = new Map<number, Numbered[]>();
  for (const berth of numbered) append(berthsAt, berth.place, berth);
  const waits = cast.problem.objective === 'cost';
  return {
    berth_power_seconds: column(berths, (berth) => (waits ? powerWait(cast, berth) : 0)),
    ...checkpointData(cast, berthsAt, waits ? checkpointsPerHost : 0),
    ...queueData(cast, numbered),
  };
}
