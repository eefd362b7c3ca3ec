import { sleep } from '../controller/clock.ts';
import { Controller } from '../controller/controller.ts';
import { type Decider, deciderOf } from '../controller/decider.ts';
import type { Planner } from '../controller/deliberation.ts';
import type { PolicyFault, Round } from '../controller/round.ts';
import type { Policy } from '../plugin/policy/policy.ts';
import type { Scenario } from '../rules/scenario.ts';
import { playDemand, playOwners, scheduleOutages } from './disturbances.ts';
import { repeatablePlanner } from './repeatable-planner.ts';
import type { ContextSwitch, SimulationResult } from './result.ts';
import { SimulatedCluster } from './simulated-cluster.ts';
import { Tally } from './tally.ts';
import { VirtualClock } from './virtual-clock.ts';
import { Workload } from './workload.ts';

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
  readonly policy: Policy | Decider;
  /** Default: 1. */
  readonly seed?: number;
  /** What to add to the result for a report: the time series, and at most this many context switches from the start. */
  readonly record?: { readonly series?: boolean; readonly switches?: number };
  /** Aborting ends the run with the figures so far. */
  readonly signal?: AbortSignal;
  /** Each is called after a round, and `onSwitch` only if the round executed a plan. */
  readonly onRound?: (round: Round) => void;
  readonly onSwitch?: (contextSwitch: ContextSwitch) => void;
  readonly onProgress?: (progress: SimulationProgress) => void;
}

/** Runs the production loop, planner and executor on a simulated cluster, in virtual time. */
export function simulate(scenario: Scenario, options: SimulateOptions): Promise<SimulationResult> {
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
  private readonly controller: Controller;
  private readonly planner: Planner;
  /** The run lasts at least this long, even if its jobs end sooner. */
  private readonly leastSeconds: number;
  private planningTimeSpent = false;
  private result?: SimulationResult;

  constructor(scenario: Scenario, options: SimulateOptions) {
    const { clock } = this;
    const seed = options.seed ?? 1;
    this.scenario = scenario;
    this.options = options;
    this.seed = seed;
    this.planner = repeatablePlanner(scenario.planner, seed);
    const traced = scenario.demand?.reduce((most, { cpu, stepSeconds }) => Math.max(most, cpu.length * stepSeconds), 0);
    this.leastSeconds = scenario.durationSeconds ?? traced ?? 0;

    const wake = (): void => this.controller.wake();
    this.cluster = new SimulatedCluster(scenario, clock, seed);
    this.workload = new Workload(scenario, { cluster: this.cluster, clock, seed, onChange: wake });
    playDemand(this.cluster, scenario, clock);
    playOwners(this.cluster, scenario, clock, seed);
    scheduleOutages(this.cluster, scenario, clock, seed, wake);

    const decider = deciderOf(options.policy);
    this.controller = new Controller({
      clock,
      monitor: this.cluster,
      driver: this.cluster,
      checkpointer: this.cluster.checkpointer,
      epochMs: MONDAY_MS,
      queue: this.workload,
      policy: { name: decider.name, ask: (question) => clock.hold(decider.ask(question)) },
      planner: this.plan,
      operatorGoal: () => scenario.goal ?? {},
      settings: scenario.loop,
      onEvent: (event) => this.tally.noteEvent(event),
    });
  }

  async run(): Promise<SimulationResult> {
    const { clock, scenario } = this;
    if (this.leastSeconds > 0) {
      clock.after(this.leastSeconds * 1000, () => {
        if (this.isDone()) this.end('finished');
        else if (scenario.durationSeconds !== undefined) this.end('timeUp');
      });
    }
    this.watchForStall(-1);
    await clock.run(this.controller.run(this.over.signal, (round) => this.afterRound(round)));
    return this.result!;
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
    const { record, signal, onRound, onSwitch, onProgress } = this.options;
    const nowMs = this.clock.nowMs();
    this.planningTimeSpent = false;
    this.workload.acknowledge(round.jobs);
    const contextSwitch = this.tally.noteRound(round, nowMs);
    if (contextSwitch && this.switches.length < (record?.switches ?? 0)) this.switches.push(contextSwitch);

    onRound?.(round);
    if (contextSwitch) onSwitch?.(contextSwitch);
    onProgress?.({ simulatedSeconds: nowMs / 1000, jobsEnded: this.workload.ended, fraction: this.fraction() });

    if (round.policyFault) this.end('policyFault', round.policyFault);
    else if (signal?.aborted) this.end('stopped');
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
    this.over.abort();
  }
}
