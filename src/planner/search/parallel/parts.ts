import { NOWHERE } from '../../../core/problem.ts';
import type { Assignment } from '../assignment.ts';
import { range } from '../../../core/collections.ts';
import type { Random } from '../../../core/random.ts';
import type { Legs } from '../timing/legs.ts';

/** The places and VMs that one thread's search may change. No other thread changes what ends on those places. */
export interface Part {
  readonly hasPlace: Uint8Array;
  readonly hasVm: Uint8Array;
  /** The share of all the places that it has. */
  readonly share: number;
}

export function wholeOf({ space }: Assignment): Part {
  return { hasPlace: new Uint8Array(space.placeCount).fill(1), hasVm: space.isChooser, share: 1 };
}

/** A part has the VMs whose whole routes lie in it. One that has no destination yet is in part 0. */
export function partAt({ space, to, via }: Assignment, partOf: Int8Array, part: number): Part {
  const hasPlace = Uint8Array.from(partOf, (each) => Number(each === part));
  const hasVm = new Uint8Array(space.vmCount);
  for (const vm of space.choosers) {
    const endsInside = to[vm] === NOWHERE ? part === 0 : hasPlace[to[vm]];
    const startsInside = !space.keepsRunning[vm] || hasPlace[space.problem.origin[vm]];
    if (endsInside && startsInside && (via[vm] === NOWHERE || hasPlace[via[vm]])) hasVm[vm] = 1;
  }
  return { hasPlace, hasVm, share: hasPlace.reduce((sum, each) => sum + each, 0) / hasPlace.length };
}

/** Hosts are dealt out in clumps of about this many. */
const CLUMP = 24;

/**
 * Gives each place one of `count` parts, with about as many actions in each. Hosts that migrations link mostly stay
 * together, since a migration between two parts cannot be changed by either.
 */
export function splitPlaces(legs: Legs, count: number, random: Random): Int8Array {
  const partOf = new Int8Array(legs.space.placeCount).fill(-1);
  const sizes = range(count).map(() => 0);
  for (const first of random.shuffled(range(partOf.length))) {
    if (partOf[first] >= 0) continue;
    const part = sizes.indexOf(Math.min(...sizes));
    const clump: number[] = [];
    const join = (place: number): void => {
      if (place < 0 || partOf[place] >= 0) return;
      partOf[place] = part;
      sizes[part] += 1 + legs.into[place].length;
      clump.push(place);
    };
    join(first);
    for (let next = 0; next < clump.length && clump.length < CLUMP; next++) {
      for (const leg of legs.outOf[clump[next]]) join(legs.to[leg]);
      for (const leg of legs.into[clump[next]]) join(legs.from[leg]);
    }
  }
  return partOf;
}
