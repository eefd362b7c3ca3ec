import { EventEmitter } from 'node:events';
import { type Clock, messageOf, realClock, sleep } from '../controller/clock.ts';
import type { Planner } from '../controller/deliberation.ts';
import type { Round } from '../controller/round.ts';
import { leaderStatusOf } from './cluster-views.ts';
import { type Log, Refusal, type Setup } from './context.ts';
import { Leader } from './leader.ts';
import { State } from './store/state.ts';
import type { Store, Term } from './store/store.ts';
import { type ServiceEvent, type StatusView, timeOf } from './views.ts';

const FIRST_LOOK_MS = 2000;

export interface ServiceOptions {
  readonly store: Store;
  readonly setup: Setup;
  readonly planner: Planner;
  readonly log: Log;
  /** Default: real time. */
  readonly clock?: Clock;
}

/** One controller process: it stands by until the store lets it lead, and leads until that ends. */
export class Service extends EventEmitter<{
  event: [ServiceEvent];
  round: [Round];
  leading: [];
  planned: [seconds: number];
}> {
  readonly store: Store;
  /** Why the last reload was refused, if it was. */
  configProblem?: string;
  private readonly options: ServiceOptions;
  private readonly clock: Clock;
  private readonly startedAtMs: number;
  /** The newest configuration, and the one whose back end and policy the present round uses. */
  private setup: Setup;
  private inUse: Setup;
  private present?: { readonly leader: Leader; readonly term: Term; open: boolean };
  private url?: string;
  private rounds = 0;

  constructor(options: ServiceOptions) {
    super();
    this.options = options;
    this.store = options.store;
    this.clock = options.clock ?? realClock();
    this.startedAtMs = this.clock.nowMs();
    this.setup = this.inUse = options.setup;
  }

  /** Throws a Refusal on a controller that stands by. */
  get leader(): Leader {
    const leader = this.leading();
    if (leader) return leader;
    const { leader: other, problem = 'no controller leads yet' } = this.store.standing();
    throw new Refusal(
      503,
      `this controller is standing by: ${other === undefined ? problem : `the leader is ${other}`}`,
    );
  }

  status(): StatusView {
    const status = this.ownStatus();
    if (this.configProblem !== undefined) status.alarms.unshift({ kind: 'config', message: this.configProblem });
    return status;
  }

  private ownStatus(): StatusView {
    const leader = this.leading();
    const { leader: other, problem } = this.store.standing();
    const common = {
      policy: this.setup.policy.name,
      now: timeOf(this.clock.nowMs()),
      startedAt: timeOf(this.startedAtMs),
      rounds: this.rounds,
    };
    if (leader) return { role: 'leader', leader: this.url, ...common, ...leaderStatusOf(leader) };
    return {
      role: 'standby',
      leader: other,
      ...common,
      mode: this.setup.mode,
      activity: 'standby',
      hosts: { online: 0, offline: 0, unreachable: 0, maintenance: 0 },
      vms: { running: 0, sleeping: 0 },
      jobs: { waiting: 0, running: 0, sleeping: 0, terminated: 0 },
      unmet: [],
      alarms: problem === undefined ? [] : [{ kind: 'store', message: problem }],
    };
  }

  /** Rules and mode hold at once. The back end and the policy change once the actions under way have ended. */
  async reload(setup: Setup): Promise<void> {
    const unused = this.setup;
    this.setup = setup;
    this.present?.leader.loop.interrupt('the configuration was reloaded');
    if (unused !== this.inUse) await this.retire(unused);
    if (!this.present) await this.adopt();
  }

  /** Resolves after the signal, once nothing is under way, and closes the store and the set-up. Damaged state rejects. */
  async run(url: string, stop: AbortSignal): Promise<void> {
    this.url = url;
    try {
      while (!stop.aborted) {
        const term = await this.store.lead(url, stop);
        if (term) await this.lead(term, url, stop).finally(() => term.resign());
      }
    } finally {
      const { policy, backend } = await this.adopt();
      await Promise.allSettled([policy.close?.(), backend.close(), this.store.close()]);
    }
  }

  private leading(): Leader | undefined {
    try {
      this.present?.term.check();
    } catch {
      return undefined;
    }
    return this.present?.open ? this.present.leader : undefined;
  }

  private async lead(term: Term, url: string, stop: AbortSignal): Promise<void> {
    const { store, clock } = this;
    const { log } = this.options;
    const planner: Planner = (...task) => {
      const startMs = clock.nowMs();
      return this.options.planner(...task).finally(() => this.emit('planned', (clock.nowMs() - startMs) / 1000));
    };
    const state = await State.open(term, store.place).catch((error: unknown) => {
      if (!term.lost.aborted) throw error;
    });
    if (!state) return;
    const leader = new Leader({
      state,
      clock,
      planner,
      log,
      term,
      url,
      shared: store.shared,
      setup: () => this.setup,
      backend: () => this.inUse.backend,
      adopt: () => this.adopt(),
      emit: (event) => void this.emit('event', event),
      onRound: (round) => {
        this.rounds++;
        this.emit('round', round);
      },
    });
    this.present = { leader, term, open: false };
    const over = AbortSignal.any([stop, term.lost]);
    // Requests are checked against the cluster, so they wait for a first look, but not for a host that hangs.
    const looked = new AbortController();
    void leader.sight.look().then(() => looked.abort());
    await sleep(clock, FIRST_LOOK_MS, looked.signal);
    this.present.open = true;
    log.info({ jobs: state.table('jobs').size, mode: leader.context.mode() }, 'leading');
    this.emit('leading');
    try {
      await leader.loop.run(over);
    } finally {
      this.present = undefined;
      await leader.authority.release();
      if (term.lost.aborted && !stop.aborted) log.warn({ reason: messageOf(term.lost.reason) }, 'no longer leading');
    }
  }

  private async adopt(): Promise<Setup> {
    const [old, setup] = [this.inUse, this.setup];
    if (old === setup) return setup;
    if (old.backend !== setup.backend) await this.present?.leader.authority.release();
    this.inUse = setup;
    await this.retire(old);
    return setup;
  }

  private async retire({ policy, backend }: Setup): Promise<void> {
    const kept = [this.setup, this.inUse];
    await Promise.allSettled([
      kept.some((setup) => setup.policy === policy) || policy.close?.(),
      kept.some((setup) => setup.backend === backend) || backend.close(),
    ]);
  }
}
