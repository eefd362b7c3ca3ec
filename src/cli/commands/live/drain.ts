import type { ClusterAnswer } from '../../../service/http/command-routes.ts';
import type { HostDetailView, HostView } from '../../../service/views/schemas.ts';
import { CommandFailure, EXIT } from '../../exit.ts';
import { at } from '../service/client.ts';
import type { DrainFlags } from './options.ts';
import { print, shellWord } from './report.ts';
import { Session } from './session.ts';

export function drain(flags: DrainFlags & { hosts: string[] }): Promise<void> {
  return Session.run('drain', flags, async (session) => {
    const maintenance = new Maintenance(session, [...new Set(flags.hosts)], flags);
    try {
      await maintenance.empty();
      if (!flags['dry-run']) await maintenance.sayHowToRefill();
    } finally {
      await maintenance.conclude();
    }
  });
}

/** Some hosts, from the wish to empty them until they are returned or left in maintenance. */
export class Maintenance {
  /** The VMs that were shut down, and their hosts. */
  readonly shutDown = new Map<string, string>();
  readonly #session: Session;
  readonly #hosts: readonly string[];
  readonly #flags: DrainFlags;
  /** The hosts that were in service before. */
  #taken: readonly string[] = [];
  #isMarked = false;
  /** Once a roll's command has begun, calling the roll off does not make the host fit for service. */
  #isWorkedOn = false;

  constructor(session: Session, hosts: readonly string[], flags: DrainFlags) {
    this.#session = session;
    this.#hosts = hosts;
    this.#flags = flags;
  }

  /** Returns only if the hosts are safe to reboot or, in a dry run, could be emptied. `preferred` will not be drained later. */
  async empty(preferred?: string[]): Promise<void> {
    const [session, flags] = [this.#session, this.#flags];
    const hosts = [...this.#hosts];
    await session.observe();
    const { engine, controller } = session.connection;
    const before = await Promise.all(
      hosts.map((host) => (controller?.client ?? engine).call<HostView>('GET', at`/hosts/${host}`, { isSlow: true })),
    );
    this.#taken = before.filter(({ maintenance }) => !maintenance).map(({ name }) => name);
    const choices = {
      copyStorage: flags['copy-storage'],
      copyAllStorage: flags['copy-all-storage'],
      restart: flags.restart,
      shutDown: flags['shut-down'],
      allowCpuOverload: flags['allow-cpu-overload'],
    };
    const { shortfall, staying, leavesFrozen } = await session.reach(
      { drain: { hosts, choices, preferred } },
      {
        onApproved: ({ result }) => {
          for (const action of result.plan!.actions)
            if (action.kind === 'stop') this.shutDown.set(action.vm, action.from!);
          return this.#mark(false);
        },
        onSettled: () => this.#mark(true),
      },
    );
    const incomplete = (): CommandFailure =>
      new CommandFailure(
        `the drain is incomplete: ${staying.map(([vm]) => vm).join(', ')} cannot leave.`,
        leavesFrozen ? EXIT.failed : EXIT.impossible,
      );
    if (flags['dry-run']) {
      print('This was a dry run: nothing was changed.');
      if (shortfall || staying.length > 0) throw shortfall ?? incomplete();
      return;
    }

    const unsafe: string[] = [];
    for (const host of hosts) {
      const { safe, lines } = (await this.inspect(host)).reboot;
      print(...lines);
      if (!safe) unsafe.push(host);
    }
    if (unsafe.length > 0)
      throw (
        shortfall ?? (staying.length > 0 ? incomplete() : new CommandFailure(`do not reboot ${unsafe.join(', ')} yet.`))
      );
  }

  /** Without a controller to remember them, the command has to name the VMs. */
  async sayHowToRefill(): Promise<void> {
    const { engine, controller } = this.#session.connection;
    for (const host of this.#hosts) {
      const { evacuees } = await this.inspect(host);
      const words = [host, ...(controller?.client === engine ? [] : evacuees)].map(shellWord);
      if (evacuees.length > 0) print(`To move its VMs back afterwards: vmshift bring-back ${words.join(' ')}`);
    }
  }

  /** Reads the host afresh. */
  inspect(host: string): Promise<HostDetailView> {
    return this.#session.engine.call(
      'GET',
      at`/hosts/${host}?keepImages=${String(this.#flags['keep-images'] === true)}`,
      { isSlow: true },
    );
  }

  /** Tells the engine, and so its history, how far a roll has got. */
  noteStep(rollStep: string): Promise<void> {
    this.#isWorkedOn = true;
    return this.#onEach(this.#hosts, 'drain', { rollStep });
  }

  /** Returns the hosts to service, but for those that were in maintenance before. True if all are in service. */
  async giveBack(): Promise<boolean> {
    if (this.#isMarked) await this.#onEach(this.#taken, 'return');
    this.#isMarked = false;
    return this.#taken.length === this.#hosts.length;
  }

  /** A drain that the operator called off is undone. Otherwise they are told what is left for them to do. */
  async conclude(): Promise<void> {
    const { connection, isCalledOff, engine } = this.#session;
    if (isCalledOff && !this.#isWorkedOn) await this.giveBack();
    if (this.#isMarked && connection.controller)
      print(
        `The controller at ${connection.controller.url} keeps ${this.#hosts.join(', ')} in maintenance until "vmshift return".`,
      );
    if (this.shutDown.size === 0) return;
    const { cluster } = await engine.call<ClusterAnswer>('GET', '/cluster', { isSlow: true });
    const starts = cluster.vms
      .filter(({ name, state }) => state === 'waiting' && this.shutDown.has(name))
      .map(({ name }) => shellWord(`${name}@${this.shutDown.get(name)}`));
    if (starts.length > 0)
      print(`Afterwards, with the same hosts or configuration, run: vmshift start ${starts.join(' ')}`);
  }

  /**
   * Approving a drain's plan puts its hosts in maintenance. An empty host has no plan, and a controller that only
   * observes must not fill the hosts if its mode is changed meanwhile. True if they were not marked before.
   */
  async #mark(inEngineToo: boolean): Promise<boolean> {
    if (this.#isMarked) return false;
    this.#isMarked = true;
    await this.#onEach(this.#hosts, 'drain', undefined, inEngineToo);
    return true;
  }

  async #onEach(hosts: readonly string[], verb: 'drain' | 'return', body?: object, inEngineToo = true): Promise<void> {
    const { engine, controller } = this.#session.connection;
    const callers = new Set([engine, controller?.client ?? engine]);
    if (!inEngineToo) callers.delete(engine);
    for (const caller of callers)
      for (const host of hosts) await caller.call('POST', at`/hosts/${host}/${verb}`, { body });
  }
}
