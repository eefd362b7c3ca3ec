import type { History } from './history.ts';

const KINDS = [
  'restore',
  'store',
  'claim',
  'monitor',
  'loop',
  'policy',
  'host',
  'fencing',
  'restart',
  'autostart',
  'lostVm',
  'approval',
  'drain',
  'paused',
  'job',
  'failure',
  'checkpoint',
  'repair',
  'vm',
  'rule',
  'cleanUp',
] as const;

export type AlarmKind = (typeof KINDS)[number];

/** For each thing that needs a person, such as a host's name, what is wrong with it. */
export type Complaints = Iterable<readonly [subject: string, message: string]>;

export interface AlarmChange {
  readonly status: 'raised' | 'cleared';
  readonly message: string;
}

/** What needs an operator now. The raising and the clearing of each alarm are in the history. */
export class Alarms {
  private readonly history: History;
  private readonly onChange: (change: AlarmChange) => void;
  private readonly raised = new Map<AlarmKind, ReadonlyMap<string, string>>();

  constructor(history: History, onChange: (change: AlarmChange) => void) {
    this.history = history;
    this.onChange = onChange;
  }

  /** What stops the whole engine comes first. */
  list(): { kind: AlarmKind; message: string; vm?: string }[] {
    const ranked = [...this.raised].sort(([a], [b]) => KINDS.indexOf(a) - KINDS.indexOf(b));
    return ranked.flatMap(([kind, messages]) =>
      Array.from(messages, ([subject, message]) => ({ kind, message, ...(kind === 'lostVm' && { vm: subject }) })),
    );
  }

  /** Replaces all the alarms of one kind. A text stands for a single one. */
  set(kind: AlarmKind, complaints: Complaints | string | undefined): void {
    const now = new Map(typeof complaints === 'string' ? [['', complaints]] : complaints);
    const before = this.raised.get(kind);
    if (now.size > 0) this.raised.set(kind, now);
    else this.raised.delete(kind);
    for (const [subject, message] of before ?? []) if (!now.has(subject)) this.announce({ status: 'cleared', message });
    for (const [subject, message] of now) if (!before?.has(subject)) this.announce({ status: 'raised', message });
  }

  private announce(change: AlarmChange): void {
    const { status, message } = change;
    if (status === 'raised') this.history.note('warn', { kind: 'alarm', message });
    else this.history.note('info', { kind: 'cleared', message: `no longer: ${message}` });
    this.onChange(change);
  }
}
