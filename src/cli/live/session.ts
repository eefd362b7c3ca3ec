import { hostname, userInfo } from 'node:os';
import { deadline } from '../../plugin/backend/failures.ts';
import type { Execution } from '../../controller/execution.ts';
import { execute } from '../../controller/executor.ts';
import { defaultDeadlineMs } from '../../controller/operator.ts';
import type { Cluster } from '../../core/cluster.ts';
import type { Plan } from '../../core/plan.ts';
import type { PlanOptions, PlanResult } from '../../planner/options.ts';
import type { Backend } from '../../plugin/backend/backend.ts';
import type { Driver } from '../../plugin/backend/driver.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { compile } from '../../rules/compile.ts';
import { withDefaultRules } from '../../rules/defaults.ts';
import type { Goal } from '../../rules/goal.ts';
import type { Config } from '../../config/schema.ts';
import { CommandFailure, EXIT } from '../exit.ts';
import { failureText, planText } from '../plan-text.ts';
import { layoutOf, Prompt, refuseUnnamedStops } from './consent.ts';
import { Detours } from './detours.ts';
import type { ActingFlags } from './options.ts';
import { note, print, progressPrinter, unreachableLines, whereaboutsLines } from './report.ts';
import { withCluster } from './sources.ts';

/** What a command wants. It is asked again, with a fresh cluster, after every setback. */
export interface Intent {
  task(cluster: Cluster): { cluster: Cluster; goal: Goal };
  search(cluster: Cluster, goal: Goal, options: PlanOptions): Promise<PlanResult>;
  /** Leaves a plan without actions unshown. */
  readonly quietWhenEmpty?: boolean;
  /** What the operator should know before saying yes to the last task's plan. */
  remarks?(): string[];
}

const MOST_ROUNDS = 10;
/** The duration model knows nothing of the size of disks. */
const COPY_DEADLINE_MS = 12 * 3_600_000;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** One command that may change a cluster: it plans, shows, asks, executes and plans again. */
export class Session {
  /** Those that a controller which only observes was given through its API. */
  controllerRules: readonly Rule[] = [];
  readonly config: Config;
  readonly backend: Backend;
  readonly #flags: ActingFlags;
  readonly #stop = new AbortController();
  readonly #cancel = new AbortController();
  readonly #prompt = new Prompt();
  readonly #noted = new Set<string>();
  #hasActed = false;
  #hasOfferedRepair = false;

  private constructor(config: Config, backend: Backend, flags: ActingFlags) {
    this.config = config;
    this.backend = backend;
    this.#flags = flags;
  }

