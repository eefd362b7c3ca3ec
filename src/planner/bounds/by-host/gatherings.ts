import { append, sumOf } from '../../../core/collections.ts';
import type { Decomposition } from './types.ts';

const SWEEPS = 12;
/** Stands for a saving without limit, where a host has no choice. */
const VAST = 1e7;

/** What a host costs for each set of the gatherings that could take place on it, indexed by their bits. */
export interface Bids {
  readonly gatherings: readonly number[];
  readonly costs: readonly number[];
}

/** Each gathering has one home. That tie is replaced by a rent, which a host pays if it chooses to be the home. */
export class Rents {
  private readonly rents: Float64Array;
  private readonly waitsElsewhere: readonly number[];

  constructor({ waitsElsewhere }: Decomposition) {
    this.waitsElsewhere = waitsElsewhere;
    this.rents = new Float64Array(waitsElsewhere.length);
  }

  /** The rent that a host pays for a set of its gatherings. */
  of(gatherings: readonly number[], homes: number): number {
    let rent = 0;
    for (let at = 0; at < gatherings.length; at++) if (homes & (1 << at)) rent += this.rents[gatherings[at]];
    return rent;
  }

  /** Sets each rent between what the two keenest hosts would pay, so that only one takes it, and returns the bound. */
  settle(hosts: readonly Bids[]): number {
    const { rents, waitsElsewhere } = this;
    const least = ({ gatherings, costs }: Bids, bit = 0, value = 0): number =>
      costs.reduce(
        (best, cost, homes) => ((homes & bit) === value ? Math.min(best, cost + this.of(gatherings, homes)) : best),
        Infinity,
      );
    const bidders = new Map<number, Bids[]>();
    for (const host of hosts) for (const gathering of host.gatherings) append(bidders, gathering, host);
    for (let sweep = 0; sweep < SWEEPS; sweep++) {
      for (const [gathering, own] of bidders) {
        rents[gathering] = 0;
        const savings = own.map((host) => {
          const bit = 1 << host.gatherings.indexOf(gathering);
          return Math.max(-VAST, Math.min(VAST, least(host, bit, 0) - least(host, bit, bit) || 0));
        });
        const [first, second] = [...savings, -waitsElsewhere[gathering]].sort((a, b) => b - a);
        rents[gathering] = (first + second) / 2;
      }
    }
    const elsewhere = waitsElsewhere.map((wait, gathering) => Math.min(wait, -rents[gathering]));
    return sumOf(hosts, (host) => least(host)) + sumOf(elsewhere, Number);
  }
}
