/** Controllers in charge of the hypervisors, and what must hold of the two at every step. */
import { whyQueued } from '../../src/controller/dispatch/operations.ts';
import { Random } from '../../src/core/random.ts';
import { Controllers, type Mortal } from '../service/controllers.ts';
import { openBackend, type Weather } from './backend.ts';
import { Hypervisors } from './hypervisors.ts';
import { ProtectedVms } from './protected-vms.ts';

export const FENCE_AFTER_MS = 120_000;
/** A host that answers for less than this between two silences may do so between two readings. */
const NOTICED_MS = FENCE_AFTER_MS / 6;
/** For this long a wait may go without its true reason, since a round or a reading has yet to end. */
const UNEXPLAINED_MS = 100_000;
const PLACEHOLDER = /considered in the next round|about to start|is being planned/;

export class Site extends Controllers {
  readonly hypervisors: Hypervisors;
  readonly weather: Weather;
  /** What operators have asked for, whether or not a controller lived to hear of it. */
  readonly cancelled = new Set<string>();
  readonly fencedOnRequest = new Set<string>();
  /** Each job's file and VMs. */
  readonly jobs = new Map<string, { file: any; vms: string[] }>();
  readonly operations: string[] = [];
  readonly protectedVms = new ProtectedVms(this);
  private readonly random: Random;
  private readonly judged = new Set<string>();
  private unexplainedSinceMs = new Map<string, number>();

  constructor(hosts: number, settings: any = {}, weather: Partial<Weather> = {}, seed = 1) {
    const templates = new Map([
      ['small', { definition: '300', vcpus: 1, memoryMiB: 1024 }],
      ['large', { definition: '700', vcpus: 1, memoryMiB: 4096 }],
    ]);
    const loop = { fencing: { afterSeconds: FENCE_AFTER_MS / 1000, mostAtOnce: 1 }, ...settings.loop };
    super({ templates, ...settings, loop });
    this.random = new Random(seed);
    this.hypervisors = new Hypervisors(
      this.clock,
      Array.from({ length: hosts }, (_, at) => `h${at + 1}`),
    );
    this.weather = {
      failing: 0,
      slow: 0,
      readingMs: 0,
      hasStatusHook: false,
      switchesPower: false,
      ...weather,
      onOperation: (operation) => this.checkOperation(operation),
      onRefusal: (vm) => this.protectedVms.noteRefusal(vm),
      onDeletion: (vm) => this.checkEnd(this.hypervisors.disks.get(vm)!.job!, `${vm} is deleted`),
    };
  }

  get harm() {
    return [...this.hypervisors.harm, ...this.errors];
  }

  machine(name: string) {
    return this.hypervisors.machines.get(name)!;
  }

  /** Such as `running h2`. */
  placeOf(vm: string) {
    const [holder] = [...this.hypervisors.holders(vm, 'running'), ...this.hypervisors.holders(vm, 'sleeping')];
    return holder ? `${holder.domains.get(vm)!.state} ${holder.name}` : 'waiting';
  }

  override async submit(file: any) {
    const { name, vms } = file;
    const names = Array.isArray(vms) ? vms : Array.from({ length: vms.count }, (_, at) => `${name}-${at + 1}`);
    this.jobs.set(name, { file, vms: names });
    return super.submit(file);
  }

  partition(host: string, seconds: number) {
    const machine = this.machine(host);
    this.log({ host, seconds }, 'a partition');
    this.hypervisors.alter(machine, () => machine.partitions++);
    this.clock.after(seconds * 1000, () => this.hypervisors.alter(machine, () => machine.partitions--));
  }

  crash(host: string, seconds: number) {
    const machine = this.machine(host);
    if (!machine.isUp) return;
    this.log({ host, seconds }, 'a host crashes');
    this.hypervisors.halt(machine);
    this.hypervisors.boot(machine, seconds * 1000);
  }

  /** Call it between any two steps. */
  check() {
    const { harm, disks } = this.hypervisors;
    for (const vm of disks.keys())
      if (this.hypervisors.holders(vm, 'running').length > 1) harm.push(`${vm} runs twice`);
    this.protectedVms.check();
    if (!this.isLed) return this.unexplainedSinceMs.clear();

    const { jobs, table } = this.engine;
    for (const { spec, ending } of [...jobs.active(), ...jobs.history()]) {
      if (!ending || this.judged.has(spec.name)) continue;
      this.judged.add(spec.name);
      if (ending.outcome !== 'timedOut') this.checkEnd(spec.name, `job ${spec.name} has ${ending.outcome}`);
    }
    const rows = table.openRows(({ isApproved }) => isApproved).filter(({ phase }) => phase === 'queued');
    const views = jobs.active().map(({ spec }) => this.job(spec.name));
    const unexplained = [
      ...[...this.engine.restarts.waits()].flatMap(([vm, { why }]) => (PLACEHOLDER.test(why) ? vm : [])),
      ...rows.flatMap((row) => (whyQueued(row) === undefined ? `action ${row.key}` : [])),
      ...views.flatMap(({ name, state, reason }) =>
        state !== 'running' && (reason === undefined || PLACEHOLDER.test(reason))
          ? `job ${name}, ${state} (${reason}),`
          : [],
      ),
    ];
    const nowMs = this.clock.nowMs();
    this.unexplainedSinceMs = new Map(unexplained.map((what) => [what, this.unexplainedSinceMs.get(what) ?? nowMs]));
    for (const [what, sinceMs] of this.unexplainedSinceMs)
      if (nowMs - sinceMs > UNEXPLAINED_MS) harm.push(`${what} waits with no reason`);
  }

  protected openBackend(mortal: Mortal) {
    const backend = openBackend(this.hypervisors, this.clock, this.random, this.weather);
    const each = (part: object) => Object.fromEntries(Object.entries(part).map(([key, call]) => [key, mortal(call)]));
    const { monitor, driver, provisioner, checkpointer, autostart } = backend;
    const parts = Object.entries({ monitor, driver, provisioner, checkpointer, autostart });
    return { ...backend, ...Object.fromEntries(parts.map(([name, part]) => [name, each(part)])) };
  }

  /** A job ends only on someone's word, at its wall time, or once each of its VMs has been stopped on purpose. */
  private checkEnd(job: string, what: string) {
    const { file, vms } = this.jobs.get(job)!;
    const { disks, harm } = this.hypervisors;
    const isFinished = vms.every((vm) => !disks.has(vm) || disks.get(vm)!.isFinished);
    if (!isFinished && !this.cancelled.has(job) && !file.wallTime) harm.push(`${what}, though its work is not done`);
  }

  private checkOperation({ kind, vm, host }: any) {
    const { harm } = this.hypervisors;
    this.operations.push(`${kind} ${vm ?? host}`);
    this.protectedVms.checkOperation({ kind, vm });
    if (kind === 'powerOn' && this.machine(host).off === 'fenced')
      harm.push(`${host} is powered on after it was fenced`);
    const isInJob = [...this.jobs.values()].some(({ vms }) => vms.includes(vm));
    if (['stop', 'suspend', 'pause'].includes(kind) && !isInJob) harm.push(`${vm} is in no job, and gets a ${kind}`);
    if (kind !== 'fence' || this.fencedOnRequest.has(host)) return;
    const { changesMs } = this.machine(host);
    const fromMs = this.clock.nowMs() - FENCE_AFTER_MS + this.weather.readingMs;
    for (let at = 0; at < changesMs.length; at += 2)
      if (changesMs[at + 1] - Math.max(fromMs, changesMs[at]) > NOTICED_MS) harm.push(`${host} is fenced too soon`);
  }
}
