import { sleep } from '../controller/clock.ts';
import { NO_LOG } from '../controller/context.ts';
import type { LivePlan } from '../controller/dispatch/operations.ts';
import { Engine } from '../controller/engine.ts';
import type { JobReport } from '../controller/jobs/queue.ts';
import { State } from '../controller/state/state.ts';
import type { Cluster } from '../core/cluster.ts';
import { type PolicyRunner, policyRunnerOf } from '../controller/decide/policy-runner.ts';
import type { Planner } from '../controller/decide/plan-with-fallbacks.ts';
import type { PolicyFault, Round } from '../controller/round.ts';
import type { Policy } from '../plugin/policy/policy.ts';
import { expected } from '../rules/input/fault.ts';
import { isMapping } from '../rules/input/values.ts';
import type { Scenario } from '../rules/scenario.ts';
import { randomFor } from './chance.ts';
import { simulatedBackend } from './cluster/backend.ts';
import { playDemand, playOwners, scheduleOutages } from './cluster/disturbances.ts';
import { Lulls } from './lulls.ts';
import { repeatablePlanner } from './repeatable-planner.ts';
import type { ContextSwitch, SimulationResult } from './metrics/result.ts';
import { SimulatedCluster } from './cluster/simulated-cluster.ts';
import { Tally } from './metrics/tally.ts';
import { VirtualClock } from './virtual-clock.ts';
import { measuredFromSeconds, workloadStartSeconds } from './workload/reshape.ts';
import { Workload } from './workload/workload.ts';

const DAY_MS = 86_400_000;
/** For hosts that are lent by the calendar, a run begins on a Monday at midnight, UTC. */
const MONDAY_MS = Date.UTC(2024, 0, 1);

export interface SimulationProgress {
  readonly simulatedSeconds: number;
  readonly jobsEnded: number;
  /** From 0 to 1. */
  readonly fraction: number;
}

export interface SimulateOptions {
  readonly policy: Policy | PolicyRunner;
  /** Default: 1. */
  readonly seed?: number;
  /** What to add to the result for a report: the time series, and at most this many context switches from the start. */
  readonly record?: { readonly series?: boolean; readonly switches?: number };
  /** Aborting ends the run with the figures so far. */
  readonly signal?: AbortSignal;
  /** Called once for each job that leaves the queue, terminated or refused. */
  readonly onJobEnded?: (report: JobReport) => void;
  readonly onRound?: (round: Round) => void;
  /** Called when one of the policy's plans has ended, with the cluster as it is then. */
  readonly onSwitch?: (contextSwitch: ContextSwitch, cluster: Cluster) => void;
  readonly onProgress?: (progress: SimulationProgress) => void;
}

/** Runs the production engine on a simulated cluster, in virtual time. */
export async function simulate(scenario: Scenario, options: SimulateOptions): Promise<SimulationResult> {
  if (!isMapping(options.policy)) throw expected('a policy, such as policies.fcfs', options.policy, ['policy']);
  return new Simulation(scenario, options).run();
}

class Simulation {
  private readonly scenario: Scenario;
  private readonly options: SimulateOptions;
  private readonly seed: number;
  private readonly clock = new VirtualClock();
  private readonly tally = new Tally();
  private readonly switches: ContextSwitch[] = [];
  private readonly over = new AbortController();
  private readonly cluster: SimulatedCluster;
  private readonly workload: Workload;
  private readonly engine: Engine;
  private readonly planner: Planner;
  /** The run lasts at least this long, even if its jobs end sooner. */
  private readonly leastSeconds: number;
  private readonly lulls?: Lulls;
  private planningTimeSpent = false;
  private result?: SimulationResult;
  private failure?: { readonly error: unknown };

  constructor(scenario: Scenario, options: SimulateOptions) {
    const { clock } = this;
    const seed = options.seed ?? 1;
    this.scenario = scenario;
    this.options = options;
    this.seed = seed;
    this.planner = repeatablePlanner(scenario.planner, seed);
    const traced = scenario.demand?.reduce((most, { cpu, stepSeconds }) => Math.max(most, cpu.length * stepSeconds), 0);
    this.leastSeconds = scenario.durationSeconds ?? traced ?? 0;

    const wake = (): void => {
      this.lulls?.noteChange();
      this.engine.loop.wake();
    };
    this.cluster = new SimulatedCluster(scenario, clock, seed);
    this.workload = new Workload(scenario, {
      cluster: this.cluster,
      clock,
      seed,
      onChange: wake,
      onEnded: options.onJobEnded,
    });
    playDemand(this.cluster, scenario, clock);
    playOwners(this.cluster, scenario, clock, seed);
    scheduleOutages(this.cluster, scenario, clock, seed, wake);

    const runner = policyRunnerOf(options.policy);
    const draws = randomFor(seed, 'policy');
    const ask: PolicyRunner['ask'] = (question) =>
      clock.hold(runner.ask({ ...question, seed: draws.below(2 ** 32), signals: scenario.signals }));
    const { rules = [], ...wishes } = scenario.goal ?? {};
    this.engine = new Engine({
      state: new State(),
      clock,
      planner: this.plan,
      log: NO_LOG,
      holder: 'a simulation',
      epochMs: MONDAY_MS,
      queue: this.workload,
      setup: {
        backend: simulatedBackend(this.cluster, { isPlain: true }),
        policy: { name: runner.name, ask },
        loop: scenario.loop ?? {},
        mode: 'auto',
        rules,
        wishes,
        templates: new Map(),
        limits: { jobs: 0, vmsPerJob: 0, history: 1 },
        // The planner is bounded by work.
        timeLimitMs: Infinity,
        planLifetimeMs: 0,
      },
      onError: (error) => {
        this.failure ??= { error };
        this.over.abort();
      },
    });
    this.engine.context.events
      .on('round', (round) => this.afterRound(round))
      .on('operationEnded', ({ action }) => this.tally.noteAction(action))
      .on('planEnded', (plan) => this.afterPlan(plan));
    // Lending and the windows for moves follow the calendar and the owners, which no gauge shows.
    const hasCalendar = scenario.loop?.moveWindows || scenario.cluster.hosts.some(({ lend }) => lend);
    if (scenario.loop?.intervalSeconds === undefined && !hasCalendar) this.lulls = this.watchForLulls();
  }

