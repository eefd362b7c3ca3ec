import { expect, it } from 'vitest';
import { overflowInAnyOrder } from '../../src/check/ledger.ts';
import { pack } from '../../src/check/packing.ts';
import { byDependencies } from '../../src/check/precedence.ts';
import { range, sumOf } from '../../src/core/collections.ts';
import { Random } from '../../src/core/random.ts';

/** The most that is held just after a take, over every order of starts and ends. */
function worstLoad(actions, held: number) {
  const seen = new Set<string>();
  const visit = (phases: number[], load: number): number => {
    if (seen.has(phases.join(''))) return -Infinity;
    seen.add(phases.join(''));
    const outcomes = actions.map(({ after, takes, frees }, index) => {
      if (phases[index] === 1) return visit(phases.with(index, 2), load - frees);
      if (phases[index] === 2 || after.some((id) => phases[Number(id)] < 2)) return -Infinity;
      return Math.max(takes > 0 ? load + takes : -Infinity, visit(phases.with(index, 1), load + takes));
    });
    return Math.max(...outcomes);
  };
  return visit(
    actions.map(() => 0),
    held,
  );
}

it('finds exactly the worst load over all interleavings', () => {
  let startsOverfull = 0;
  for (let seed = 0; seed < 1500; seed++) {
    const random = new Random(seed);
    const actions = range(8).map((index) => ({
      id: `${index}`,
      start: index,
      end: index + 1,
      after: range(index)
        .filter((earlier) => random.next() < (earlier < 4 && index >= 4 ? 0.65 : 0.15))
        .map(String),
      takes: random.next() < (index < 4 ? 0.15 : 0.8) ? 1 + random.below(4) : 0,
      frees: random.next() < (index < 4 ? 0.9 : 0.2) ? 1 + random.below(4) : 0,
    }));
    const worst = worstLoad(actions, 20);
    if (worst === -Infinity) continue;
    const entries = (field): any =>
      actions
        .filter((action) => action[field] > 0)
        .map((action) => ({ step: { ...action, action }, amount: action[field] }));
    const precedes = byDependencies(actions as any, []);
    const overflow = (max) =>
      overflowInAnyOrder({ max, held: 20, takes: entries('takes'), frees: entries('frees') }, precedes);
    expect(overflow(worst), `seed ${seed}`).toBeUndefined();
    expect(overflow(worst - 1)?.load, `seed ${seed}`).toBe(worst);
    if (worst < 20) startsOverfull++;
  }
  expect(startsOverfull).toBeGreaterThan(50);
});

it('follows dependencies through a chain longer than a word of bits', () => {
  const actions: any[] = range(200).map((index) => ({
    id: `${index}`,
    start: index,
    end: index + 1,
    after: index > 1 ? [`${index - 2}`] : [],
  }));
  const precedes = byDependencies(actions, []);
  const expected = range(200).filter((index) => index % 2 === 1 && index < 199);
  expect(range(200).filter((index) => precedes(actions[index], actions[199]))).toEqual(expected);
});

it('packs whenever some assignment fits, and leaves the free room as it was', () => {
  let beyondGreedy = 0;
  for (let seed = 0; seed < 600; seed++) {
    const random = new Random(seed);
    const [vms, hosts] = [range(6), range(3)];
    const resources = range(2).map(() => ({
      need: Float64Array.from(vms, () => 1 + random.below(3)),
      free: Float64Array.from(hosts, () => 3 + random.below(4)),
    }));
    const before = structuredClone(resources);
    const allowed = (vm, host) => vm !== seed % 6 || host !== seed % 3;
    const fits = (chosen) =>
      vms.every((vm) => allowed(vm, chosen[vm])) &&
      resources.every(({ need, free }) =>
        hosts.every((host) => sumOf(vms, (vm) => (chosen[vm] === host ? need[vm] : 0)) <= free[host]),
      );
    const possible = range(3 ** 6).some((code) => fits(vms.map((vm) => Math.floor(code / 3 ** vm) % 3)));
    const packing = pack({ vms, hosts, resources, allowed });
    expect(packing.outcome, `seed ${seed}`).toBe(possible ? 'packed' : 'impossible');
    if (packing.outcome === 'packed') expect(fits(packing.hosts)).toBe(true);
    if (possible && pack({ vms, hosts, resources, allowed, effort: 0 }).outcome === 'unknown') beyondGreedy++;
    expect(resources).toEqual(before);
  }
  expect(beyondGreedy).toBeGreaterThan(10);
});
