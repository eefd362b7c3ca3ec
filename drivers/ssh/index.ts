import { setTimeout as sleep } from 'node:timers/promises';
import {
  admit,
  type Backend,
  type BoundCommand,
  Census,
  checkHostNames,
  claimOverShell,
  type Cluster,
  type Command,
  compileCommand,
  deadline,
  describeHost,
  DONE,
  failure,
  type Finding,
  findingsOf,
  type HostSettings,
  InputError,
  judge,
  listingBusy,
  type MigrationMethod,
  type OperationContext,
  type Outcome,
  placesOf,
  Poller,
  type Repair,
  type Reserve,
  restart,
  Script,
  type SharedStore,
  type ShellHost,
  shellOn,
  type SshSettings,
  sweepBusy,
  type Vm,
  vmDriver,
  VmLocks,
  type VmOperation,
  whileBusy,
} from '../../src/plugin/backend/index.ts';
import { contentsOf, parseObservation, vmsOf } from './observation.ts';

export interface SshHost extends HostSettings, ShellHost {
  /** How other hosts reach this one, for `{fromAddress}` and `{toAddress}`. Default: the name. */
  readonly migrationAddress?: string;
}

/** The placeholders that each command knows. `{host}` is the host that it runs on. */
const HERE = ['vm', 'host'] as const;
const BETWEEN = [...HERE, 'from', 'to', 'fromAddress', 'toAddress'] as const;
const PLACEHOLDERS = {
  start: HERE,
  stop: HERE,
  pause: HERE,
  unpause: HERE,
  migrate: BETWEEN,
  copyStorage: BETWEEN,
  suspend: BETWEEN,
  resume: BETWEEN,
  discard: [...HERE, 'from'],
} as const;

type Verb = keyof typeof PLACEHOLDERS;

export interface SshOptions {
  readonly hosts: readonly SshHost[];
  /** An operation whose command is absent is refused. */
  readonly commands: { readonly observe: Command } & Readonly<Partial<Record<Verb, Command>>>;
  /** By VM name. One that is not moved live needs no `migrate` command. */
  readonly migrationMethods?: Readonly<Record<string, MigrationMethod>>;
  readonly ssh?: SshSettings;
  readonly reserve?: Reserve;
  readonly stores?: readonly SharedStore[];
  /** For one `observe` command. Default: 30 s. */
  readonly observeTimeoutMs?: number;
}

const COMMANDS_OF = { live: ['migrate'], copyStorage: ['copyStorage'], restart: ['stop', 'start'] } as const;
const UNDER_WAY = 'a command on it is still running on';

const FIX = 'Check that `ssh HOST true` works without a prompt, and run the observe command there by hand.';

