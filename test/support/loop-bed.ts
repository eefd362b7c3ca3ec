import { sleep } from '../../src/controller/clock.ts';
import { type Cluster, type Driver, type Operation, type Outcome, plan, type PlanOptions } from '../../src/index.ts';
import type { Goal } from '../../src/rules/goal.ts';
import { SimulatedCluster } from '../../src/simulator/cluster/simulated-cluster.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';

/** Answers in the driver's place, or returns nothing to let the operation through. */
type Meddler = (
  operation: Operation,
  carryOut: () => Promise<Outcome>,
  signal: AbortSignal,
) => Outcome | Promise<Outcome> | undefined;

export const failed = (more = {}): Outcome => ({ ok: false, message: 'broken', ...more });

export const label = (operation: Operation) => `${operation.kind} ${'vm' in operation ? operation.vm : operation.host}`;

/** A simulated cluster whose driver keeps a log and can be meddled with. */
export function loopBed(cluster: Cluster) {
  const clock = new VirtualClock();
  const world = new SimulatedCluster({ cluster }, clock);
  const bed = {
    clock,
    world,
    monitor: world,
    meddle: undefined as Meddler | undefined,
    /** Such as `14 migrate a`, where 14 is the second at which it was sent. */
    log: [] as string[],
    driver: {
      async execute(operation, context) {
        bed.log.push(`${clock.nowMs() / 1000} ${label(operation)}`);
        const carryOut = () => world.execute(operation, context);
        return bed.meddle?.(operation, carryOut, context.signal) ?? carryOut();
      },
    } as Driver,
    planner: (snapshot: Cluster, goal: Goal, options: PlanOptions = {}) =>
      clock.hold(plan(snapshot, goal, { work: { iterations: 2000, solves: 0, failsPerSolve: 0 }, ...options })),
    byHand: (operation: Operation) => world.execute(operation, { signal: new AbortController().signal }),
    wait: (seconds: number) => clock.run(sleep(clock, seconds * 1000)),
    /** Such as `{ a: 'running n1' }`. */
    async places() {
      const { vms } = await world.observe();
      return Object.fromEntries(
        vms.map(({ name, state, paused, host }) => [name, `${paused ? 'paused' : state} ${host ?? ''}`.trim()]),
      );
    },
  };
  return bed;
}