  private watchForLulls(): Lulls {
    const { engine } = this;
    const usual = engine.context.setup();
    const lulls = new Lulls(this.clock, (intervalSeconds) => {
      const setup = intervalSeconds === undefined ? usual : { ...usual, loop: { ...usual.loop, intervalSeconds } };
      queueMicrotask(() => void engine.reload(setup));
    });
    this.cluster.meter.onChange = lulls.noteChange;
    engine.context.events.on('operation', lulls.noteChange);
    return lulls;
  }

  async run(): Promise<SimulationResult> {
    const { clock, scenario } = this;
    if (this.leastSeconds > 0) {
      clock.after(this.leastSeconds * 1000, () => {
        if (this.isDone()) this.end('finished');
        else if (scenario.durationSeconds !== undefined) this.end('timeUp');
      });
    }
    this.scheduleMeasuring();
    this.watchForStall(-1);
    await clock.run(this.engine.run(this.over.signal));
    if (this.failure) throw this.failure.error;
    return this.result!;
  }

  private scheduleMeasuring(): void {
    const { clock, scenario, tally } = this;
    const { meter } = this.cluster;
    const [startSeconds, fromSeconds] = [workloadStartSeconds(scenario), measuredFromSeconds(scenario)];
    if (startSeconds > 0) clock.after(startSeconds * 1000, () => meter.restart());
    if (fromSeconds === 0) return;
    clock.after(fromSeconds * 1000, () => {
      meter.restartTotals();
      tally.restart();
    });
  }

  private readonly plan: Planner = async (cluster, goal, options) => {
    const { physics } = this.scenario;
    const result = await this.clock.hold(this.planner(cluster, goal, options));
    if (physics?.planningSeconds && !physics.instant && result.plan?.actions.length && !this.planningTimeSpent) {
      this.planningTimeSpent = true;
      await sleep(this.clock, physics.planningSeconds * 1000);
    }
    return result;
  };

  private afterRound(round: Round): void {
    if (this.result) return;
    this.planningTimeSpent = false;
    this.tally.noteRound(round);
    this.lulls?.noteRound();
    this.options.onRound?.(round);
    if (round.policyFault) this.end('policyFault', round.policyFault);
    else this.takeStock();
  }

  private afterPlan(plan: LivePlan): void {
    if (this.result) return;
    const contextSwitch = this.tally.notePlan(plan, this.clock.nowMs());
    if (contextSwitch && this.switches.length < (this.options.record?.switches ?? 0)) this.switches.push(contextSwitch);
    if (contextSwitch) this.options.onSwitch?.(contextSwitch, this.engine.observer.latest!.cluster);
    this.takeStock();
  }

  private takeStock(): void {
    const { signal, onProgress } = this.options;
    onProgress?.({
      simulatedSeconds: this.clock.nowMs() / 1000,
      jobsEnded: this.workload.ended,
      fraction: this.fraction(),
    });
    if (signal?.aborted) this.end('stopped');
    else if (this.isDone()) this.end('finished');
  }

  private fraction(): number {
    const { jobs = [], durationSeconds } = this.scenario;
    const ofTime = this.leastSeconds > 0 ? this.clock.nowMs() / 1000 / this.leastSeconds : 1;
    const ofJobs = durationSeconds === undefined && jobs.length > 0 ? this.workload.ended / jobs.length : 1;
    return Math.min(1, ofTime, ofJobs);
  }

  private isDone(): boolean {
    return this.workload.ended === (this.scenario.jobs?.length ?? 0) && this.clock.nowMs() >= this.leastSeconds * 1000;
  }

  /** A policy may never start a job, or restart one for ever. Either way the work done reaches no new height. */
  private watchForStall(mostWorkMs: number): void {
    // A host that is lent at weekends may be worth a week's wait.
    const days = this.scenario.cluster.hosts.some(({ lend }) => lend?.windows) ? 8 : 1;
    this.clock.after(days * DAY_MS, () => {
      const { workDoneMs, allSubmitted } = this.workload;
      const expectsNothing = allSubmitted && this.clock.nowMs() >= this.leastSeconds * 1000;
      if (workDoneMs <= mostWorkMs) this.end('stalled');
      else this.watchForStall(expectsNothing ? workDoneMs : -1);
    });
  }

  /** The figures are taken now. Operations that are under way then run out, unrecorded. */
  private end(ending: SimulationResult['ending'], policyFault?: PolicyFault): void {
    const { record, policy } = this.options;
    this.result ??= {
      policy: policy.name,
      seed: this.seed,
      ending,
      ...(policyFault && { policyFault }),
      ...this.tally.figures(this.scenario, this.cluster, this.workload.close(), this.clock.nowMs() / 1000),
      ...(record?.series && { series: this.cluster.meter.series() }),
      ...(record?.switches !== undefined && { switches: this.switches }),
    };
    // Not in the middle of what the engine is telling.
    queueMicrotask(() => this.over.abort());
  }
}
