import type { Cluster } from '../core/cluster.ts';
import type { Fencing } from '../core/loop-settings.ts';
import type { Operator } from './operator.ts';

const RETRY_MS = 60_000;

/** Decides which silent hosts are fenced, so that their jobs can start again elsewhere. */
export class Fencer {
  readonly fenced: Set<string>;
  private readonly settings?: Fencing;
  private readonly silentSinceMs = new Map<string, number>();
  private readonly failures = new Map<string, { readonly message: string; readonly atMs: number }>();
  private readonly requested = new Set<string>();
  /** The most hosts that each was ever silent with. Dealing with one of them says nothing about the others. */
  private readonly company = new Map<string, number>();
  private heldBack: string[] = [];

  constructor(settings?: Fencing, fenced: readonly string[] = []) {
    this.fenced = new Set(fenced);
    this.settings = settings;
  }

  get alarms(): string[] {
    return [...this.heldBack, ...[...this.failures].map(([host, { message }]) => `${host} was not fenced: ${message}`)];
  }

  /** An operator's word, which needs no wait and is not held back. The driver still checks that the host is silent. */
  request(host: string): void {
    this.requested.add(host);
  }

  /** The hosts to fence now. Without `mayDecide`, only those that an operator asked for. */
  due({ hosts }: Cluster, nowMs: number, mayDecide: boolean): string[] {
    const silent = new Set(hosts.filter(({ state }) => state === 'unreachable').map(({ name }) => name));
    for (const known of [this.silentSinceMs, this.company, this.failures, this.requested])
      for (const host of known.keys()) if (!silent.has(host)) known.delete(host);
    for (const host of silent) if (!this.silentSinceMs.has(host)) this.silentSinceMs.set(host, nowMs);
    const due = [...this.requested];
    this.requested.clear();
    this.heldBack = [];
    if (!this.settings) return due;

    const { afterSeconds, mostAtOnce } = this.settings;
    const afterMs = afterSeconds * 1000;
    const times = [...this.silentSinceMs.values()];
    const isAnyOnline = hosts.some(({ state }) => state === 'online');
    for (const { name, showsLife } of hosts) {
      const sinceMs = this.silentSinceMs.get(name);
      if (sinceMs === undefined) continue;
      const present = times.filter((otherMs) => Math.abs(otherMs - sinceMs) <= afterMs).length;
      const together = Math.max(present, this.company.get(name) ?? 0);
      this.company.set(name, together);
      const retryAtMs = (this.failures.get(name)?.atMs ?? -Infinity) + RETRY_MS;
      if (nowMs < Math.max(sinceMs + afterMs, retryAtMs) || showsLife || due.includes(name)) continue;
      let why: string | undefined;
      if (together > mostAtOnce) why = `${together} hosts fell silent together`;
      else if (!isAnyOnline) why = 'no host answers';
      else if (!mayDecide) why = 'the mode is not auto';
      if (why === undefined) due.push(name);
      else this.heldBack.push(`${name} is not fenced, because ${why}; if it is down, run vmshift fence on it`);
    }
    return due;
  }

  async fence(host: string, operator: Operator): Promise<void> {
    const outcome = await operator.perform({ kind: 'fence', host });
    if (outcome.ok) this.fenced.add(host);
    else this.failures.set(host, { message: outcome.message, atMs: operator.clock.nowMs() });
  }

  /** A fenced host has failed, so no plan powers it on again. That is for whoever mends it. */
  applyTo(cluster: Cluster): Cluster {
    if (this.fenced.size === 0) return cluster;
    for (const { name, state } of cluster.hosts) if (state === 'online') this.fenced.delete(name);
    const hosts = cluster.hosts.map((host) => (this.fenced.has(host.name) ? { ...host, powerControl: false } : host));
    return { ...cluster, hosts };
  }
}
