import type { Cluster, VmState } from '../../core/cluster.ts';
import { append, getOrCreate } from '../../core/collections.ts';
import { transition } from '../../core/life-cycle.ts';
import type { Primitive, Weights } from '../../core/primitives.ts';
import type { Ladder, Resource } from '../../core/problem.ts';
import { Fault, shown } from '../input/fault.ts';
import { checkCount } from '../input/limits.ts';
import { Names, type OnIgnored } from './names.ts';
import { originOf } from './places.ts';
import { resourcesOf } from './resources.ts';

/** A problem while rules are being added to it. */
export class Draft {
  readonly cluster: Cluster;
  readonly names: Names;
  readonly origin: Int32Array;
  readonly resources: readonly Resource[];
  readonly wanted: VmState[];
  /** Who asked for a VM's state, even if it is the present one. */
  readonly askedBy = new Map<number, string>();
  readonly primitives: Primitive[] = [];
  readonly ladders: Ladder[] = [];
  private readonly notes = new Map<unknown, unknown>();

  constructor(cluster: Cluster, onIgnored?: OnIgnored) {
    for (const section of ['hosts', 'vms'] as const) checkCount(section, cluster[section]);
    this.cluster = cluster;
    this.names = new Names(cluster, onIgnored);
    this.origin = originOf(cluster, this.names);
    this.resources = resourcesOf(cluster, this.names);
    this.wanted = cluster.vms.map((vm) => vm.state);
  }

  add(primitive: Primitive): void {
    this.primitives.push(primitive);
  }

  want(vms: readonly number[], state: VmState, by: string): void {
    for (const vm of vms) {
      const { name, state: present } = this.cluster.vms[vm];
      const earlier = this.askedBy.get(vm);
      if (earlier !== undefined && this.wanted[vm] !== state) {
        throw new Fault([], `VM ${shown(name)} cannot be both ${this.wanted[vm]} (${earlier}) and ${state} (${by})`);
      }
      // Only a job's restart discards an image and keeps the VM. In a file it would be a slip that loses work.
      const discardsImage = present === 'sleeping' && state === 'waiting' && !this.names.onIgnored;
      if (discardsImage || (present !== state && !transition(present, state))) {
        throw new Fault(
          [],
          `${by}, but VM ${shown(name)} is ${present}, and no action takes it from there to ${state}`,
        );
      }
      this.wanted[vm] = state;
      this.askedBy.set(vm, earlier ?? by);
    }
  }

  /** A value that is made once for each problem, and shared by the rules that use the same key. */
  shared<T>(key: unknown, make: () => T): T {
    return getOrCreate(this.notes, key, make) as T;
  }

  get allHosts(): readonly number[] {
    return this.shared('all hosts', () => [...this.cluster.hosts.keys()]);
  }

  /** Weights that count VMs. */
  get ones(): Weights {
    return this.shared('ones', () => {
      const now = new Float64Array(this.cluster.vms.length).fill(1);
      return { now, next: now };
    });
  }

  runningOn(host: number): readonly number[] {
    const running = this.shared('running', () => {
      const byHost = new Map<number, number[]>();
      this.cluster.vms.forEach(({ state }, vm) => state === 'running' && append(byHost, this.origin[vm], vm));
      return byHost;
    });
    return running.get(host) ?? [];
  }
}
