import type { Cluster } from '../../core/cluster.ts';
import type { Rule } from '../../rules/catalogue.ts';
import type { Complaints } from '../alarms.ts';
import { describeStep, type OperationRow } from './operations.ts';

const FIRST_BACKOFF_MS = 60_000;
const LONGEST_BACKOFF_MS = 3_600_000;
/** A pair that cannot work is tried again after a day, in case the host has been mended or replaced. */
const PERMANENT_MS = 86_400_000;
/** A VM is left alone only once this many actions on it have failed in a row. */
const FAILURES_BEFORE_PAUSE = 3;

interface Failure {
  /** Without one, it is the host's power that fails. */
  readonly vm?: string;
  /** Without one, it is the VM that fails wherever it goes. */
  readonly host?: string;
  readonly message: string;
  /** When each of the last few tries in a row failed. */
  readonly timesMs: readonly number[];
  readonly count: number;
  readonly untilMs: number;
  /** The hosts of the last try, whose return from an outage makes it worth another. */
  readonly hosts: readonly string[];
  /** True when the next try would have the same fate wherever it led, or would shut the guest down once more. */
  readonly isFinal: boolean;
}

export interface Avoidance {
  readonly cluster: Cluster;
  /** Each keeps a VM off a host, for the reason given. */
  readonly bans: readonly { readonly rule: Rule; readonly reason: string }[];
  /** True when anything is avoided. */
  readonly any: boolean;
  /** When the first of these lapses. */
  readonly lapseAtMs: number;
}

/** Remembers what failed, so that the next plans go around it: a VM and a destination, a VM, or a host's power. */
export class FailureBackoff {
  private readonly failures = new Map<string, Failure>();

  record(row: OperationRow): void {
    const { action, permanent } = row;
    if (action.status !== 'failed' && (action.status !== 'done' || this.failures.size === 0)) return;
    if (action.kind === 'fence' || row.plan.record.origin === 'checkpoint') return;
    if (!('vm' in action)) return this.count(row, undefined, action.host, 1);
    const isArrival = action.kind === 'start' || action.kind === 'resume' || action.kind === 'migrate';
    if (isArrival) this.count(row, action.vm, action.to, 1);
    if (!permanent || !isArrival) this.count(row, action.vm, undefined, FAILURES_BEFORE_PAUSE);
  }

  forgetHost(host: string): void {
    for (const [key, { hosts }] of this.failures) if (hosts.includes(host)) this.failures.delete(key);
  }

  /** Drops the VMs that are gone, and what has long lapsed unless a drain asked for at `keepSinceMs` still goes by it. */
  prune(nowMs: number, keepSinceMs: number, exists: (vm: string) => boolean): void {
    for (const [key, { vm, untilMs, timesMs }] of this.failures) {
      const hasLapsed = untilMs + 2 * LONGEST_BACKOFF_MS < nowMs && timesMs.at(-1)! < keepSinceMs;
      if (hasLapsed || (vm !== undefined && !exists(vm))) this.failures.delete(key);
    }
  }

  /** Why the last action on a VM failed, if it did. */
  lastFailureOf(vm: string): string | undefined {
    return this.failures.size > 0 ? this.failures.get(JSON.stringify([vm, undefined]))?.message : undefined;
  }

  get complaints(): Complaints {
    return [...this.failures].flatMap(([key, { vm, host, count, message }]) =>
      count >= FAILURES_BEFORE_PAUSE && (vm === undefined || host === undefined)
        ? [[key, `actions on ${vm ?? host} keep failing: ${message}`] as const]
        : [],
    );
  }

  /** For the policy's plans: each failure is avoided for a time that doubles. */
  avoidRecent(cluster: Cluster, nowMs: number): Avoidance {
    return this.avoid(cluster, ({ untilMs }) => untilMs > nowMs);
  }

  /** For an operator's request: nothing that has failed since it was made is tried again. */
  avoidSince(cluster: Cluster, sinceMs: number): Avoidance {
    return this.avoid(cluster, ({ vm, host, timesMs, isFinal }) => {
      const count = timesMs.filter((timeMs) => timeMs >= sinceMs).length;
      return count >= (vm === undefined || host !== undefined || isFinal ? 1 : FAILURES_BEFORE_PAUSE);
    });
  }

  private avoid(cluster: Cluster, applies: (failure: Failure) => boolean): Avoidance {
    const active = [...this.failures.values()].filter(applies);
    if (active.length === 0) return { cluster, bans: [], any: false, lapseAtMs: Infinity };
    const hostOf = new Map(cluster.vms.map(({ name, state, host }) => [name, state === 'running' ? host : undefined]));
    const present = new Set(cluster.hosts.map(({ name }) => name));
    const bans: Avoidance['bans'][number][] = [];
    const frozen = new Map<string, string>();
    const powerless = new Set<string>();
    for (const { vm, host, message } of active) {
      if (vm === undefined) powerless.add(host!);
      else if (host === undefined) frozen.set(vm, message);
      else if (present.has(host) && hostOf.get(vm) !== host)
        bans.push({ rule: { ban: { vms: [vm], hosts: [host] } }, reason: `an earlier failure (${message})` });
    }
    const hosts = cluster.hosts.map((host) => (powerless.has(host.name) ? { ...host, powerControl: false } : host));
    const vms = cluster.vms.map((vm) => (frozen.has(vm.name) ? { ...vm, frozen: frozen.get(vm.name) } : vm));
    const lapseAtMs = active.reduce((first, { untilMs }) => Math.min(first, untilMs), Infinity);
    return { cluster: { ...cluster, hosts, vms }, bans, any: true, lapseAtMs };
  }

  private count(row: OperationRow, vm: string | undefined, host: string | undefined, threshold: number): void {
    const { action, endedAtMs } = row;
    const key = JSON.stringify([vm, host]);
    if (action.status === 'done') return void this.failures.delete(key);
    const before = this.failures.get(key);
    const count = (before?.count ?? 0) + 1;
    const backoffMs = count < threshold ? 0 : Math.min(LONGEST_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (count - threshold));
    const { from, to, host: switched } = action as Partial<Record<'from' | 'to' | 'host', string>>;
    this.failures.set(key, {
      vm,
      host,
      message: `${describeStep(action)} failed: ${action.message}`,
      timesMs: [...(before?.timesMs ?? []), endedAtMs!].slice(-FAILURES_BEFORE_PAUSE),
      count,
      untilMs: endedAtMs! + (row.permanent && threshold === 1 ? PERMANENT_MS : backoffMs),
      hosts: [from, to, switched].filter((place) => place !== undefined),
      isFinal:
        action.kind === 'stop' ||
        action.kind === 'suspend' ||
        (action.kind === 'migrate' && action.method === 'restart'),
    });
  }
}
