import { range, sumOf } from '../../../core/collections.ts';
import { NOWHERE } from '../../../core/problem.ts';
import type { Random } from '../../../core/random.ts';
import type { Candidate, Route } from '../candidate.ts';
import type { Space } from '../space.ts';
import { vmOfLeg } from '../timing/legs.ts';
import { Draft } from './draft.ts';
import { Goods } from './goods.ts';
import { isTradable } from './sizes.ts';
import { tradersOf, type Offer, type Trader } from './traders.ts';
import { Variations } from './variations.ts';

/** Temperatures, in typical migrations. */
const HOT = 0.028;
const COLD = 0.004;
/**
 * What the square of a good's excess weighs, in typical migrations. More makes prices settle sooner and less exactly, so it
 * is this much in a round of `USUAL_SWEEPS`, and up to `LEEWAY` times more or less in a shorter or a longer one.
 */
const WEIGHT = 0.012;
const USUAL_SWEEPS = 1200;
const LEEWAY = 2;
/** In this last share of a round the weight grows to so much, until everything is sold. */
const CLEARING = 0.3;
const CLEARING_WEIGHT = 0.25;
/** After each sweep over the hosts, a price moves by this many times the usual weight for each unit of excess. */
const PRICE_STEP = 1.3;
const TRIES_PER_HOST = 10;
/** A host remembers so many offers, of those that are at most so many typical migrations dearer than its present one. */
const MOST_KNOWN = 24;
const WORTH_KNOWING = 0.2;
/** The share of the tries that start from a remembered offer. Half of those leave it as it is. */
const RECALL_SHARE = 0.4;
/** Prompt migrations rank before all others, and among themselves still by duration. */
const PROMPT_RANK = 1 / 1024;

/** The market needs so many arrivals. This share of them must be open to trade, and that share must be pressed for room. */
const FEWEST_ARRIVALS = 20;
const TRADABLE = 0.7;
const PRESSED = 0.1;

/** Whether a valid candidate's cost lies in finding room, which is all that a market knows of. */
export function suitsMarket({ space, assignment, legs, timing }: Candidate): boolean {
  const { width, endLoad, endCapacity, problem, domains } = space;
  if (problem.objective !== 'cost' || assignment.mendingWorth > 0 || width === 0) return false;
  // `lonely` and N+1 have a say in where every VM goes.
  if (assignment.occupancy || problem.primitives.some(({ kind }) => kind === 'failover')) return false;
  const arrivals = legs.active.items.filter((leg) => assignment.hosts[vmOfLeg(leg)] >= 0);
  const traded = arrivals.filter((leg) => isTradable(assignment, vmOfLeg(leg)));
  const wasSound = (host: number): boolean =>
    domains.isOpen(host) && range(width).every((at) => endLoad[host * width + at] <= endCapacity[host * width + at]);
  // A migration from a sound host only makes way for another VM.
  const pressed = traded.filter((leg) => (legs.migrates(leg) ? wasSound(legs.from[leg]) : timing.start[leg] > 0));
  const { length } = arrivals;
  return length >= FEWEST_ARRIVALS && traded.length >= TRADABLE * length && pressed.length >= PRESSED * length;
}

/**
 * Plans a full cluster as a market. In such a cluster a better plan differs on several hosts at once, which a search over
 * whole plans seldom hits on. Here each host decides alone what to send away and what to take in. It pays a price for each
 * VM that it sends, and is paid for each that it takes. Prices follow supply and demand (an augmented Lagrangian), and once
 * those meet, each VM is given to a host that has asked for its size.
 */
export class Market {
  /** The cheapest offers, one for each host, that have left nothing unsold. */
  best: { readonly seconds: number; readonly offers: readonly Offer[] } | undefined;
  private readonly space: Space;
  private readonly random: Random;
  private readonly goods: Goods;
  private readonly draft: Draft;
  private readonly variations: Variations;
  private readonly traders: readonly Trader[];
  private readonly openTraders: readonly Trader[];
  /** The routes of the VMs that are not traded. */
  private readonly fixed: readonly Route[];
  private turn = 0;

  /** The candidate must be valid. `sizeOf` is from `sortIntoSizes`. */
  constructor(candidate: Candidate, sizeOf: Int32Array, random: Random) {
    const { space } = candidate;
    this.space = space;
    this.random = random;
    this.goods = new Goods(space, sizeOf);
    this.draft = new Draft(space, this.goods);
    this.variations = new Variations(space, this.goods, this.draft, random);
    this.fixed = candidate.routes().filter(({ vm }) => this.goods.sizeOf[vm] < 0);
    this.traders = tradersOf(candidate, this.goods, this.fixed);
    for (const trader of this.traders) {
      this.draft.begin(trader, trader.offer);
      this.draft.supply(1);
      trader.offer = this.draft.offer(this.draft.waits());
    }
    this.openTraders = this.traders.filter(({ isOpen }) => isOpen);
  }

