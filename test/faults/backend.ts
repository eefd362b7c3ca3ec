/** One process's back end for the hypervisors, built on the drivers' own census and preconditions. It starts out knowing nothing. */
import { type Clock, sleep } from '../../src/controller/clock.ts';
import type { Random } from '../../src/core/random.ts';
import { admit, Census, DONE, failure, judge, vmDriver } from '../../src/plugin/backend/index.ts';
import { HOST, type Hypervisors, type Machine, STORE } from './hypervisors.ts';

const SECONDS = { start: 6, stop: 8, migrate: 15, suspend: 25, resume: 20, pause: 0.1, unpause: 0.1 };
const PROGRESS_MS = 30_000;

/** What goes wrong in the back end, and what is checked as it acts. A story changes these as it goes. */
export interface Weather {
  /** The shares of operations that go wrong, and that take thirty times as long as expected. */
  failing: number;
  slow: number;
  /** How long a reading takes. */
  readingMs: number;
  readonly hasStatusHook: boolean;
  readonly switchesPower: boolean;
  onOperation(operation: any): void;
  onRefusal(vm: string): void;
  onDeletion(vm: string): void;
}

export function openBackend(site: Hypervisors, clock: Clock, random: Random, weather: Weather) {
  const census = new Census();
  const own = new Set<string>();

  function reportOf(machine: Machine) {
    const { name, answers, domains } = machine;
    const host = { name, ...HOST, state: answers ? 'online' : 'unreachable', powerControl: weather.switchesPower };
    const describe = (vm: string, seen: object) => {
      const { memoryMiB, job, cpu, ha, autostart } = site.disks.get(vm) ?? { memoryMiB: 1024, cpu: 1 };
      const { kind, from, to } = site.tasks.get(vm)?.operation ?? {};
      const migratingTo = kind === 'migrate' && from === name ? to : undefined;
      const frozen = kind && kind !== 'migrate' && !own.has(vm) ? `a ${kind} is under way` : undefined;
      return {
        name: vm,
        vcpus: 1,
        cpu,
        memoryMiB,
        job,
        ha,
        autostart,
        ...seen,
        ...(migratingTo && { migratingTo }),
        frozen,
      };
    };
    const vms = [
      ...Array.from(domains, ([vm, { state, paused, stoppedBy }]) =>
        describe(vm, { state, stoppedBy, ...(paused && { paused }), ...(state !== 'waiting' && { host: name }) }),
      ),
      ...Array.from(site.stored, (vm) => describe(vm, { state: 'sleeping', store: STORE })),
    ];
    return { host, vms: answers ? vms : [], autostart: answers ? site.autostarting(machine) : [] } as any;
  }

  function look() {
    const machines = [...site.machines.values()];
    for (const { name, off } of machines) if (weather.hasStatusHook) census.setPoweredOff(name, off !== undefined);
    return { ...census.take(machines.map(reportOf)), stores: [{ name: STORE }] };
  }

  async function perform(operation: any, { signal, onProgress }: any) {
    const admitted = admit(operation, look());
    const { kind, vm, to } = operation;
    if (!admitted.ok) return (weather.onRefusal(vm), admitted);
    if (site.tasks.has(vm)) return failure(`${vm} is busy`);
    weather.onOperation(operation);
    const destination = kind === 'suspend' ? undefined : site.machines.get(to);
    if (destination && site.freeMiB(destination) < admitted.vm.memoryMiB) return failure(`${to} lacks the memory`);

    const [fate, isSlow] = [random.next() / weather.failing, random.next() < weather.slow && SECONDS[kind] > 10];
    const durationMs = 1000 * SECONDS[kind] * (isSlow ? 30 : 0.5 + random.next());
    const [fails, hangs, losesAnswer] = [fate < 0.6, fate >= 0.6 && fate < 0.7, fate >= 0.7 && fate < 1];
    own.add(vm);
    const problem = await new Promise<string | undefined>((resolve) => {
      const task = site.begin(operation, hangs || fails ? Infinity : durationMs, resolve);
      const end = (why: string) => site.tasks.get(vm) === task && task?.end(why);
      if (fails || hangs) clock.after(hangs ? 900_000 : durationMs / 2, () => end('it failed'));
      for (let ms = PROGRESS_MS; ms < durationMs && !hangs; ms += PROGRESS_MS)
        clock.after(ms, () => onProgress?.(ms / durationMs));
      signal.addEventListener('abort', () => end('it was cancelled'));
    });
    own.delete(vm);
    if (losesAnswer) return failure('the answer was lost');
    return judge(operation, look(), problem === undefined ? DONE : failure(problem));
  }

  async function switchPower(operation: any) {
    const { kind, host } = operation;
    const machine = site.machines.get(host)!;
    if (kind === 'fence' && machine.answers) return failure(`${host} answers, so it is not fenced`);
    if (kind === 'powerOff' && (!machine.answers || site.freeMiB(machine) < HOST.memoryMiB))
      return failure(`${host} may be running VMs`);
    weather.onOperation(operation);
    if (random.next() < weather.failing) return failure('the hook failed');
    if (kind !== 'powerOn') site.halt(machine, kind === 'fence' ? 'fenced' : 'idle');
    else if (machine.off) site.boot(machine);
    await sleep(clock, kind === 'powerOn' ? 25_000 : 2000);
    census.setPoweredOff(host, kind !== 'powerOn' && !machine.answers);
    return kind === 'powerOn' && !machine.answers ? failure(`${host} does not answer yet`) : DONE;
  }

  async function setAutostart(vm: string, autostart: 'on' | 'takenOver') {
    if (site.tasks.has(vm) || !site.holders(vm).every(({ answers }) => answers))
      return failure(`${vm} cannot be changed now`);
    site.disks.get(vm)!.autostart &&= autostart;
    return DONE;
  }

  const vms = vmDriver(perform);
  const isListed = (vm: string) => look().vms.some(({ name }) => name === vm);
  return {
    monitor: {
      async observe() {
        const seen = look();
        if (weather.readingMs > 0) await sleep(clock, weather.readingMs);
        return seen;
      },
    },
    driver: {
      execute: (operation: any, context: any) =>
        'vm' in operation ? vms.execute(operation, context) : switchPower(operation),
    },
    autostart: {
      takeOver: (vm: string) => setAutostart(vm, 'takenOver'),
      handBack: (vm: string) => setAutostart(vm, 'on'),
    },
    hostRecords: census.hostRecords,
    setPoweredOff: (host: string, off: boolean) => census.setPoweredOff(host, off),
    async recover() {
      for (const { domains, answers } of site.machines.values()) {
        for (const [vm, domain] of answers ? domains : []) {
          for (const other of (domain.stale ?? []).map((name) => site.machines.get(name)!)) {
            if (!other.answers || other.domains.get(vm)?.state !== 'waiting' || site.tasks.has(vm)) continue;
            other.domains.delete(vm);
            domain.stale = domain.stale!.filter((name) => name !== other.name);
          }
        }
      }
      return [];
    },
    provisioner: {
      async create({ vm, job, host, memoryMiB, template }: any) {
        if (!isListed(vm)) {
          if (!site.machines.get(host)!.answers) return failure(`${host} does not answer`);
          if (site.disks.get(vm)?.hasRun) site.harm.push(`${vm} is made anew, and its disk is lost`);
          site.define({ vm, job, memoryMiB, cpu: 1, isCreated: true, workMs: 1000 * template.definition }, host);
        }
        return { ok: true, created: { vm, id: vm, host, files: [] } };
      },
      async delete(vm: string) {
        const seen = look().vms.find(({ name }) => name === vm);
        const holders = site.holders(vm);
        if (!seen) return DONE;
        if (seen.state !== 'waiting' || seen.frozen || !holders.every(({ answers }) => answers))
          return failure(`${vm} cannot be deleted now`);
        weather.onDeletion(vm);
        for (const { domains } of holders) domains.delete(vm);
        site.disks.delete(vm);
        return DONE;
      },
    },
    checkpointer: {
      async keep(vm: string, id: string) {
        if (!site.stored.has(vm)) return failure(`${vm} is not asleep`);
        site.copies.set(`${vm} ${id}`, site.disks.get(vm)!.leftMs);
        await sleep(clock, 15_000);
        return DONE;
      },
      async revert(vm: string, id: string) {
        const leftMs = site.copies.get(`${vm} ${id}`);
        if (leftMs === undefined) return failure('there is no such copy', true);
        await sleep(clock, 15_000);
        if (site.holders(vm, 'running').length > 0) site.harm.push(`the disk of ${vm} is put back while it runs`);
        Object.assign(site.disks.get(vm) ?? {}, { leftMs, isFinished: false });
        site.stored.add(vm);
        return DONE;
      },
      discard: async (vm: string, id: string) => (site.copies.delete(`${vm} ${id}`), DONE),
    },
    diagnose: async () => [],
    contents: async () => undefined,
    close: async () => {},
  };
}
