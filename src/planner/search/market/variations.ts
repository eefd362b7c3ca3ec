import type { Random } from '../../../core/random.ts';
import type { Space } from '../space.ts';
import type { Draft } from './draft.ts';
import type { Goods } from './goods.ts';
import { END, SOON } from './traders.ts';

/** A try makes up to so many random changes, and then up to so many more to make them fit. */
const MOST_CHANGES = 4;
const MOST_MENDS = 4;
/** To make room, the best of up to so many VMs is sent away. */
const MOST_DRAWS = 10;
/** Shares of the tries that end by taking one more good and, of the others, by enlarging an arrival to fill the room. */
const EXTRA_SHARE = 0.3;
const ENLARGING_SHARE = 0.7;
/** An arrival is changed for a size that is up to this many places away. An unsold good is looked for among so many. */
const NEAR = 4;
const UNSOLD_REACH = 32;

/** Proposes changes to a host's offer. */
export class Variations {
  private readonly space: Space;
  private readonly goods: Goods;
  private readonly draft: Draft;
  private readonly random: Random;

  constructor(space: Space, goods: Goods, draft: Draft, random: Random) {
    this.space = space;
    this.goods = goods;
    this.draft = draft;
    this.random = random;
  }

  /** Makes a few random changes, and then more until everything fits. False if it does not. */
  vary(): boolean {
    const { random } = this;
    for (let changes = 1 + random.below(MOST_CHANGES); changes > 0; changes--) this.change();
    for (let mends = 0; ; mends++) {
      const short = this.draft.shortage();
      if (short < 0) break;
      if (mends === MOST_MENDS) return false;
      this.mend(short);
    }
    if (random.next() < EXTRA_SHARE) this.fill(random.below(this.goods.count));
    else if (this.draft.arriving > 0 && random.next() < ENLARGING_SHARE)
      this.fill(this.draft.refuse(random.below(this.draft.arriving)));
    return true;
  }

  private change(): void {
    const { random, goods } = this;
    const { leaving, arriving } = this.draft;
    const { vms } = this.draft.trader;
    const kind = random.next();
    if (kind < 0.125) {
      if (vms.length > 0) this.draft.sendOrFlip(random.pick(vms), random.below(2));
    } else if (kind < 0.375) {
      if (leaving > 0) this.draft.keep(random.below(leaving));
    } else if (kind < 0.625) this.draft.take(this.anyGood());
    else if (arriving > 0) {
      const good = this.draft.refuse(random.below(arriving));
      if (kind < 0.75) return;
      const other = kind < 0.8 ? good ^ 1 : good + 2 * (random.below(2 * NEAR + 1) - NEAR);
      if (other >= 0 && other < goods.count) this.draft.take(other);
    }
  }

  /** Refuses an arrival, shrinks one, or sends a VM away. `short` is where in `room` something is lacking. */
  private mend(short: number): void {
    const { random } = this;
    const { arriving, room } = this.draft;
    const { width } = this.space;
    const kind = random.next();
    if (arriving > 0 && (short < SOON * width || kind < 0.25)) this.draft.refuse(random.below(arriving));
    else if (short < END * width) this.relieve(short, 1);
    else if (arriving === 0 || kind > 0.625) this.relieve(short, Number(random.next() < 0.25));
    else {
      // The next smaller size that cures the shortage takes an arrival's place.
      let good = this.draft.refuse(random.below(arriving));
      if (room[short] <= 0) return;
      const { amounts } = this.goods;
      while (good >= 0 && amounts[(good >> 1) * width + short - END * width] > room[short]) good -= 2;
      if (good >= 0) this.draft.take(good);
    }
  }

  /** A random good or, if there is one close by, a good that too few hosts take. */
  private anyGood(): number {
    const { excess } = this.goods;
    const first = this.random.below(excess.length);
    for (let good = first; good < Math.min(excess.length, first + UNSOLD_REACH); good++)
      if (excess[good] > 0) return good;
    return first;
  }

  /** Takes a good if it fits, or the best paid of the next larger ones that do. */
  private fill(good: number): void {
    const { prices } = this.goods;
    let best = -1;
    for (; good < prices.length && this.draft.fits(good); good += 2)
      if (best < 0 || prices[good] > prices[best]) best = good;
    if (best >= 0) this.draft.take(best);
  }

  /** Sends away the best value of a few VMs, for what is lacking. */
  private relieve(short: number, prompt: number): void {
    const { random } = this;
    const { width, problem } = this.space;
    const { vms } = this.draft.trader;
    let [best, most] = [-1, 0];
    for (let draws = vms.length > 0 ? 1 + random.below(MOST_DRAWS) : 0; draws > 0; draws--) {
      const vm = random.pick(vms);
      const relief = Math.min(-this.draft.room[short], this.space.landing[vm * width + (short % width)]);
      const value =
        relief / Math.max(1e-6, problem.seconds.migrate[vm] + this.goods.prices[this.goods.of(2 * vm + prompt)]);
      if (value > most) [best, most] = [vm, value];
    }
    if (best >= 0) this.draft.sendOrFlip(best, prompt);
  }
}
