/** In tries for each host: the least that is of any use to the market, and the least and the most that its trial should have. */
const FEWEST_TRIES = 150;
const SHORT_TRIAL = 500;
const LONG_TRIAL = 4000;
/** Between those, the trial takes this share of what is left. */
const TRIAL_SHARE = 0.25;
/** The market is given up if the plan from its trial is so many times as dear as the best. */
const TOLERANCE = 1.05;

/**
 * Shares out the rounds of a search between the market and annealing. The market gets one trial. After that, whichever found
 * the best plan goes on, and the other gets a round whenever it gains nothing.
 */
export class MarketShare {
  private standing: 'untried' | 'leads' | 'trails' | 'useless' = 'untried';
  private leaderIsStuck = false;
  private readonly hostCount: number;

  constructor(hostCount: number) {
    this.hostCount = hostCount;
  }

  /** The tries that the market gets in place of a round of `tries`, when so many are `left`. None if it is not its turn. */
  triesFor(tries: number, left: number): number {
    const { standing, hostCount } = this;
    if (standing === 'useless' || left < FEWEST_TRIES * hostCount) return 0;
    if (standing === 'untried') {
      return Math.min(LONG_TRIAL * hostCount, Math.max(SHORT_TRIAL * hostCount, TRIAL_SHARE * left));
    }
    const isLast = tries >= left;
    return (standing === 'leads') !== (this.leaderIsStuck && !isLast) ? tries : 0;
  }

  /** `ratio` is what the market's plan costs against the best before it. */
  traded(gained: boolean, ratio: number): void {
    this.leaderIsStuck = !gained && this.standing === 'leads';
    if (gained) this.standing = 'leads';
    else if (this.standing === 'untried') this.standing = ratio < TOLERANCE ? 'trails' : 'useless';
  }

  annealed(gained: boolean): void {
    this.leaderIsStuck = !gained && this.standing === 'trails';
    if (gained && this.standing === 'leads') this.standing = 'trails';
  }
}
