import { range } from '../../../core/collections.ts';
import type { Candidate, Route } from '../candidate.ts';
import type { Goods } from './goods.ts';

/** What one host offers to do: the VMs that it sends away, and the goods that it takes in. */
export interface Offer {
  readonly departures: readonly number[];
  readonly arrivals: readonly number[];
  /** Its part of the plan's cost: the durations of its departures and the waits that it causes, less what resuming here saves. */
  readonly seconds: number;
  /** The same for offers that differ only in the exact sizes that they take. */
  readonly shape: number;
}

/** A host's room is three amounts in each dimension: at once, when its prompt and fixed departures have left, and in the end. */
export const NOW = 0;
export const SOON = 1;
export const END = 2;
export const STAGES = 3;

export interface Trader {
  /** The VMs that it may send away or keep. */
  readonly vms: readonly number[];
  /** The sleeping VMs that resume sooner here than elsewhere, those that save most first. */
  readonly images: readonly number[];
  /** The departures that are not traded, such as suspends, by end. */
  readonly releases: readonly { readonly vm: number; readonly end: number }[];
  /** False if nothing may come. Its departures then stay as they are. */
  readonly isOpen: boolean;
  /** With no trade, at `stage * width + dimension`. */
  readonly room: Float64Array;
  offer: Offer;
  /** Good offers that it has thought of, each of a different shape. */
  readonly known: Offer[];
}

/** The hosts of a valid candidate, with the `fixed` routes taken. Each offers the departures that it has there, and no more. */
export function tradersOf(
  { space, assignment, legs, timing }: Candidate,
  goods: Goods,
  fixed: readonly Route[],
): Trader[] {
  const { width, problem, keepsRunning, homePrice, awayPrice } = space;
  const [busyLoad, endLoad] = [space.restingLoad.slice(), space.endLoad.slice()];
  for (const { vm, to } of fixed) {
    legs.land(2 * vm, busyLoad, to * width);
    legs.land(2 * vm, endLoad, to * width);
    if (keepsRunning[vm]) legs.land(2 * vm, endLoad, problem.origin[vm] * width, -1);
  }
  return range(space.hostCount).map((host) => {
    const traded = space.natives[host].filter((vm) => goods.sizeOf[vm] >= 0);
    const releases = space.natives[host]
      .filter((vm) => goods.sizeOf[vm] < 0 && legs.active.has(2 * vm))
      .map((vm) => ({ vm, end: timing.start[2 * vm] + legs.seconds[2 * vm] }))
      .sort((a, b) => a.end - b.end);
    const room = new Float64Array(STAGES * width);
    for (let dimension = 0, at = host * width; dimension < width; dimension++, at++) {
      room[NOW * width + dimension] = room[SOON * width + dimension] = space.duringCapacity[at] - busyLoad[at];
      for (const { vm } of releases) room[SOON * width + dimension] += space.leaving[vm * width + dimension];
      room[END * width + dimension] = space.endCapacity[at] - endLoad[at];
    }
    const vms = traded.filter((vm) => keepsRunning[vm]);
    const images = traded
      .filter((vm) => !keepsRunning[vm] && homePrice[vm] < awayPrice[vm])
      .sort((a, b) => homePrice[a] - awayPrice[a] - homePrice[b] + awayPrice[b]);
    const departures = vms.filter((vm) => assignment.to[vm] !== host).map((vm) => 2 * vm);
    const isOpen = space.domains.isOpen(host) && space.bootSeconds[host] === 0;
    return {
      vms,
      images,
      releases,
      isOpen,
      room,
      offer: { departures, arrivals: [], seconds: 0, shape: 0 },
      known: [],
    };
  });
}
