import { unitsOver } from '../../../core/breaches.ts';
import { largest, range } from '../../../core/collections.ts';
import { type Bendable, type Ceilings, isSoftRule, ofKind, type Preference } from '../../../core/primitives.ts';
import type { Space } from '../space.ts';
import { Isolation, type Occupancy } from './isolation.ts';
import { Clashes, Misplacement, Strays, Term } from './terms.ts';

/** In a best-effort search, the dearest breach is worth this share of mending a fault, which must come first. */
const BEST_EFFORT_SHARE = 0.25;

/** Counts the units by which pools of hosts are over their ceilings. */
class Overflow extends Term {
  readonly vms: readonly number[];
  private readonly wish: Ceilings;
  private readonly poolOf: ReadonlyMap<number, number>;
  private readonly excess: Float64Array;

  constructor(wish: Ceilings) {
    super();
    const { next } = wish.weights;
    this.wish = wish;
    this.vms = range(next.length).filter((vm) => next[vm] > 0);
    this.poolOf = new Map(wish.pools.flatMap(({ hosts }, pool) => hosts.map((host) => [host, pool])));
    this.excess = Float64Array.from(wish.pools, ({ max }) => -max);
  }

  move(vm: number, from: number, to: number): void {
    this.add(from, -this.wish.weights.next[vm]);
    this.add(to, this.wish.weights.next[vm]);
  }

  override blames(vm: number, hosts: Int32Array): boolean {
    const pool = this.poolOf.get(hosts[vm]);
    return pool !== undefined && this.excess[pool] > 0;
  }

  private add(host: number, amount: number): void {
    const pool = this.poolOf.get(host);
    if (pool === undefined) return;
    this.value -= unitsOver(this.excess[pool], this.wish.unit);
    this.excess[pool] += amount;
    this.value += unitsOver(this.excess[pool], this.wish.unit);
  }
}

function countersOf(primitive: Preference | Bendable, occupancy: Occupancy | undefined): Term[] {
  if (primitive.kind === 'preference') return [new Misplacement({ ...primitive, penalty: 1 })];
  const { wish } = primitive;
  if (wish.kind === 'ceilings') return [new Overflow(wish)];
  if (wish.kind === 'sameGroup') return [new Strays(wish)];
  return [
    ...(wish.againstOthers ? [new Isolation(wish, occupancy!)] : []),
    ...(wish.sets.length > 1 ? [new Clashes(wish)] : []),
  ];
}

/** The terms that count the breaches of soft rules, each with its price. */
export function softRuleTerms(space: Space, occupancy: Occupancy | undefined, mendingWorth: number): Term[] {
  const rules = ofKind(space.problem, 'soft').filter(isSoftRule);
  const dearest = largest(rules.map(({ penalty }) => penalty)) * space.perPenalty;
  const scale = mendingWorth > 0 ? Math.min(1, (BEST_EFFORT_SHARE * mendingWorth) / dearest) : 1;
  return rules.flatMap((primitive) =>
    countersOf(primitive, occupancy).map((term) =>
      Object.assign(term, { soft: true, isRule: true, unitPenalty: scale * primitive.penalty }),
    ),
  );
}