/** Acts on any hypervisor through commands that the operator supplies. */
export function sshBackend(options: SshOptions): Backend {
  checkHostNames(options.hosts);
  const commands = new Map<Verb, BoundCommand<(typeof BETWEEN)[number]>>();
  for (const verb of Object.keys(PLACEHOLDERS) as Verb[]) {
    const command = options.commands[verb];
    if (command !== undefined) commands.set(verb, compileCommand(`the ${verb} command`, command, PLACEHOLDERS[verb]));
  }
  const observeCommand = compileCommand('the observe command', options.commands.observe, ['host']);
  const hosts = new Map(
    options.hosts.map((host) => {
      const shell = shellOn(host, options.ssh);
      const script = observeCommand({ host: host.name });
      if (!(script instanceof Script)) throw new InputError(script.message);
      const poller = new Poller(
        shell,
        () => listingBusy(script, options.ssh),
        parseObservation,
        options.observeTimeoutMs,
      );
      return [host.name, { settings: { reserve: options.reserve, ...host }, shell, poller }];
    }),
  );
  const census = new Census();
  const configured = new Map(Object.entries(options.migrationMethods ?? {}));
  const locks = new VmLocks();
  const swept = new Set<string>();
  let chosen: ReadonlyMap<string, MigrationMethod> = new Map();

  /** A VM is pinned if the commands that would move it are not there. */
  function withMethod(vm: Vm): Vm {
    const method = chosen.get(vm.name) ?? configured.get(vm.name);
    const lacking = COMMANDS_OF[method ?? 'live'].find((verb) => !commands.has(verb));
    const pin = lacking && !vm.pinnedBy && { migratable: false, pinnedBy: `the lack of a ${lacking} command` };
    return { ...vm, ...(method && { migrationMethod: method }), ...pin };
  }

  /** `busyOn` gets the host of each VM that a command is working on. */
  async function observe(
    signal?: AbortSignal,
    needed: readonly string[] = [],
    busyOn = new Map<string, string>(),
  ): Promise<Cluster> {
    const reports = await Promise.all(
      [...hosts].map(async ([name, { settings, poller }]) => {
        const poll = await poller.read(signal, needed.includes(name));
        if (!poll.ok) return { host: describeHost(settings, {}, poll.message), vms: [] };
        for (const vm of poll.state.busy) busyOn.set(vm, name);
        const autostart = poll.state.vms.filter((vm) => vm.autostart).map((vm) => vm.name);
        return { host: describeHost(settings, poll.state), vms: vmsOf(poll.state, name), autostart };
      }),
    );
    const cluster = census.take(reports);
    const vms = cluster.vms
      .map(withMethod)
      .map((vm) => (busyOn.has(vm.name) ? { ...vm, frozen: `${UNDER_WAY} ${busyOn.get(vm.name)}` } : vm));
    return { ...cluster, vms, ...(options.stores && { stores: options.stores }) };
  }

  async function perform(operation: VmOperation, context: OperationContext): Promise<Outcome> {
    const { signal, onProgress } = context;
    const places = placesOf(operation);
    const before = await observe(signal, places);
    const admitted = admit(operation, before);
    if (!admitted.ok) return admitted;
    if (judge(operation, before, DONE).ok) return DONE;
    const verb = verbOf(operation, admitted.vm);
    if (verb === 'restart') {
      if (!commands.has('start')) return failure('no start command is configured', true);
      return restart(perform, { vm: operation.vm, from: places[0], to: places[1] }, context);
    }

    const [from, to = from] = places;
    const host =
      hosts.get(verb === 'resume' ? to : from) ??
      hosts.get(before.hosts.find((each) => each.state === 'online')?.name ?? '');
    const command = commands.get(verb);
    if (!command) return failure(`no ${verb} command is configured`, true);
    if (!host) return failure('no host answers');
    const addressOf = (place: string): string => hosts.get(place)?.settings.migrationAddress ?? place;
    const values = { vm: operation.vm, host: host.settings.name, from, to };
    const script = command({ ...values, fromAddress: addressOf(from), toAddress: addressOf(to) });
    if (!(script instanceof Script)) return script;

    const result = await host.shell(whileBusy(operation.vm, script, options.ssh), {
      signal,
      onOutput: onProgress && percentagesTo(onProgress),
    });
    const said = result.ok ? DONE : failure(`the ${verb} command failed on ${values.host}: ${result.message}`);
    for (;;) {
      const outcome = judge(operation, await observe(undefined, places), said);
      // A request to shut down returns before the guest has obeyed.
      if (outcome.ok || !said.ok || verb !== 'stop' || signal.aborted) return outcome;
      await sleep(1000, undefined, { signal }).catch(() => {});
    }
  }

  /** The operator's commands leave nothing that vmshift could finish or undo, so there is only waiting for them. */
  async function recover(signal?: AbortSignal): Promise<Repair[]> {
    const busyOn = new Map<string, string>();
    const cluster = await observe(signal, [], busyOn);
    const answering = cluster.hosts.filter(({ name, state }) => state === 'online' && !swept.has(name));
    for (const { name } of answering) swept.add(name);
    await Promise.all(
      answering.map(({ name }) => hosts.get(name)!.shell(sweepBusy(options.ssh), { signal: deadline(30_000, signal) })),
    );
    return [...busyOn]
      .filter(([vm]) => !locks.isHeld(vm))
      .map(([vm, host]) => ({ vm, result: 'pending', message: `${UNDER_WAY} ${host}` }));
  }

  function missingCommands(): Finding[] {
    const missing = (['start', 'stop', 'migrate', 'suspend', 'resume', 'pause', 'unpause', 'discard'] as const).filter(
      (verb) => !commands.has(verb),
    );
    if (missing.length === 0) return [];
    const message = `These operations have no command and are refused: ${missing.join(', ')}`;
    return [{ severity: 'warning', check: 'connection', message, fix: 'Add the commands that your plans need.' }];
  }

  return {
    monitor: { observe: (signal) => observe(signal) },
    driver: vmDriver(perform, locks),
    recover,
    chooseMigrationMethods: (methods) => void (chosen = methods),
    diagnose: async (signal) => [
      ...findingsOf(await observe(signal, [...hosts.keys()]), 'connection', FIX),
      ...missingCommands(),
    ],
    async contents(host, signal) {
      const poll = await hosts.get(host)?.poller.read(signal, true);
      return poll?.ok ? contentsOf(poll.state) : undefined;
    },
    claim: (holder) => claimOverShell(options.hosts, holder, options.ssh),
    hostRecords: census.hostRecords,
    setPoweredOff: (host, off) => census.setPoweredOff(host, off),
    async close() {
      await Promise.all([...hosts.values()].map(({ poller }) => poller.close()));
    },
  };
}

/** Takes each percentage that a command prints, as in `Migration: [ 42 %]`, for its progress. */
function percentagesTo(onProgress: (fraction: number) => void): (text: string) => void {
  let [rest, most] = ['', 0];
  return (text) => {
    for (const [, percent] of (rest + text).matchAll(/(?<![\d.,])(\d{1,3}(?:[.,]\d+)?) ?%/g)) {
      const fraction = Number(percent.replace(',', '.')) / 100;
      if (fraction > most && fraction <= 1) onProgress((most = fraction));
    }
    rest = /[\d.,]* ?$/.exec((rest + text).slice(-32))![0];
  };
}

function verbOf(operation: VmOperation, vm: Vm): Verb | 'restart' {
  if (operation.kind === 'stop' && vm.state === 'sleeping') return 'discard';
  if (operation.kind === 'migrate' && operation.method && operation.method !== 'live') return operation.method;
  return operation.kind;
}
