/** The production service on a simulated cluster in virtual time, with controllers that can be killed at any step. */
import { it } from 'vitest';
import { policies } from '../../scheduling-policies/index.ts';
import { sleep } from '../../src/controller/clock.ts';
import { policyRunnerOf } from '../../src/controller/decide/policy-runner.ts';
import { validate } from '../../src/formats/validate.ts';
import { plan } from '../../src/planner/plan.ts';
import type { Setup } from '../../src/controller/context.ts';
import { jobSpecSchema } from '../../src/service/job-file.ts';
import { jobViewOf } from '../../src/service/views/jobs.ts';
import { Service } from '../../src/service/service.ts';
import { StoreFull } from '../../src/service/store/store.ts';
import { simulatedBackend } from '../../src/simulator/cluster/backend.ts';
import { SimulatedCluster } from '../../src/simulator/cluster/simulated-cluster.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';

export const OPERATOR = { name: 'operator', role: 'operator' } as const;
export const host = (name: string, cpu = 2) => ({ name, state: 'online', cpu, memoryMiB: 4096, powerControl: false });
export const vm = (name: string, on?: string, more = {}) => ({
  name,
  state: on ? 'running' : 'waiting',
  host: on,
  vcpus: 1,
  cpu: 1,
  memoryMiB: 1024,
  ...more,
});
export const job = (name: string, count: number, more = {}) => ({ name, vms: { count, template: 'small' }, ...more });

const never = new Promise<never>(() => {});
const WORK = { iterations: 300, solves: 0, failsPerSolve: 0 };

export class World {
  readonly clock = new VirtualClock();
  readonly records = new Map<string, string>();
  readonly cluster: SimulatedCluster;
  readonly backend;
  /** Every operation that took effect, and every one that the cluster refused. */
  readonly done: string[] = [];
  readonly refused: string[] = [];
  readonly errors: string[] = [];
  readonly logged: string[] = [];
  /** The log with its times and fields, for whoever looks into a failure. */
  readonly trace: string[] = [];
  /** Answers in the driver's place, or returns nothing to let the operation through. */
  meddle?: (operation: any, carryOut: () => Promise<any>, context: any) => any;
  isFull = false;
  /** Hosts of which a monitor that has just started knows nothing. */
  forgotten: string[] = [];
  /** The controller dies at this step: just before a write or an operation, or just after it. */
  crashAtStep = Infinity;
  steps = 0;
  /** How often the planner was given its whole budget. */
  searches = 0;
  service!: Service;
  setup!: Setup;
  kill = () => {};
  stop = async () => {};
  private readonly settings;

  constructor(cluster: object, settings: Partial<Setup> = {}) {
    this.cluster = new SimulatedCluster({ cluster: { vms: [], ...cluster } } as any, this.clock);
    this.backend = simulatedBackend(this.cluster);
    this.settings = settings;
  }

  run(story: () => Promise<void>) {
    return this.clock.run(this.start().then(story));
  }

  async start() {
    let alive = true;
    const kill = (this.kill = () => void (alive = false));
    const step = async () => {
      if (alive && ++this.steps === this.crashAtStep) {
        kill();
        this.log({}, 'the controller is killed');
        this.clock.after(1000, () => void this.start());
      }
      if (!alive) await never;
    };
    const mortal =
      (work: (...args: any[]) => any) =>
      async (...args: any[]) => {
        await step();
        const result = await work(...args);
        await step();
        return result;
      };
    const read = async () => new Map(this.records);
    const write = mortal((writes) => {
      if (this.isFull) throw new StoreFull('the disk is full');
      for (const [key, text] of writes) {
        if (text === undefined) this.records.delete(key);
        else this.records.set(key, text);
      }
    });
    const term = { read, write, mostWrites: 100, lost: new AbortController().signal, check() {}, async resign() {} };
    const provisioner = this.backend.provisioner!;
    const backend = {
      ...this.backend,
      monitor: {
        observe: async () => {
          const seen = await this.cluster.observe();
          return { ...seen, vms: seen.vms.filter((each) => !this.forgotten.includes(each.host!)) };
        },
      },
      driver: {
        execute: mortal(async (operation, context) => {
          const carryOut = () => this.backend.driver.execute(operation, context);
          const outcome = await (this.meddle?.(operation, carryOut, context) ?? carryOut());
          (outcome.ok ? this.done : this.refused).push(`${operation.kind} ${operation.vm ?? operation.host}`);
          return outcome;
        }),
      },
      provisioner: {
        ...provisioner,
        create: mortal((request) => provisioner.create(request)),
        delete: mortal((name) => provisioner.delete(name)),
      },
    };
    this.setup = {
      backend,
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
    const service = new Service({
      setup: this.setup,
      clock: {
        nowMs: () => this.clock.nowMs(),
        after: (delayMs, callback) => this.clock.after(delayMs, () => alive && callback()),
      },
      store: { place: 'memory', shared: false, lead: async () => term, standing: () => ({}), read, async close() {} },
      planner: (cluster, goal, options) => {
        if (!options.work) this.searches++;
        return this.clock.hold(
          plan(cluster, goal, { work: WORK, ...options, timeLimitMs: undefined, maxTimeMs: undefined }),
        );
      },
      log: {
        info: (fields, message) => this.log(fields, message),
        warn: (fields, message) => this.log(fields, message),
        error: (fields: any, message) => this.errors.push(fields.err?.stack ?? message),
      },
    });
    const over = new AbortController();
    const leading = new Promise<void>((resolve) => service.once('leading', resolve));
    const running = service.run('here', over.signal);
    this.stop = () => (over.abort(), running);
    await leading;
    this.service = service;
  }

  log(fields: object, message: string) {
    this.logged.push(message);
    this.trace.push(`${this.clock.nowMs() / 1000} ${message} ${JSON.stringify(fields)}`);
  }

  get engine() {
    return this.service.engine;
  }

  async submit(file: object, key?: string) {
    return this.engine.jobs.submit(validate(jobSpecSchema, file), OPERATOR, key);
  }

  byHand(operation: any) {
    return this.cluster.execute(operation, { signal: new AbortController().signal });
  }

  /** Such as `{ a: 'running n1' }`. */
  async places() {
    const { vms } = await this.cluster.observe();
    return Object.fromEntries(
      vms.map(({ name, state, paused, host }) => [name, `${paused ? 'paused' : state} ${host ?? ''}`.trim()]),
    );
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

/** A test on two hosts, `a` and `b`, unless the cluster has others. */
export function story(title: string, cluster: object, settings: object, tell: (world: World) => Promise<void>) {
  it(title, async () => {
    const world = new World({ hosts: [host('a'), host('b')], ...cluster }, settings);
    await world.run(() => tell(world));
  });
}
