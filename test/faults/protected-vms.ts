/** What must hold of the protected VMs in a random run. */
import type { Site } from './site.ts';

/** By then a controller that works has seen a stop, and stored what it saw. */
const NOTICED_MS = 70_000;

export class ProtectedVms {
  /** Those that a controller has stored as running, and that nobody has stopped since. */
  private readonly meantToRun = new Set<string>();
  /** Deliberate stops, each with the controller that has been watching it, and since when. */
  private readonly stops = new Map<string, { engine?: object; sinceMs: number; isNoticed?: boolean }>();
  private readonly site: Site;

  constructor(site: Site) {
    this.site = site;
  }

  /** A stop that comes while an operation's fate is unknown cannot be told from that operation's doing. */
  noteStop(vm: string) {
    const { place, attempt } = this.stored(vm);
    this.meantToRun.delete(vm);
    if (!this.site.isLed) return;
    const { engine, clock } = this.site;
    if (place && !attempt && !engine.observer.vms.factsOf(vm).attempt)
      this.stops.set(vm, { engine, sinceMs: clock.nowMs() });
  }

  /** Nor can one that comes just before an operation is sent, since no reading lies between the two. */
  noteRefusal(vm: string) {
    if (!this.stops.get(vm)?.isNoticed) this.stops.delete(vm);
  }

  noteAskedToStart(vm: string) {
    this.stops.delete(vm);
  }

  checkOperation({ kind, vm }: any) {
    const stop = this.stops.get(vm);
    if (stop && (stop.isNoticed || this.isInSight(vm, stop)))
      this.site.hypervisors.harm.push(`${vm} was stopped on purpose, and gets a ${kind}`);
    this.stops.delete(vm);
  }

  check() {
    const { hypervisors, clock } = this.site;
    for (const { vm, ha } of hypervisors.disks.values()) {
      const [runner] = hypervisors.holders(vm, 'running');
      if (ha && runner && this.stored(vm).place?.host === runner.name) this.meantToRun.add(vm);
      const stop = this.stops.get(vm);
      if (!stop || stop.isNoticed) continue;
      if (runner || !this.isInSight(vm, stop)) this.stops.delete(vm);
      else stop.isNoticed = clock.nowMs() > stop.sinceMs + NOTICED_MS;
    }
  }

  unrest() {
    const { hypervisors } = this.site;
    return [
      ...[...this.meantToRun].flatMap((vm) => (hypervisors.isLive(vm) ? [] : `${vm} is protected, and stays down`)),
      ...[...hypervisors.disks.values()].flatMap(({ vm, ha, autostart }) =>
        ha && autostart === 'on' ? `${vm} is protected, and still autostarts` : [],
      ),
    ];
  }

  /** The same controller has been able to see why the VM stopped, ever since. */
  private isInSight(vm: string, { engine, sinceMs }: any) {
    const { site } = this;
    const witness = site.hypervisors.holders(vm).find(({ domains }) => domains.get(vm)!.stoppedBy === 'operator');
    const isSteady = witness?.answers && witness.changesMs.at(-1)! < sinceMs;
    return isSteady && site.isLed && site.engine === engine && !site.isFull;
  }

  private stored(vm: string) {
    return JSON.parse(this.site.records.get(`protectedVms/${vm}`) ?? '{}');
  }
}
