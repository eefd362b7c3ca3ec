import type { Host, HostState } from '../../core/cluster.ts';
import type { Backend } from '../../plugin/backend/backend.ts';
import { messageOf } from '../clock.ts';
import type { Context } from '../context.ts';
import type { Observation } from './observation.ts';

/** How often a silent host is looked at before it may be fenced, so that two short silences never pass for a long one. */
const LOOKS_BEFORE_FENCING = 8;
/** One reading may take this long on top of the pause before it, and still count as watching without a break. */
const SLOWEST_READING_MS = 60_000;

/** Each host's state over time, and what is stored of it for a successor. */
export class HostHealth {
  /** For each unreachable host, since when every reading has found it so. */
  readonly silentSinceMs = new Map<string, number>();
  private readonly context: Context;
  private readonly states = new Map<string, HostState>();
  private lastAtMs = -Infinity;

  constructor(context: Context) {
    this.context = context;
  }

  get fenced(): readonly string[] {
    return this.context.state.single('fenced') ?? [];
  }

  /** When the next reading is due for fencing's sake. */
  get dueAtMs(): number {
    const afterMs = (this.context.settings().fencing?.afterSeconds ?? 0) * 1000;
    let dueAtMs = Infinity;
    for (const sinceMs of this.silentSinceMs.values()) {
      if (sinceMs + afterMs > this.lastAtMs)
        dueAtMs = Math.min(dueAtMs, sinceMs + afterMs, this.lastAtMs + afterMs / LOOKS_BEFORE_FENCING);
    }
    return dueAtMs;
  }

  /** Tells a back end that has just been opened what its predecessor knew. */
  brief(backend: Backend): void {
    const { state, log } = this.context;
    const records = [...state.table('hosts')];
    try {
      backend.hostRecords?.restore(
        new Map(records.flatMap(([name, { contents }]) => (contents ? [[name, contents]] : []))),
      );
    } catch (error) {
      log.warn({ reason: messageOf(error) }, 'what was stored of the hosts is not of this driver, and is ignored');
    }
    for (const [name, { isOff }] of records) if (isOff) backend.setPoweredOff?.(name, true);
  }

  noteFenced(host: string): void {
    const { state } = this.context;
    state.record(
      ['singles', 'fenced', [...new Set([...this.fenced, host])]],
      ['hosts', host, { ...state.table('hosts').get(host), isOff: true }],
    );
  }

  /** Nobody watched for a while, so no silence is known to be unbroken. */
  noteBlindness(): void {
    this.silentSinceMs.clear();
  }

  /** Returns the hosts whose state has changed. */
  update({ cluster, hosts, atMs }: Observation, backend: Backend): Host[] {
    const { state, history } = this.context;
    const pauseMs = (this.context.settings().fencing?.afterSeconds ?? Infinity) * 1000;
    const wasWatching = this.dueAtMs === Infinity || atMs - this.lastAtMs <= pauseMs / 2 + SLOWEST_READING_MS;
    if (!wasWatching) this.noteBlindness();
    this.lastAtMs = atMs;
    for (const name of this.silentSinceMs.keys())
      if (hosts.get(name)?.state !== 'unreachable') this.silentSinceMs.delete(name);

    const changed: Host[] = [];
    const contents = backend.hostRecords?.read();
    const records = state.table('hosts');
    for (const host of cluster.hosts) {
      const { name } = host;
      const before = this.states.get(name);
      if (host.state === 'unreachable' && !this.silentSinceMs.has(name)) this.silentSinceMs.set(name, atMs);
      if (host.state !== before) this.states.set(name, host.state);
      if (host.state !== before && before !== undefined) {
        changed.push(host);
        const news = host.state === 'offline' ? 'is powered off' : 'answers again';
        if (host.state !== 'unreachable')
          history.note('info', { kind: 'host', host: name, message: `${name} ${news}` });
      }
      const known = records.get(name);
      const now = { contents: contents?.get(name) ?? known?.contents, isOff: host.state === 'offline' || undefined };
      // A reading that began before a fence ended does not show it yet.
      if (host.state === 'unreachable' && this.fenced.includes(name)) now.isOff = known?.isOff || undefined;
      if (now.contents !== known?.contents || now.isOff !== known?.isOff) state.record(['hosts', name, now]);
    }
    if (records.size > hosts.size)
      for (const name of records.keys()) if (!hosts.has(name)) state.record(['hosts', name]);
    const fenced = this.fenced.filter((name) => (hosts.get(name)?.state ?? 'online') !== 'online');
    if (fenced.length < this.fenced.length) state.record(['singles', 'fenced', fenced]);
    this.raiseAlarms(hosts);
    return changed;
  }

  private raiseAlarms(hosts: Observation['hosts']): void {
    const silent = [...this.silentSinceMs.keys()].map(
      (name) =>
        [name, `${name} is unreachable: ${hosts.get(name)!.unreachableBecause ?? 'it does not answer'}`] as const,
    );
    const fenced = this.fenced.map(
      (name) => [`fenced ${name}`, `${name} was fenced, and stays off until someone powers it on`] as const,
    );
    this.context.alarms.set('host', [...silent, ...fenced]);
  }
}
