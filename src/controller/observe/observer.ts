import type { Cluster, Host, MigrationMethod, Vm } from '../../core/cluster.ts';
import type { DurationModel } from '../../core/durations.ts';
import type { Backend } from '../../plugin/backend/backend.ts';
import { coalesce, sleep, Wakeup, withDeadline } from '../clock.ts';
import { type Context, Refusal } from '../context.ts';
import { HostHealth } from './host-health.ts';
import type { Observation } from './observation.ts';
import { VmHistory } from './vm-history.ts';

const READING = { deadlineMs: 120_000, graceMs: 5000 };
const RETRY_MS = 2000;

/** Each operation that ends asks for a reading, so on a large cluster a controller lets several end before the next. */
const restMsFor = (latest?: Observation): number => Math.min(1000, 5 * Math.floor((latest?.vms.size ?? 0) / 200));

export interface ObserverOptions {
  /** A job's VM as it was submitted. */
  readonly declared: (vm: string) => Vm | undefined;
  readonly measuredDurations: () => Partial<DurationModel>;
  readonly chosenMethods: () => ReadonlyMap<string, MigrationMethod>;
  /** Called after each reading, before anyone who waits for it, and with nothing if it failed. */
  readonly onReading: (observation: Observation | undefined, backend: Backend) => void;
}

/** Reads the cluster on a schedule of its own, whatever is being planned, approved or carried out. */
export class Observer {
  latest?: Observation;
  /** Why the last reading failed, if it did. */
  problem?: string;
  /** How many readings have begun. One with a higher `sequence` began after now. */
  begun = 0;
  readonly hosts: HostHealth;
  readonly vms: VmHistory;
  /** A reading that begins after the call, or nothing if there is none to be had. */
  readonly refresh: () => Promise<Observation | undefined> = coalesce(() => this.read());
  private readonly context: Context;
  private readonly options: ObserverOptions;
  private readonly wakeup: Wakeup;
  private briefed?: Backend;
  /** Since the last reading began. */
  private readonly deleted = new Set<string>();

  constructor(context: Context, options: ObserverOptions) {
    this.context = context;
    this.options = options;
    this.hosts = new HostHealth(context);
    this.vms = new VmHistory(context);
    this.wakeup = new Wakeup(context.clock);
  }

  /** For a request, which is refused if there is no fresh reading to be had. */
  async fresh(): Promise<Observation> {
    if (await this.refresh()) return this.latest!;
    throw new Refusal(503, `the cluster cannot be observed: ${this.problem}`);
  }

  /** Asks for a reading by then. Default: now. The wish lapses with the next reading. */
  pollBy(timeMs?: number): void {
    this.wakeup.by(timeMs);
  }

  /** The reading under way may still list the VM, which would pass for a stranger that has taken its name. */
  noteDeleted(vm: string): void {
    this.deleted.add(vm);
  }

  async run(stop: AbortSignal): Promise<void> {
    stop.addEventListener('abort', () => this.wakeup.by());
    for (await this.wakeup.pause(); !stop.aborted; await this.wakeup.pause()) {
      await this.refresh();
      const restMs = this.context.state.isDurable ? restMsFor(this.latest) : 0;
      if (restMs > 0) await sleep(this.context.clock, restMs, stop);
      if (stop.aborted) return;
    }
  }

  private async read(): Promise<Observation | undefined> {
    const { clock, state, alarms } = this.context;
    const { backend } = this.context.setup();
    const [atMs, sequence] = [clock.nowMs(), ++this.begun];
    this.wakeup.reset();
    this.deleted.clear();
    // What a backup says of the hosts is too old to go by.
    if (this.briefed !== backend && !state.single('restored')) this.hosts.brief((this.briefed = backend));
    backend.chooseMigrationMethods?.(this.options.chosenMethods());
    const reading = await withDeadline(clock, READING, (controller) => backend.monitor.observe(controller.signal));

    this.problem = reading.ok ? undefined : reading.message;
    alarms.set('monitor', this.problem && `the cluster cannot be observed: ${this.problem}`);
    const observation = reading.ok ? (this.latest = this.complete(reading.value, atMs, sequence)) : undefined;
    if (!observation) this.hosts.noteBlindness();
    this.options.onReading(observation, backend);
    const pauseMs = Math.min(this.context.settings().intervalSeconds * 1000, observation ? Infinity : RETRY_MS);
    this.wakeup.by(Math.min(clock.nowMs() + pauseMs, this.hosts.dueAtMs));
    return observation;
  }

  private complete(seen: Cluster, atMs: number, sequence: number): Observation {
    const vms = new Map<string, Vm>();
    for (const vm of seen.vms) if (!this.deleted.has(vm.name)) vms.set(vm.name, vm);
    const hosts = new Map<string | undefined, Host>();
    for (const host of seen.hosts) hosts.set(host.name, host);
    const removed = this.vms.removedHosts(vms, hosts);
    for (const host of removed) hosts.set(host.name, host);
    const unreachable = new Set<string | undefined>();
    for (const { name, state } of hosts.values()) if (state === 'unreachable') unreachable.add(name);

    const unreported = new Set<string>();
    for (const vm of this.vms.recall(vms, hosts, this.options.declared)) {
      vms.set(vm.name, vm);
      unreported.add(vm.name);
    }
    const cluster: Cluster = {
      ...seen,
      hosts: removed.length > 0 ? [...hosts.values()] : seen.hosts,
      vms: unreported.size + this.deleted.size > 0 ? [...vms.values()] : seen.vms,
      durations: { ...this.options.measuredDurations(), ...seen.durations },
    };
    return { cluster, vms, hosts, unreachable, unreported, atMs, sequence };
  }
}