  /** Holds the cluster's claim while `work` runs. If that fails after acting, says where every VM is. */
  static run(command: string, flags: ActingFlags, work: (session: Session) => Promise<void>): Promise<void> {
    return withCluster(flags, async (backend, config) => {
      if (config.driver === undefined && !flags['dry-run']) {
        throw new CommandFailure(
          `metrics only show a cluster. To ${command}, add a driver. To see the plan, add --dry-run.`,
          EXIT.badInput,
        );
      }
      const session = new Session(config, backend, flags);
      const holder = `vmshift ${command} (${userInfo().username}@${hostname()}, process ${process.pid})`;
      const claim = flags['dry-run'] ? undefined : await backend.claim?.(holder);
      if (claim && !claim.ok) throw new CommandFailure(`nothing was changed: ${claim.message}`);
      claim?.lost.addEventListener('abort', () => session.#stop.abort(claim.lost.reason));
      const onSignal = (): void => session.#interrupt();
      for (const signal of SIGNALS) process.on(signal, onSignal);
      try {
        await work(session);
      } catch (error) {
        if (session.#hasActed) print('', ...whereaboutsLines(await backend.monitor.observe(deadline(60_000))));
        throw error;
      } finally {
        for (const signal of SIGNALS) process.off(signal, onSignal);
        session.#prompt.close();
        await claim?.release();
      }
    });
  }

  /** Aborted by Ctrl-C, or when the claim is lost. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Aborted by a second Ctrl-C. */
  get cancelled(): AbortSignal {
    return this.#cancel.signal;
  }

  #interrupt(): void {
    if (this.signal.aborted) {
      note('Cancelling the migrations under way. Their VMs go on running where they were.');
      return this.#cancel.abort(new Error('interrupted twice'));
    }
    note('Interrupted: nothing new is started, and what is under way goes on. Interrupt again to cancel migrations.');
    this.#stop.abort(new Error('interrupted'));
  }

  throwIfStopped(): void {
    if (this.signal.aborted) throw new CommandFailure(`stopped: ${(this.signal.reason as Error).message}`);
  }

  noteOnce(line: string): void {
    if (!this.#noted.has(line)) note(line);
    this.#noted.add(line);
  }

  async observe(): Promise<Cluster> {
    const cluster = await this.backend.monitor.observe(this.signal);
    this.throwIfStopped();
    for (const line of unreachableLines(cluster)) this.noteOnce(line);
    return cluster;
  }

  /** Returns only on a yes. */
  async confirm(question: string): Promise<void> {
    const answer = this.#flags.yes || (await this.#prompt.ask(question, this.signal));
    this.throwIfStopped();
    if (answer) return;
    const outcome = this.#hasActed ? 'nothing more was changed' : 'nothing was changed';
    throw new CommandFailure(
      answer === false ? `${outcome}.` : `${outcome}: there was no answer. To go ahead without one, add --yes.`,
    );
  }

  /** Resolves to why the goal is met only in part, if it is. */
  async reach(intent: Intent): Promise<CommandFailure | undefined> {
    const detours = new Detours();
    await this.#offerRepair();
    for (let round = 1; round <= MOST_ROUNDS; round++) {
      const observed = await this.observe();
      const { cluster, plan, shortfall } = await this.#propose(intent, observed, detours);
      if (plan.actions.length === 0 || this.#flags['dry-run']) return shortfall;
      await this.confirm('Carry out this plan?');
      if (!this.#flags.yes && ((await this.#repair()) || layoutOf(await this.observe()) !== layoutOf(observed))) {
        note('The cluster has changed since that plan was made. Planning again.');
        continue;
      }
      this.#hasActed = true;
      const { status, results, leftPaused } = await this.#execute(plan, cluster);
      if (leftPaused.length > 0)
        throw new CommandFailure(`could not unpause ${leftPaused.join(', ')}. Do that by hand.`);
      if (status === 'done') return shortfall;
      this.throwIfStopped();
      for (const result of results) detours.record(result);
      await this.#repair();
      note('Planning again, from where the VMs are now.');
    }
    throw new CommandFailure(`gave up after ${MOST_ROUNDS} plans.`);
  }

  async #propose(
    intent: Intent,
    observed: Cluster,
    detours: Detours,
  ): Promise<{ cluster: Cluster; plan: Plan; shortfall?: CommandFailure }> {
    const around = detours.applyTo(observed);
    const { cluster, goal: asked } = intent.task(around.cluster);
    const goal = {
      ...asked,
      rules: withDefaultRules([...(asked.rules ?? []), ...this.config.rules, ...this.controllerRules, ...around.bans]),
    };
    const onIgnored = (what: string): void => this.noteOnce(`A rule names the ${what}, which the cluster lacks.`);
    const problem = compile(cluster, goal, 'cost', { live: true, onIgnored });
    refuseUnnamedStops(problem, goal);

    // One VM that has failed everywhere is no reason to abandon the rest of what was agreed.
    const bestEffort = this.#flags['best-effort'] || detours.any;
    const options = { live: true, bestEffort, timeLimitMs: this.#flags['time-limit'], signal: this.signal };
    const result = await intent.search(cluster, goal, options);
    this.throwIfStopped();
    const shortfall =
      result.outcome === 'planned'
        ? undefined
        : new CommandFailure(
            (detours.any ? 'after the failures above, ' : '') + failureText(result.outcome, result.explanation),
            detours.any ? EXIT.failed : EXIT[result.outcome],
          );
    if (!result.plan) throw shortfall!;
    if (result.plan.actions.length > 0 || !intent.quietWhenEmpty) console.log(planText(problem, result.plan));
    if (result.plan.actions.length > 0 || this.#flags['dry-run'])
      for (const line of intent.remarks?.() ?? []) print(line);
    return { cluster, plan: result.plan, shortfall };
  }

  /** A VM that a killed command left frozen would otherwise stand in the way of every plan. */
  async #offerRepair(): Promise<void> {
    if (!this.backend.recover || this.#flags['dry-run'] || this.#hasOfferedRepair) return;
    this.#hasOfferedRepair = true;
    if (!this.#flags.yes) {
      const { hosts, vms } = await this.observe();
      const silent = new Set(hosts.filter(({ state }) => state !== 'online').map(({ name }) => name));
      const frozen = vms.filter(({ frozen, host }) => frozen !== undefined && !silent.has(host!));
      for (const vm of frozen) note(`${vm.name} is left alone: ${vm.frozen}`);
      const question = 'Finish or undo what an earlier command left half done, if anything?';
      if (frozen.length === 0 || !(await this.#prompt.ask(question, this.signal))) return;
    }
    await this.#repair();
  }

  /** True if it changed anything. */
  async #repair(): Promise<boolean> {
    const repairs = (await this.backend.recover?.(this.signal)) ?? [];
    for (const { vm, result, message } of repairs)
      this.noteOnce(`A half-done operation on ${vm} is ${result}: ${message}`);
    return repairs.some(({ result }) => result !== 'pending');
  }

  #execute(plan: Plan, cluster: Cluster): Promise<Execution> {
    const driver: Driver = {
      execute: (operation, { signal, onProgress }) =>
        this.backend.driver.execute(operation, {
          signal: operation.kind === 'migrate' ? AbortSignal.any([signal, this.cancelled]) : signal,
          onProgress,
        }),
    };
    return execute(plan, {
      driver,
      monitor: this.backend.monitor,
      cluster,
      signal: this.signal,
      onEvent: progressPrinter(plan.actions.length),
      deadlineMs: (operation, estimateSeconds) => {
        const isCopy = operation.kind === 'migrate' && operation.method === 'copyStorage';
        const usual = isCopy ? COPY_DEADLINE_MS : defaultDeadlineMs(operation, estimateSeconds);
        return operation.kind === 'unpause' ? usual : (this.#flags.deadline ?? usual);
      },
    });
  }
}
