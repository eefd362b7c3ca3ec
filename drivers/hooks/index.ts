import { setTimeout as sleep } from 'node:timers/promises';
import {
  afterPowerLoss,
  type Backend,
  checkHostNames,
  type Cluster,
  deadline,
  DONE,
  extend,
  failure,
  type Finding,
  type Host,
  InputError,
  type Outcome,
  type SshSettings,
  withoutAbsent,
} from '../../src/plugin/backend/index.ts';
import { commandHook, ipmiHook, wakeOnLanHook } from './methods.ts';
import type { CommandHook, Hook, IpmiSettings, WakeOnLanSettings } from './methods.ts';

export type { CommandHook, IpmiSettings, WakeOnLanSettings };

/** IPMI supplies all four hooks, and Wake-on-LAN `powerOn`. A command takes the place of either. */
export interface HostHooks {
  readonly name: string;
  readonly ipmi?: IpmiSettings;
  readonly wakeOnLan?: WakeOnLanSettings;
  readonly powerOn?: CommandHook;
  readonly powerOff?: CommandHook;
  /** Succeeds only when the host is certain to run nothing. */
  readonly fence?: CommandHook;
  /** Its output ends in the word `on` or `off`. */
  readonly status?: CommandHook;
}

export interface HookOptions {
  readonly hosts: readonly HostHooks[];
  readonly ssh?: SshSettings;
  /** Between looks at a host that is going up or down. Default: 2 s. */
  readonly pollMs?: number;
}

const IPMI_VERBS = { powerOn: 'on', powerOff: 'soft', fence: 'off', status: 'status' } as const;
/** ipmitool can spend 10 s on finding a cipher suite before it even logs in. */
const STATUS_TIMEOUT_MS = 60_000;
/** How long an observation waits for a status hook. A later answer is for the next observation. */
const STATUS_WAIT_MS = 1000;

type Kind = keyof typeof IPMI_VERBS;
type Hooks = Readonly<Record<Kind, Hook | undefined>>;

function hooksOf(host: HostHooks, ssh?: SshSettings): Hooks {
  const { name, ipmi, wakeOnLan } = host;
  function hook(kind: Kind): Hook | undefined {
    const command = host[kind];
    if (command) return commandHook(`the ${kind} hook of ${name}`, name, command, ssh);
    if (kind === 'powerOn' && wakeOnLan) return wakeOnLanHook(name, wakeOnLan);
    return ipmi && ipmiHook(name, ipmi, IPMI_VERBS[kind]);
  }
  const hooks = { powerOn: hook('powerOn'), powerOff: hook('powerOff'), fence: hook('fence'), status: hook('status') };
  if (hooks.powerOff && !hooks.powerOn)
    throw new InputError(`${name} has a way to be powered off, and none to be powered on.`);
  return hooks;
}

