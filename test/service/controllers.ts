/** The production service in virtual time, on one store, with controllers that can be killed or frozen at any step. */
import { policies } from '../../scheduling-policies/index.ts';
import { sleep } from '../../src/controller/clock.ts';
import type { Setup } from '../../src/controller/context.ts';
import { policyRunnerOf } from '../../src/controller/decide/policy-runner.ts';
import { validate } from '../../src/formats/validate.ts';
import { plan } from '../../src/planner/plan.ts';
import { jobSpecSchema } from '../../src/service/job-file.ts';
import { Service } from '../../src/service/service.ts';
import { StoreFull } from '../../src/service/store/store.ts';
import { jobViewOf } from '../../src/service/views/jobs.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';

export const OPERATOR = { name: 'operator', role: 'operator' } as const;
/** Makes a call one before and after which its controller can die, or stand still. */
export type Mortal = (work: (...args: any[]) => any) => (...args: any[]) => Promise<any>;

const never = new Promise<never>(() => {});
const WORK = { iterations: 300, solves: 0, failsPerSolve: 0 };

export abstract class Controllers {
  readonly clock = new VirtualClock();
  readonly records = new Map<string, string>();
  readonly errors: string[] = [];
  readonly logged: string[] = [];
  /** The log with its times and fields, for whoever looks into a failure. */
  readonly trace: string[] = [];
  isFull = false;
  /** The controller dies at this step: just before a write or an operation, or just after it. */
  crashAtStep = Infinity;
  steps = 0;
  /** How often the planner was given its whole budget, and how long each of its calls takes. */
  searches = 0;
  planningMs = 0;
  service!: Service;
  setup!: Setup;
  /** False from the end of one controller until the next one leads. */
  isLed = false;
  kill = () => {};
  /** The controller stands still, as under SIGSTOP, and then goes on without having noticed. */
  freeze = (_seconds: number) => {};
  stop = async () => {};
  settings;
  private term?: object;

  constructor(settings: Partial<Setup>) {
    this.settings = settings;
  }

  /** Each controller opens a back end of its own. */
  protected abstract openBackend(mortal: Mortal): any;

  run(story: () => Promise<void>) {
    return this.clock.run(this.start().then(story));
  }

  /** Starts a controller, which deposes any other. */
  async start() {
    let alive = true;
    let thaw: Promise<void> | undefined;
    const lost = new AbortController();
    const kill = (this.kill = () => {
      this.log({}, 'the controller is killed');
      alive = this.isLed = false;
    });
    this.freeze = (seconds) => {
      this.log({ seconds }, 'the controller is frozen');
      this.isLed = false;
      thaw = this.pass(seconds).then(() => {
        thaw = undefined;
        this.clock.after(2000, () => lost.abort(new Error('its lease has run out')));
      });
    };
    const step = async () => {
      if (alive && term === this.term && ++this.steps === this.crashAtStep) {
        kill();
        this.clock.after(1000, () => void this.start());
      }
      if (!alive || thaw) await (alive ? thaw : never);
    };
    const mortal: Mortal =
      (work) =>
      async (...args) => {
        await step();
        const result = await work(...args);
        await step();
        return result;
      };
    const check = () => {
      if (term !== this.term) throw new Error('another controller has taken over');
    };
    const read = async () => new Map(this.records);
    const write = mortal((writes) => {
      check();
      if (this.isFull) throw new StoreFull('the disk is full');
      for (const [key, text] of writes) {
        if (text === undefined) this.records.delete(key);
        else this.records.set(key, text);
      }
    });
    const term = { read, write, check, mostWrites: 100, lost: lost.signal, async resign() {} };
    this.term = term;
    this.isLed = false;
    this.setup = {
      backend: this.openBackend(mortal),
      policy: policyRunnerOf(policies.priority),
      loop: {},
      mode: 'auto',
      rules: [],
      templates: new Map([['small', { definition: '600', vcpus: 1, memoryMiB: 1024 }]]),
      limits: { jobs: 100, vmsPerJob: 10, history: 100 },
      timeLimitMs: 1000,
      planLifetimeMs: 900_000,
      ...this.settings,
    };
    const log = (fields: object, message: string) => alive && term === this.term && this.log(fields, message);
    const lead = () => (term === this.term ? Promise.resolve(term) : never);
    const service = new Service({
      setup: this.setup,
      clock: {
        nowMs: () => this.clock.nowMs(),
        after: (delayMs, callback) => {
          let isWanted = true;
          const fire = () => alive && isWanted && callback();
          const cancel = this.clock.after(delayMs, () => (thaw ? void thaw.then(fire) : fire()));
          return () => ((isWanted = false), cancel());
        },
      },
      store: { place: 'memory', shared: false, lead, standing: () => ({}), read, async close() {} },
      planner: async (cluster, goal, options) => {
        if (!options.work) this.searches++;
        const bounded = { work: WORK, ...options, timeLimitMs: undefined, maxTimeMs: undefined };
        let result = await this.clock.hold(plan(cluster, goal, bounded));
        // A real controller searches on for seconds while it has no plan.
        if (result.outcome === 'unsolved' && !options.work)
          result = await this.clock.hold(plan(cluster, goal, { ...bounded, work: { ...WORK, iterations: 20_000 } }));
        if (this.planningMs > 0) await mortal(() => sleep(this.clock, this.planningMs))();
        return result;
      },
      log: { info: log, warn: log, error: (fields: any, message) => this.errors.push(fields.err?.stack ?? message) },
    });
    const over = new AbortController();
    const leading = new Promise<void>((resolve) => service.once('leading', resolve));
    const running = service.run('here', over.signal);
    this.stop = () => ((this.isLed = false), over.abort(), running);
    await leading;
    if (alive && term === this.term) Object.assign(this, { service, isLed: true });
  }

  log(fields: object, message: string) {
    this.logged.push(message);
    this.trace.push(`${+(this.clock.nowMs() / 1000).toFixed(1)} ${message} ${JSON.stringify(fields)}`);
  }

  get engine() {
    return this.service.engine;
  }

  async submit(file: object, key?: string) {
    return this.engine.jobs.submit(validate(jobSpecSchema, file), OPERATOR, key);
  }

  alarms() {
    return this.service.status().alarms.map(({ message }) => message);
  }

  job(name: string) {
    return jobViewOf(this.engine, this.engine.jobs.get(name));
  }

  pass(seconds: number) {
    return sleep(this.clock, seconds * 1000);
  }

  async until<T>(probe: () => T, mostSeconds = 5000) {
    for (let seconds = 0; seconds < mostSeconds; seconds++, await this.pass(1)) {
      const found = probe();
      if (found) return found as NonNullable<T>;
    }
    throw new Error(`Still not ${probe.toString()}: ${JSON.stringify(this.service.status())}`);
  }

  untilJob(name: string, state: string) {
    return this.until(() => this.job(name).state === state);
  }

  pending() {
    return this.until(
      () => this.service.status().plan?.state === 'pending' && this.service.status().plan,
    ) as Promise<any>;
  }
}
