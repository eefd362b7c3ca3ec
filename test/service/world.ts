/** The production service on the simulator's cluster. */
import { it } from 'vitest';
import type { Setup } from '../../src/controller/context.ts';
import { simulatedBackend } from '../../src/simulator/cluster/backend.ts';
import { SimulatedCluster } from '../../src/simulator/cluster/simulated-cluster.ts';
import { Controllers, type Mortal } from './controllers.ts';

export { OPERATOR } from './controllers.ts';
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

export class World extends Controllers {
  readonly cluster: SimulatedCluster;
  readonly backend;
  /** Every operation that took effect, and every one that the cluster refused. */
  readonly done: string[] = [];
  readonly refused: string[] = [];
  /** Answers in the driver's place, or returns nothing to let the operation through. */
  meddle?: (operation: any, carryOut: () => Promise<any>, context: any) => any;
  /** Hosts of which a monitor that has just started knows nothing. */
  forgotten: string[] = [];

  constructor(cluster: object, settings: Partial<Setup> = {}) {
    super(settings);
    this.cluster = new SimulatedCluster({ cluster: { vms: [], ...cluster } } as any, this.clock);
    this.backend = simulatedBackend(this.cluster);
  }

  protected openBackend(mortal: Mortal) {
    const provisioner = this.backend.provisioner!;
    return {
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
}

/** A test on two hosts, `a` and `b`, unless the cluster has others. */
export function story(title: string, cluster: object, settings: object, tell: (world: World) => Promise<void>) {
  it(title, async () => {
    const world = new World({ hosts: [host('a'), host('b')], ...cluster }, settings);
    await world.run(() => tell(world));
  });
}