/** Adds power on, power off and fencing to a back end. */
export function withPowerHooks(backend: Backend, options: HookOptions): Backend {
  checkHostNames(options.hosts);
  const hooks = new Map(options.hosts.map((host) => [host.name, hooksOf(host, options.ssh)]));
  const off = new Set<string>();
  /** The status hooks that are running for `observe`. Aborting one drops its answer. */
  const asking = new Map<string, AbortController>();
  let isFirstLook = true;

  function setOff(host: string, isOff: boolean): void {
    asking.get(host)?.abort();
    if (isOff) off.add(host);
    else off.delete(host);
    backend.setPoweredOff?.(host, isOff);
  }

  async function askPower(host: string, signal?: AbortSignal): Promise<{ power?: string; problem?: string }> {
    const result = await hooks.get(host)?.status?.(deadline(STATUS_TIMEOUT_MS, signal));
    if (!result?.ok) return { problem: result?.message };
    const power = /\b(on|off)\W*$/i.exec(result.stdout)?.[1].toLowerCase();
    return power ? { power } : { problem: 'its output does not end in "on" or "off"' };
  }

  /** True if the host's power turns out to have changed. */
  async function refreshPower(host: string): Promise<boolean> {
    const question = new AbortController();
    asking.set(host, question);
    const { power } = await askPower(host, question.signal);
    asking.delete(host);
    if (question.signal.aborted || power === undefined || (power === 'off') === off.has(host)) return false;
    setOff(host, power === 'off');
    return true;
  }

  async function observe(signal?: AbortSignal): Promise<Cluster> {
    let cluster = await backend.monitor.observe(signal);
    const answers: Promise<boolean>[] = [];
    for (const { name, state } of cluster.hosts) {
      if (state === 'online') {
        if (off.has(name) || asking.has(name)) setOff(name, false);
      } else if (hooks.get(name)?.status && !asking.has(name)) answers.push(refreshPower(name));
    }
    // A single command looks only once, so the first look waits in full.
    const waitMs = isFirstLook ? STATUS_TIMEOUT_MS : STATUS_WAIT_MS;
    isFirstLook = false;
    const late = answers.length > 0 ? sleep(waitMs, false, { signal, ref: false }).catch(() => false) : false;
    const changes = await Promise.all(answers.map((answer) => Promise.race([answer, late])));
    if (backend.setPoweredOff && changes.includes(true)) cluster = await backend.monitor.observe(signal);
    const down = new Set(
      cluster.hosts
        .filter((host) => !backend.setPoweredOff && host.state !== 'online' && off.has(host.name))
        .map((host) => host.name),
    );
    const withPower = (host: Host): Host => {
      const own = hooks.get(host.name);
      const controlled = { ...host, powerControl: Boolean(own?.powerOn && own.powerOff) };
      return down.has(host.name)
        ? withoutAbsent({ ...controlled, state: 'offline', unreachableBecause: undefined })
        : controlled;
    };
    // Only a back end that knows nothing of power still shows VMs there. They stay frozen, as it cannot start them.
    const vms = cluster.vms.map((vm) => (vm.host !== undefined && down.has(vm.host) ? afterPowerLoss(vm) : vm));
    return { ...cluster, hosts: cluster.hosts.map(withPower), vms };
  }

  async function until(isDone: () => Promise<boolean>, signal: AbortSignal): Promise<boolean> {
    while (!signal.aborted) {
      // A look that the deadline cut short shows nothing.
      if (await isDone()) return !signal.aborted;
      await sleep(options.pollMs ?? 2000, undefined, { signal }).catch(() => {});
    }
    return false;
  }

  async function switchPower(kind: Exclude<Kind, 'status'>, host: string, signal: AbortSignal): Promise<Outcome> {
    const hook = hooks.get(host)?.[kind];
    if (!hook) return failure(`${host} has no ${kind} hook`, true);
    const answers = async (): Promise<boolean> => (await backend.contents(host, signal)) !== undefined;
    const isOff = async (): Promise<boolean> => (await askPower(host, signal)).power === 'off';
    const hasStatus = hooks.get(host)?.status !== undefined;

    const contents = await backend.contents(host, signal);
    if (signal.aborted) return failure(`the ${kind} of ${host} was not begun in time`);
    if (kind === 'powerOn' && contents) {
      setOff(host, false);
      return DONE;
    }
    // Lost metrics also make a host unreachable, and are no reason to cut its power.
    if (kind === 'fence' && contents) return failure(`${host} answers, so it is not fenced`);
    if (kind === 'powerOff') {
      if (!contents) return off.has(host) ? DONE : failure(`${host} does not answer, so it may be running VMs`);
      if (contents.running.length) return failure(`${host} still runs ${contents.running.join(', ')}`);
    }

    const result = await hook(signal);
    // A host that shuts down takes the connection with it.
    const cutOff = !result.ok && kind === 'powerOff' && result.status === undefined && result.begun;
    if (!result.ok && !cutOff) return failure(`the ${kind} hook of ${host} failed: ${result.message}`);
    if (kind === 'powerOn') {
      setOff(host, false);
      return (await until(answers, signal)) ? DONE : failure(`${host} was powered on, and does not answer yet`);
    }
    const isDown = hasStatus ? isOff : async (): Promise<boolean> => kind === 'fence' || !(await answers());
    if (!(await until(isDown, signal))) return failure(`the ${kind} hook ran, but ${host} is not seen to be off`);
    setOff(host, true);
    return DONE;
  }

  async function checkStatusHook(host: string, signal?: AbortSignal): Promise<Finding[]> {
    const { problem } = await askPower(host, signal);
    if (problem === undefined) return [];
    const fix = 'Run the hook by hand on this machine. IPMI needs ipmitool.';
    return [
      {
        severity: 'error',
        check: 'connection',
        host,
        message: `The power state of ${host} cannot be read: ${problem}`,
        fix,
      },
    ];
  }

  return extend(backend, {
    monitor: { observe },
    setPoweredOff: setOff,
    close() {
      for (const question of asking.values()) question.abort();
      return backend.close();
    },
    driver: {
      execute: (operation, context) =>
        'vm' in operation
          ? backend.driver.execute(operation, context)
          : switchPower(operation.kind, operation.host, context.signal),
    },
    async diagnose(signal) {
      return (
        await Promise.all([backend.diagnose(signal), ...[...hooks.keys()].map((host) => checkStatusHook(host, signal))])
      ).flat();
    },
  });
}
