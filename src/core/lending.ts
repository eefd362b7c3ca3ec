/** When a host's owner lends it. With both windows and a load, it is lent only while both allow. */
export interface Lending {
  readonly windows?: readonly WeeklyWindow[];
  /** An IANA name, in which the windows are meant. */
  readonly timeZone?: string;
  /** It is lent while its owner has used fewer cores than this for `idleSeconds`. */
  readonly belowCpu?: number;
  readonly idleSeconds: number;
  /** How long VMs have to leave. They begin this long before a window closes. */
  readonly leaveWithinSeconds: number;
}

/** `from` counts from Monday 00:00. A window may run past the end of the week. */
export type WeeklyWindow = readonly [fromMinute: number, minutes: number];

const DAYS = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];
const DAY_MINUTES = 1440;
const WEEK_MINUTES = 7 * DAY_MINUTES;
const WINDOW = /^(?:([a-z]{3,})(?:\s*[-–]\s*([a-z]{3,}))?)?\s*(?:(\d\d?):([0-5]\d)\s*[-–]\s*(\d\d?):([0-5]\d))?$/;

const dayOf = (word: string): number => DAYS.findIndex((day) => day.startsWith(word));

/** Reads `Mon-Fri 19:00-07:00`, `Sat` or `22:00-06:00`. The days are those on which it opens. */
export function parseWindow(text: string): WeeklyWindow[] | undefined {
  const [whole, firstDay, lastDay = firstDay, ...clock] = WINDOW.exec(text.trim().toLowerCase()) ?? [];
  if (!whole) return undefined;
  const [first, last] = firstDay === undefined ? [0, 6] : [dayOf(firstDay), dayOf(lastDay!)];
  const [from, to] =
    clock[0] === undefined ? [0, DAY_MINUTES] : [0, 2].map((at) => 60 * Number(clock[at]) + Number(clock[at + 1]));
  if (first < 0 || last < 0 || from >= DAY_MINUTES || to > DAY_MINUTES || from === to) return undefined;
  const minutes = to > from ? to - from : to + DAY_MINUTES - from;
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, at) => [
    ((first + at) % 7) * DAY_MINUTES + from,
    minutes,
  ]);
}

const formats = new Map<string, Intl.DateTimeFormat>();

function minuteOfWeek(timeMs: number, timeZone: string): number {
  if (!formats.has(timeZone)) {
    const parts = { weekday: 'long', hour: 'numeric', minute: 'numeric', hourCycle: 'h23' } as const;
    formats.set(timeZone, new Intl.DateTimeFormat('en', { timeZone, ...parts }));
  }
  const parts = formats.get(timeZone)!.formatToParts(timeMs);
  const part = (wanted: string): string => parts.find(({ type }) => type === wanted)!.value;
  return dayOf(part('weekday').toLowerCase()) * DAY_MINUTES + 60 * Number(part('hour')) + Number(part('minute'));
}

/** Seconds until the host's windows no longer cover the time, or Infinity if that is further off than its VMs need. */
export function secondsUntilClosed(
  { windows, timeZone = 'UTC', leaveWithinSeconds }: Omit<Lending, 'idleSeconds'>,
  nowMs: number,
): number {
  if (!windows) return Infinity;
  for (let atMs = nowMs; atMs <= nowMs + leaveWithinSeconds * 1000; atMs += 60_000 - (atMs % 60_000)) {
    const minute = minuteOfWeek(atMs, timeZone);
    const covers = ([from, minutes]: WeeklyWindow): boolean => (minute - from + WEEK_MINUTES) % WEEK_MINUTES < minutes;
    if (!windows.some(covers)) return (atMs - nowMs) / 1000;
  }
  return Infinity;
}
