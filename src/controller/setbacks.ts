import type { Cluster } from '../core/cluster.ts';
import type { Rule } from '../rules/catalogue.ts';
import type { ActionResult } from './execution.ts';

const FIRST_BACKOFF_MS = 60_000;
const LONGEST_BACKOFF_MS = 3_600_000;
/** A pair that cannot work is tried again after a day, in case the host has been mended or replaced. */
const PERMANENT_MS = 86_400_000;
/** A VM is left alone for a while only once this many actions on it have failed in a row. */
const FAILURES_BEFORE_PAUSE = 3;

interface Setback {
  readonly vm?: string;
  readonly host?: string;
  readonly message: string;
  readonly failures: number;
  readonly untilMs: number;
}

/** Remembers what failed, so that the next plans go around it: a VM and a destination, a VM, or a host's power. */
export class Setbacks {
  private readonly known = new Map<string, Setback>();

  record(result: ActionResult): void {
    const { action, status } = result;
    if (status === 'skipped' || status === 'stale' || (status === 'done' && this.known.size === 0)) return;
    if (!('vm' in action)) return this.count(result, undefined, action.host, 1);
    if (action.kind !== 'stop' && action.kind !== 'suspend') this.count(result, action.vm, action.to, 1);
    if (!result.permanent || action.kind === 'stop' || action.kind === 'suspend') {
      this.count({ ...result, permanent: false }, action.vm, undefined, FAILURES_BEFORE_PAUSE);
    }
  }

  /** The cluster and the rules that keep plans off what has failed, and when the first of those lapses. */
  applyTo(cluster: Cluster, nowMs: number): { cluster: Cluster; rules: Rule[]; lapseAtMs: number } {
    const rules: Rule[] = [];
    const frozen = new Map<string, string>();
    const powerless = new Set<string>();
    let lapseAtMs = Infinity;
    for (const [key, { vm, host, message, untilMs }] of this.known) {
      if (untilMs + 2 * LONGEST_BACKOFF_MS < nowMs) this.known.delete(key);
      if (untilMs <= nowMs) continue;
      lapseAtMs = Math.min(lapseAtMs, untilMs);
      if (vm === undefined) powerless.add(host!);
      else if (host === undefined) frozen.set(vm, `actions on it keep failing (${message})`);
      else if (
        cluster.hosts.some(({ name }) => name === host) &&
        !cluster.vms.some((there) => there.name === vm && there.state === 'running' && there.host === host)
      ) {
        rules.push({ ban: { vms: [vm], hosts: [host] } });
      }
    }
    if (frozen.size + powerless.size === 0) return { cluster, rules, lapseAtMs };
    const hosts = cluster.hosts.map((host) => (powerless.has(host.name) ? { ...host, powerControl: false } : host));
    const vms = cluster.vms.map((vm) => (frozen.has(vm.name) ? { ...vm, frozen: frozen.get(vm.name) } : vm));
    return { cluster: { ...cluster, hosts, vms }, rules, lapseAtMs };
  }

  private count(result: ActionResult, vm: string | undefined, host: string | undefined, threshold: number): void {
    const key = JSON.stringify([vm, host]);
    if (result.status === 'done') return void this.known.delete(key);
    const failures = (this.known.get(key)?.failures ?? 0) + 1;
    const backoffMs = Math.min(LONGEST_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (failures - threshold));
    const untilMs = result.endedAtMs + (result.permanent ? PERMANENT_MS : failures < threshold ? 0 : backoffMs);
    this.known.set(key, { vm, host, message: result.message ?? '', failures, untilMs });
  }
}
