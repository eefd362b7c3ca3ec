import type { Clock } from '../../controller/clock.ts';
import type { Link } from '../../core/cluster.ts';
import { append, sumOf } from '../../core/collections.ts';
import { MEGABITS_PER_GIB } from '../../core/durations.ts';
import type { Change } from '../../core/plan.ts';
import type { Rule } from '../../rules/catalogue.ts';
import type { Scenario } from '../../rules/scenario.ts';
import { GAUGE, type Meter } from '../metrics/meter.ts';
import { secondsFor } from './durations.ts';
import { familiesOf, type Flow, flowsOf } from './families.ts';
import type { Guest } from './guest.ts';
import { PacedWork } from './paced-work.ts';
import { type Channel, pacesOf, type Usage } from './sharing.ts';

const UNUSED: Usage = new Map();

/** Work under way. Cancel it also once it is done. */
export interface Transfer {
  fraction(): number;
  cancel(): void;
}

const isTraffic = (rule: Rule): boolean => 'traffic' in rule;
const talks = (guest: Guest): boolean => guest.computes && !guest.machine!.crashed;

/** The links and disks of a simulated cluster, which VMs' traffic and copies of their memory share. */
export class Fabric {
  private readonly scenario: Scenario;
  private readonly clock: Clock;
  private readonly meter: Meter;
  private readonly guests: ReadonlyMap<string, Guest>;
  private readonly linksOf = new Map<string, Link[]>();
  private readonly disks = new Map<string, Channel>();
  private readonly transfers = new Map<PacedWork, Usage>();
  private readonly operatorRules: readonly Rule[];
  /** Of the jobs that have begun. */
  private readonly jobRules = new Map<string, readonly Rule[]>();
  /** Absent when it has to be worked out again. */
  private flows?: readonly Flow[];
  private slowed = new Map<Guest, number>();
  private carriedMbps = 0;
  private demandMbps = 0;
  private isDue = false;

  constructor(scenario: Scenario, guests: ReadonlyMap<string, Guest>, clock: Clock, meter: Meter) {
    this.scenario = scenario;
    this.guests = guests;
    this.clock = clock;
    this.meter = meter;
    this.operatorRules = scenario.goal?.rules?.filter(isTraffic) ?? [];
    for (const link of scenario.cluster.links ?? []) for (const host of link.hosts) append(this.linksOf, host, link);
    for (const [place, { diskMbps }] of Object.entries(scenario.hardware ?? {}))
      if (diskMbps !== undefined) this.disks.set(place, { bandwidthMbps: diskMbps });
  }

  beginJob(name: string, rules: readonly Rule[] = []): void {
    this.jobRules.set(name, rules.filter(isTraffic));
    this.noteMembers();
  }

  endJob(name: string): void {
    this.jobRules.delete(name);
    this.noteMembers();
  }

  /** Call it when a VM has been made or deleted. */
  noteMembers(): void {
    this.flows = undefined;
    this.noteChange();
  }

  /** Call it when a VM has moved, begun or ceased to compute. All the changes of one instant are shared out together. */
  readonly noteChange = (): void => {
    if (this.linksOf.size > 0 && this.flows?.length !== 0) this.shareSoon();
  };

  /** What a change sends over links and disks if it takes its estimate. */
  usageOf(change: Change, { spec }: Guest): Usage {
    if (this.linksOf.size + this.disks.size === 0) return UNUSED;
    if (change.kind !== 'migrate' && change.kind !== 'suspend' && change.kind !== 'resume') return UNUSED;
    const { cluster } = this.scenario;
    const mbps = (MEGABITS_PER_GIB * spec.memoryMiB) / 1024 / secondsFor(cluster, change, spec);
    if (!(mbps > 0 && mbps < Infinity)) return UNUSED;
    const isStore = cluster.stores?.some(({ name }) => name === change.from || name === change.to);
    const path = isStore ? [] : this.pathBetween(change.from, change.to);
    // The planner holds a VM to its own stated time, whatever the path.
    const isStated = change.kind === 'migrate' && spec.durations?.migrate !== undefined;
    const usage = new Map<Channel, number>(
      path.map((link) => [link, isStated ? Math.min(mbps, link.bandwidthMbps) : mbps]),
    );
    const disk = change.kind !== 'migrate' && this.disks.get(change.kind === 'suspend' ? change.to : change.from);
    return disk ? usage.set(disk, mbps) : usage;
  }

  /** It takes `lengthMs` if its channels have room for `usage`, and longer if not. */
  begin(lengthMs: number, onDone: () => void, usage = UNUSED): Transfer {
    const work = new PacedWork(this.clock, 1);
    work.set({ lengthMs, onDone });
    if (usage.size > 0) {
      this.transfers.set(work, usage);
      this.shareSoon();
    }
    const cancel = (): void => {
      work.set(undefined);
      if (this.transfers.delete(work)) this.shareSoon();
    };
    return { fraction: () => work.progressMs / lengthMs, cancel };
  }

  private pathBetween(from: string, to: string): Link[] {
    const [here, there] = [this.linksOf.get(from) ?? [], this.linksOf.get(to) ?? []];
    return [...here.filter((link) => !there.includes(link)), ...there.filter((link) => !here.includes(link))];
  }

  private shareSoon(): void {
    if (this.isDue) return;
    this.isDue = true;
    this.clock.after(0, () => {
      this.isDue = false;
      this.share();
    });
  }

  private findFlows(): Flow[] {
    const { cluster } = this.scenario;
    const rules = [...this.operatorRules, ...[...this.jobRules.values()].flat()];
    if (rules.length === 0 || this.linksOf.size === 0) return [];
    const standing = new Set(cluster.vms);
    const guests = [...this.guests.values()].filter(({ spec }) => standing.has(spec) || this.jobRules.has(spec.job!));
    return flowsOf(cluster, guests, rules);
  }

  private usageOfFamily(family: readonly Flow[]): Usage {
    const usage = new Map<Channel, number>();
    for (const { a, b, mbps } of family)
      for (const link of this.pathBetween(a.machine!.spec.name, b.machine!.spec.name))
        usage.set(link, (usage.get(link) ?? 0) + mbps);
    return usage;
  }

  private share(): void {
    const families = familiesOf((this.flows ??= this.findFlows()).filter(({ a, b }) => talks(a) && talks(b)));
    const paces = pacesOf([...families.map((family) => this.usageOfFamily(family)), ...this.transfers.values()]);
    [...this.transfers.keys()].forEach((work, at) => work.setRate(paces[families.length + at]));

    const slowed = new Map<Guest, number>();
    let [carriedMbps, demandMbps] = [0, 0];
    families.forEach((family, at) => {
      const mbps = sumOf(family, ({ a, b, mbps }) => (a.machine === b.machine ? 0 : mbps));
      demandMbps += mbps;
      carriedMbps += mbps * paces[at];
      if (paces[at] < 1) for (const { a, b } of family) slowed.set(a, paces[at]).set(b, paces[at]);
    });
    const touched = [...this.slowed.keys(), ...slowed.keys()];
    for (const guest of touched) guest.networkPace = slowed.get(guest) ?? 1;
    for (const machine of new Set(touched.map((guest) => guest.machine))) machine?.refresh();
    this.meter.add(GAUGE.trafficMbps, carriedMbps - this.carriedMbps);
    this.meter.add(GAUGE.trafficDemandMbps, demandMbps - this.demandMbps);
    [this.slowed, this.carriedMbps, this.demandMbps] = [slowed, carriedMbps, demandMbps];
  }
}
