import type { Context } from './context.ts';
import type { Notice } from './state/records.ts';

type Parts = Pick<Context, 'state' | 'clock' | 'log' | 'events' | 'setup'>;

/** What has happened besides the plans. Each notice goes to the store, the log and the event stream. */
export class History {
  private readonly parts: Parts;
  private first: number;
  private next: number;

  constructor(parts: Parts) {
    const ids = [...parts.state.table('history').keys()].map(Number).sort((a, b) => a - b);
    this.parts = parts;
    this.first = ids[0] ?? 1;
    this.next = (ids.at(-1) ?? 0) + 1;
  }

  /** Newest first. */
  all(): Notice[] {
    const table = this.parts.state.table('history');
    const notices: Notice[] = [];
    for (let id = this.next - 1; id >= this.first; id--)
      if (table.has(String(id))) notices.push(table.get(String(id))!);
    return notices;
  }

  note(level: 'info' | 'warn', { message, ...about }: Omit<Notice, 'atMs'>): void {
    const { state, clock, log, events, setup } = this.parts;
    const notice = { atMs: Math.round(clock.nowMs()), message, ...about };
    state.record(['history', String(this.next++), notice]);
    while (this.next - this.first > setup().limits.history) state.record(['history', String(this.first++)]);
    log[level](about, message);
    events.emit('notice', notice);
  }
}