  /** Makes about so many tries at a point of the cooling schedule, from 0 (hot) to 1 (cold), that has `roundTries` in all. */
  trade(tries: number, cooled: number, roundTries: number): void {
    const { openTraders } = this;
    if (openTraders.length === 0) return;
    const { prices, excess } = this.goods;
    const { typicalSeconds } = this.space;
    const temperature = typicalSeconds * HOT * (COLD / HOT) ** cooled;
    const haste = Math.sqrt((USUAL_SWEEPS * TRIES_PER_HOST * openTraders.length) / roundTries);
    const usual = WEIGHT * Math.min(LEEWAY, Math.max(1 / LEEWAY, haste));
    const weight = typicalSeconds * usual * (CLEARING_WEIGHT / usual) ** Math.max(0, 1 - (1 - cooled) / CLEARING);
    const step = typicalSeconds * usual * PRICE_STEP;
    for (let done = 0; done < tries; done += TRIES_PER_HOST) {
      this.reconsider(openTraders[this.turn], temperature, weight);
      if (++this.turn < openTraders.length) continue;
      this.turn = 0;
      for (let good = 0; good < prices.length; good++) prices[good] += step * excess[good];
      if (excess.every((each) => each <= 0)) this.remember();
    }
  }

  private remember(): void {
    const seconds = sumOf(this.traders, ({ offer }) => offer.seconds);
    if (seconds < (this.best?.seconds ?? Infinity))
      this.best = { seconds, offers: this.traders.map(({ offer }) => offer) };
  }

  /** Gives each VM to a host that has asked for its good or, failing that, for the next in order, which may be too small. */
  routes(): Route[] {
    const { goods, random, traders } = this;
    const { migrate } = this.space.problem.seconds;
    const offers = this.best?.offers ?? traders.map(({ offer }) => offer);
    const routes = new Map(this.fixed.map((route) => [route.vm, route]));
    const send = (vm: number, to: number, good: number): unknown =>
      routes.set(vm, { vm, to, via: NOWHERE, rank: migrate[vm] * (good & 1 ? PROMPT_RANK : 1), start: 0 });
    const takers = range(goods.count).map((): number[] => []);
    for (const host of random.shuffled(offers.keys())) {
      for (const good of offers[host].arrivals) {
        const atHome = traders[host].images.find((vm) => goods.of(2 * vm) === good && !routes.has(vm));
        if (atHome === undefined) takers[good].push(host);
        else send(atHome, host, good);
      }
    }
    const supply = [...offers.flatMap(({ departures }) => departures), ...goods.newcomers.map((vm) => 2 * vm)];
    const sell = (vm: number, good: number): boolean => {
      if (!routes.has(vm) && takers[good].length > 0) send(vm, takers[good].pop()!, good);
      return routes.has(vm);
    };
    for (const departure of supply.filter((each) => !sell(each >> 1, goods.of(each)))) {
      let good = goods.of(departure) & ~1;
      while (good < goods.count && !sell(departure >> 1, good)) good++;
    }
    return [...routes.values()];
  }

  private reconsider(trader: Trader, temperature: number, weight: number): void {
    const { draft, random } = this;
    const { known } = trader;
    const worthKnowing = WORTH_KNOWING * this.space.typicalSeconds;
    let price = this.priceOf(trader.offer);
    // The host's own offer is taken off the market, so that each try is weighed against the others' alone.
    draft.begin(trader, trader.offer);
    let strain = -weight * draft.supply(-1);
    for (let tries = 0; tries < TRIES_PER_HOST; tries++) {
      const kind = known.length > 0 ? random.next() / RECALL_SHARE : 1;
      draft.begin(trader, kind < 1 ? random.pick(known) : trader.offer);
      if ((kind > 0.5 && !this.variations.vary()) || draft.leastPrice > price + worthKnowing + Math.max(0, strain))
        continue;
      const waits = draft.waits();
      const newPrice = draft.leastPrice + waits;
      if (kind > 0.5 && newPrice < price + worthKnowing) this.learn(known, newPrice, waits);
      const newStrain = weight * draft.supply(1);
      draft.supply(-1);
      const change = newPrice + newStrain - price - strain;
      if (Math.abs(change) < 1e-9 || (change > 0 && change > -temperature * Math.log(random.next()))) continue;
      trader.offer = draft.offer(waits);
      price = newPrice;
      strain = newStrain;
    }
    draft.begin(trader, trader.offer);
    draft.supply(1);
  }

  /** The draft replaces a dearer offer of its shape or, if it has a new shape and the list is full, any dearer one. */
  private learn(known: Offer[], price: number, waits: number): void {
    const { draft, random } = this;
    const { shape } = draft;
    let at = 0;
    while (at < known.length && known[at].shape !== shape) at++;
    if (at === MOST_KNOWN) {
      const other = random.below(MOST_KNOWN);
      at = random.below(MOST_KNOWN);
      if (this.priceOf(known[other]) > this.priceOf(known[at])) at = other;
    }
    if (at === known.length || price < this.priceOf(known[at]) - 1e-9) known[at] = draft.offer(waits);
  }

  private priceOf({ departures, arrivals, seconds }: Offer): number {
    const { goods } = this;
    const { prices } = goods;
    let price = seconds;
    for (let at = 0; at < departures.length; at++) price += prices[goods.of(departures[at])];
    for (let at = 0; at < arrivals.length; at++) price -= prices[arrivals[at]];
    return price;
  }
}
