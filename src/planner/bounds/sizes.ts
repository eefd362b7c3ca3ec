/** Bounds count VMs by size, and take each VM for the smallest of its size. */
import { sumOf } from '../../core/collections.ts';
import type { Problem } from '../../core/problem.ts';
import { domainsOf } from '../problem/domains.ts';
import type { Dimension } from '../problem/loads.ts';
import { movePrice, obligationsOf } from './obligations.ts';
import { roundDown } from './rounding.ts';

/** What a VM weighs, against one that is expected to act, if it could mend a fault and if it is only a bystander. */
const AT_FAULT_WEIGHT = 0.15;
const BYSTANDER_WEIGHT = 0.02;
/** Amounts that differ by less than this share of a host's mean spare room are not told apart. */
const GRAIN = 1 / 64;
const NEGLIGIBLE = 0.01;

export interface SizeLimits {
  readonly most: number;
  /** One more size must round away this share of all the spare room less. */
  readonly negligible?: number;
  /** Whether to tell VMs apart by how long they take to migrate, too. */
  readonly bySeconds?: boolean;
  /** The VMs that are expected to act, which it matters most to tell apart. */
  readonly expected?: Iterable<number>;
}

/** The VMs that must act, and the cheapest cure of each fault. */
export function likelyActors(problem: Problem): number[] {
  const { stateChanges, evacuees, faults } = obligationsOf(problem);
  return [...stateChanges, ...evacuees.keys(), ...faults.flatMap(({ cure }) => cure(movePrice(problem))?.vms ?? [])];
}

function weightsOf(problem: Problem, expected: Iterable<number>): Float64Array {
  const weights = new Float64Array(problem.origin.length).fill(BYSTANDER_WEIGHT);
  for (const { vms } of obligationsOf(problem).faults) for (const vm of vms) weights[vm] = AT_FAULT_WEIGHT;
  for (const vm of expected) if (problem.wanted[vm] === 'running') weights[vm] = 1;
  return weights;
}

/** Cuts `groups` of VMs into sizes, by what they take where they arrive. */
export function sortBySize(
  problem: Problem,
  dimensions: readonly Dimension[],
  groups: readonly (readonly number[])[],
  { most, negligible = NEGLIGIBLE, bySeconds, expected }: SizeLimits,
): (readonly number[])[] {
  if (most === 1) return groups.filter(({ length }) => length > 0);
  const hosts = [...problem.cluster.hosts.keys()].filter((host) => domainsOf(problem).mayHoldVms(host));
  const all = groups.flat();
  const meanOf = (amounts: ArrayLike<number>): number => sumOf(all, (vm) => amounts[vm]) / all.length;
  const axes = dimensions.map(({ endCapacity, landing, weights }) => {
    const spare = (sumOf(hosts, (host) => endCapacity[host]) - sumOf(landing, Number)) / hosts.length;
    return { amounts: weights!.next as ArrayLike<number>, unit: Math.max(1, spare || 0, meanOf(weights!.next) / 2) };
  });
  if (bySeconds) axes.push({ amounts: problem.seconds.migrate, unit: meanOf(problem.seconds.migrate) });
  const weights = weightsOf(problem, expected ?? likelyActors(problem));
  const measured = groups.map((vms) =>
    vms.map((vm) => ({
      vm,
      values: axes.map(({ amounts, unit }) => GRAIN * Math.floor(amounts[vm] / unit / GRAIN)),
      weight: weights[vm],
    })),
  );
  return roundDown(measured, most, negligible * hosts.length).map((members) => members.map(({ vm }) => vm));
}
