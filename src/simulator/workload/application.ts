import type { Clock } from '../../controller/clock.ts';
import type { QueuedJob } from '../../controller/jobs/queue.ts';
import type { Vm } from '../../core/cluster.ts';
import { flatten, leavesOf, withVms } from '../../core/groups.ts';
import { groupVm, type ScenarioJob } from '../../rules/scenario.ts';
import type { Guest } from '../cluster/guest.ts';
import type { SimulatedCluster } from '../cluster/simulated-cluster.ts';

type Parts = Pick<QueuedJob, 'vms' | 'groups' | 'ready' | 'added' | 'leaving'>;

/** Plays an application's part towards the loop: it grows and shrinks on time, and its groups signal readiness. */
export class Application {
  private readonly job: ScenarioJob;
  private readonly cluster: SimulatedCluster;
  private readonly clock: Clock;
  private readonly onChange: () => void;
  private readonly members = new Map<string, { readonly group: string; readonly guest: Guest }>();
  private readonly leaving = new Set<string>();
  private readonly ready = new Set<string>();
  private readonly signals = new Map<string, () => void>();
  private readonly made = new Map<string, number>();
  private readonly originals: ReadonlySet<string>;
  private readonly resizes: (() => void)[];

  /** `onChange` is called when `parts` has changed. */
  constructor(job: ScenarioJob, cluster: SimulatedCluster, clock: Clock, onChange: () => void) {
    this.job = job;
    this.cluster = cluster;
    this.clock = clock;
    this.onChange = onChange;
    for (const { name, vms } of leavesOf(job.groups)) this.resize(name, vms!.count);
    this.originals = new Set(this.members.keys());
    this.resizes = (job.resizes ?? []).map(({ afterSeconds, group, count }) =>
      clock.after(afterSeconds * 1000, () => {
        this.resize(group, count);
        onChange();
      }),
    );
  }

  /** The first VM of each group, which no shrinking removes. */
  get firstGuests(): Guest[] {
    return leavesOf(this.job.groups).map(({ name }) => this.guestsOf(name)[0]);
  }

  parts(): Parts {
    const vms: Vm[] = Array.from(this.members.values(), ({ guest }) => guest.spec);
    const groups = withVms(this.job.groups!, (leaf) => this.guestsOf(leaf).map(({ spec }) => spec.name));
    return {
      vms,
      groups,
      ready: [...this.ready],
      added: vms.map(({ name }) => name).filter((name) => !this.originals.has(name)),
      leaving: [...this.leaving],
    };
  }

  /** Call it whenever the job is reported. */
  review(): void {
    const before = this.members.size + this.ready.size;
    for (const name of this.leaving) {
      const { guest } = this.members.get(name)!;
      if (guest.state === 'running' || guest.state === 'sleeping') continue;
      this.cluster.forget(guest);
      this.members.delete(name);
      this.leaving.delete(name);
    }
    for (const group of flatten(this.job.groups)) {
      if (!group.signalsReady) continue;
      const guests = leavesOf([group]).flatMap(({ name }) => this.guestsOf(name));
      if (guests.every(({ state }) => state === 'waiting') && this.job.checkpointSeconds === undefined) {
        this.signals.get(group.name)?.();
        this.signals.delete(group.name);
        this.ready.delete(group.name);
      } else if (!this.signals.has(group.name) && guests.every(({ computes }) => computes)) {
        const signal = (): void => {
          this.ready.add(group.name);
          this.onChange();
        };
        this.signals.set(group.name, this.clock.after((this.job.readySeconds ?? 0) * 1000, signal));
      }
    }
    if (this.members.size + this.ready.size < before) this.onChange();
  }

  close(): void {
    for (const cancel of [...this.resizes, ...this.signals.values()]) cancel();
    for (const { guest } of this.members.values()) this.cluster.forget(guest);
  }

  private guestsOf(leaf: string): Guest[] {
    return [...this.members].flatMap(([name, { group, guest }]) =>
      group === leaf && !this.leaving.has(name) ? guest : [],
    );
  }

  private resize(group: string, count: number): void {
    const { vms } = leavesOf(this.job.groups).find(({ name }) => name === group)!;
    const guests = this.guestsOf(group);
    for (const { spec } of guests.slice(count)) this.leaving.add(spec.name);
    for (let size = guests.length; size < count; size++) {
      this.made.set(group, (this.made.get(group) ?? 0) + 1);
      const vm = groupVm(this.job.name, `${group}-${this.made.get(group)}`, vms!);
      this.members.set(vm.name, { group, guest: this.cluster.declare(vm) });
    }
  }
}
