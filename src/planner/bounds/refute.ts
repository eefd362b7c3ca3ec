import { memoize } from '../../core/collections.ts';
import type { Problem } from '../../core/problem.ts';
import { noPlaceForGroup, togetherAndApart, tooFewHosts } from './arguments/affinity.ts';
import { firstOf, type Refutation } from './arguments/argument.ts';
import { boundToHost, noRefuge, tooLittleRoom, tooManyPowered } from './arguments/room.ts';
import { heldVm, homelessVm, impossiblePower, incurableFault } from './arguments/stuck.ts';
import { circularOrder, tooSlow } from './arguments/time.ts';

/** The more telling come first. */
const ARGUMENTS = [
  heldVm,
  impossiblePower,
  homelessVm,
  incurableFault,
  togetherAndApart,
  noPlaceForGroup,
  boundToHost,
  tooFewHosts,
  tooManyPowered,
  circularOrder,
  tooSlow,
  tooLittleRoom,
  noRefuge,
];

/** Looks for a simple reason why no plan meets the goal. It takes about linear time, and misses subtle ones. */
export const refute = memoize((problem: Problem): Refutation | undefined =>
  firstOf(ARGUMENTS, (argue) => argue(problem)),
);
