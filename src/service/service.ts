import { EventEmitter } from 'node:events';
import { hostname } from 'node:os';
import type { AlarmChange } from '../controller/alarms.ts';
import { type Clock, messageOf, realClock, sleep, timeOf } from '../controller/clock.ts';
import { type Log, Refusal, type Setup } from '../controller/context.ts';
import type { Planner } from '../controller/decide/plan-with-fallbacks.ts';
import type { OperationRow } from '../controller/dispatch/operations.ts';
import { Engine } from '../controller/engine.ts';
import type { Round } from '../controller/round.ts';
import { openState } from './store/migrations.ts';
import type { Store, Term } from './store/store.ts';
import { engineStatusOf } from './views/cluster.ts';
import { jobViewOf } from './views/jobs.ts';
import { actionViewOf, planViewOf } from './views/plans.ts';
import type { ServiceEvent, StatusView } from './views/schemas.ts';

const FIRST_LOOK_MS = 2000;

export interface ServiceOptions {
  readonly store: Store;
  readonly setup: Setup;
  readonly planner: Planner;
  readonly log: Log;
  /** Default: real time. */
  readonly clock?: Clock;
  /** Who others are told holds the hosts. Default: the controller, with its URL. */
  readonly holder?: string;
}

/** One controller process: it stands by until the store lets it lead, and runs an engine until that ends. */
export class Service extends EventEmitter<{
  event: [ServiceEvent];
  round: [Round];
  operationEnded: [OperationRow];
  alarm: [AlarmChange];
  leading: [];
  planned: [seconds: number];
}> {
  readonly store: Store;
  readonly clock: Clock;
  /** Why the last reload was refused, if it was. */
  private configProblem?: string;
  private readonly options: ServiceOptions;
  private readonly startedAtMs: number;
  private setup: Setup;
  /** Set-ups that were replaced, until what still uses them has ended. */
  private readonly retiring = new Set<Promise<void>>();
  private present?: { readonly engine: Engine; readonly term: Term; open: boolean };
  private url?: string;
  private rounds = 0;

  constructor(options: ServiceOptions) {
    super();
    this.options = options;
    this.store = options.store;
    this.clock = options.clock ?? realClock();
    this.startedAtMs = this.clock.nowMs();
    this.setup = options.setup;
  }

  /** Throws a Refusal on a controller that stands by. */
  get engine(): Engine {
    const engine = this.leading();
    if (engine) return engine;
    const { leader, problem = 'no controller leads yet' } = this.store.standing();
    throw new Refusal(
      503,
      `this controller is standing by: ${leader === undefined ? problem : `the leader is ${leader}`}`,
    );
  }

  status(): StatusView {
    const status = this.ownStatus();
    if (this.configProblem !== undefined) status.alarms.unshift({ kind: 'config', message: this.configProblem });
    return status;
  }

  setConfigProblem(problem: string | undefined): void {
    const before = this.configProblem;
    this.configProblem = problem;
    if (problem === before) return;
    if (before !== undefined) this.emit('alarm', { status: 'cleared', message: before });
    if (problem !== undefined) this.emit('alarm', { status: 'raised', message: problem });
  }

  /** It holds at once. The old back end and policy are closed once the work under way no longer needs them. */
  reload(setup: Setup): void {
    const { policy, backend } = this.setup;
    this.setup = setup;
    const retire = async (): Promise<void> => {
      await this.present?.engine.reload(setup);
      await Promise.allSettled([
        policy === this.setup.policy || policy?.close?.(),
        backend === this.setup.backend || backend.close(),
      ]);
      this.retiring.delete(retired);
    };
    const retired = retire();
    this.retiring.add(retired);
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
      const { policy, backend } = this.setup;
      await Promise.allSettled([...this.retiring, policy?.close?.(), backend.close(), this.store.close()]);
    }
  }

  private ownStatus(): StatusView {
    const engine = this.leading();
    const { leader, problem } = this.store.standing();
    const common = {
      policy: this.setup.policy?.name ?? 'none',
      now: timeOf(this.clock.nowMs()),
      startedAt: timeOf(this.startedAtMs),
      rounds: this.rounds,
    };
    if (engine) return { role: 'leader', leader: this.url, ...common, ...engineStatusOf(engine) };
    return {
      role: 'standby',
      leader,
      ...common,
      mode: this.setup.mode,
      activity: 'standby',
      hosts: { online: 0, offline: 0, unreachable: 0, maintenance: 0 },
      vms: { running: 0, sleeping: 0 },
      jobs: { waiting: 0, running: 0, sleeping: 0, terminated: 0 },
      plans: [],
      unmet: [],
      alarms: problem === undefined ? [] : [{ kind: 'store', message: problem }],
    };
  }

  private leading(): Engine | undefined {
    try {
      this.present?.term.check();
    } catch {
      return undefined;
    }
    return this.present?.open ? this.present.engine : undefined;
  }

  private async lead(term: Term, url: string, stop: AbortSignal): Promise<void> {
    const { store, clock } = this;
    const { log, holder = `vmshift serve at ${url} on ${hostname()}` } = this.options;
    const planner: Planner = (...task) => {
      const startMs = clock.nowMs();
      return this.options.planner(...task).finally(() => this.emit('planned', (clock.nowMs() - startMs) / 1000));
    };
    const state = await openState(term, store.place).catch((error: unknown) => {
      if (!term.lost.aborted) throw error;
    });
    if (!state) return;
    const checkLeading = (): void => term.check();
    const engine = new Engine({
      state,
      clock,
      planner,
      log,
      url,
      holder,
      checkLeading,
      shared: store.shared,
      setup: this.setup,
    });
    const present = (this.present = { engine, term, open: false as boolean });
    this.relay(engine);
    // Requests are checked against the cluster, so they wait for a first look, but not for a host that hangs.
    const looked = new AbortController();
    engine.context.events.once('observation', () => looked.abort());
    const running = engine.run(AbortSignal.any([stop, term.lost]));
    await sleep(clock, FIRST_LOOK_MS, looked.signal);
    present.open = true;
    log.info({ jobs: state.table('jobs').size, mode: engine.context.mode() }, 'leading');
    this.emit('leading');
    try {
      await running;
    } finally {
      this.present = undefined;
      if (term.lost.aborted && !stop.aborted) log.warn({ reason: messageOf(term.lost.reason) }, 'no longer leading');
    }
  }

  private relay(engine: Engine): void {
    const tell = (event: ServiceEvent): unknown => this.emit('event', event);
    engine.context.events
      .on('observation', () => tell({ type: 'hosts', data: {} }))
      .on('job', (job) => tell({ type: 'job', data: jobViewOf(engine, job) }))
      .on('plan', (record) => tell({ type: 'plan', data: planViewOf(record) }))
      .on('operation', ({ action, plan }) =>
        tell({ type: 'action', data: { plan: plan.record.id, ...actionViewOf(action) } }),
      )
      .on('operationEnded', (row) => this.emit('operationEnded', row))
      .on('notice', ({ atMs, ...notice }) => tell({ type: 'notice', data: { at: timeOf(atMs), ...notice } }))
      .on('alarm', (change) => this.emit('alarm', change))
      .on('round', (round) => {
        this.rounds++;
        this.emit('round', round);
        tell({ type: 'jobs', data: {} });
      });
  }
}
