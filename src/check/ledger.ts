import type { Precedes } from './precedence.ts';
import type { Played } from './replay.ts';

export interface Entry {
  readonly step: Played;
  /** Above zero. */
  readonly amount: number;
}

/** The use of one bounded thing: room on a host, bandwidth on a link, slots for migrations. */
export interface Ledger {
  readonly max: number;
  /** What is held before the plan. It may exceed `max`; then nothing may be taken until enough has been freed. */
  held: number;
  /** Each takes its amount when its step starts, and must find room for it. */
  readonly takes: Entry[];
  /** Each frees its amount when its step ends. */
  readonly frees: Entry[];
}

export interface Overflow {
  readonly step: Played;
  /** What is held just after the step has started. */
  readonly load: number;
}

export function emptyLedger(max: number, held = 0): Ledger {
  return { max, held, takes: [], frees: [] };
}

const total = (entries: readonly Entry[]): number => entries.reduce((sum, entry) => sum + entry.amount, 0);
const byStart = (a: Entry, b: Entry): number => a.step.start - b.step.start;
const byEnd = (a: Entry, b: Entry): number => a.step.end - b.step.end;

export function cannotOverflow({ max, held, takes }: Ledger): boolean {
  return takes.length === 0 || held + total(takes) <= max;
}

/** The first step that finds no room if every action takes its estimated time. */
export function overflowOnTime({ max, held, takes, frees }: Ledger): Overflow | undefined {
  const ends = frees.toSorted(byEnd);
  let load = held;
  let ended = 0;
  for (const { step, amount } of takes.toSorted(byStart)) {
    while (ended < ends.length && ends[ended].step.end <= step.start) load -= ends[ended++].amount;
    load += amount;
    if (load > max) return { step, load };
  }
  return undefined;
}

/**
 * A step that finds no room under some real durations. This is exact: the states that an execution can pass through
 * are the sets of starts and ends that are closed under `precedes`, and the fullest is a maximum-weight closure.
 */
export function overflowInAnyOrder(ledger: Ledger, precedes: Precedes): Overflow | undefined {
  const { max, held } = ledger;
  const takes = ledger.takes.toSorted(byStart);
  const frees = ledger.frees.toSorted(byEnd);
  if (held <= max) return fullestState({ max, held, takes, frees }, precedes);
  // The fullest state may be the first, which is no fault. Only states in which something has been taken count,
  // and each of those includes a take that follows no other.
  const firsts: Entry[] = [];
  for (const take of takes) {
    if (firsts.some((first) => precedes(first.step.action, take.step.action))) continue;
    firsts.push(take);
    const pending = frees.filter((free) => !precedes(free.step.action, take.step.action));
    const load = held + take.amount - (total(frees) - total(pending));
    if (load > max) return { step: take.step, load };
    const others = takes.filter((other) => other !== take);
    const overflow = fullestState({ max, held: load, takes: others, frees: pending }, precedes);
    if (overflow) return overflow;
  }
  return undefined;
}

/**
 * The closure as a flow: each take draws on the frees that precede it, and by max-flow min-cut the fullest state
 * holds `held` plus whatever cannot be drawn. Takes are sorted by start, frees by end, and `held` is within `max`.
 */
function fullestState(ledger: Ledger, precedes: Precedes): Overflow | undefined {
  if (cannotOverflow(ledger)) return undefined;
  const { max, held, takes, frees } = ledger;
  const feeds = (free: number, take: number): boolean => precedes(frees[free].step.action, takes[take].step.action);
  const lacking = takes.map((take) => take.amount);
  const spare = frees.map((free) => free.amount);
  /** For each free, what each take draws from it. */
  const drawn = frees.map(() => new Map<number, number>());
  let load = held + total(takes);

  const draw = (free: number, take: number, amount: number): void => {
    const sum = (drawn[free].get(take) ?? 0) + amount;
    if (sum > 0) drawn[free].set(take, sum);
    else drawn[free].delete(take);
  };

  // Drawing greedily settles nearly every real plan.
  let open: number[] = [];
  let ended = 0;
  for (let take = 0; take < takes.length; take++) {
    while (ended < frees.length && frees[ended].step.end <= takes[take].step.start) open.push(ended++);
    for (const free of open) {
      if (lacking[take] === 0) break;
      if (!feeds(free, take)) continue;
      const amount = Math.min(lacking[take], spare[free]);
      draw(free, take, amount);
      lacking[take] -= amount;
      spare[free] -= amount;
      load -= amount;
    }
    open = open.filter((free) => spare[free] > 0);
  }

  // A search that fails has found takes and frees on the full side of the cut, which no later path can use.
  let usable = frees.map((_, free) => free);
  let lastInCut = 0;
  for (let root = 0; root < takes.length && load > max; root++) {
    while (lacking[root] > 0 && load > max) {
      const reachedThrough = new Map([[root, -1]]);
      const reachedFrom = new Map<number, number>();
      let unseen = usable;
      let found: number | undefined;
      for (const take of reachedThrough.keys()) {
        unseen = unseen.filter((free) => {
          if (!feeds(free, take)) return true;
          reachedFrom.set(free, take);
          if (spare[free] > 0) found ??= free;
          for (const rival of drawn[free].keys()) if (!reachedThrough.has(rival)) reachedThrough.set(rival, free);
          return false;
        });
        if (found !== undefined) break;
      }
      if (found === undefined) {
        usable = unseen;
        for (const take of reachedThrough.keys()) lastInCut = Math.max(lastInCut, take);
        break;
      }
      const path: { free: number; take: number; givesUp: number }[] = [];
      for (let free = found; free >= 0; free = path.at(-1)!.givesUp) {
        const take = reachedFrom.get(free)!;
        path.push({ free, take, givesUp: reachedThrough.get(take)! });
      }
      const amount = path.reduce(
        (least, { take, givesUp }) => Math.min(least, givesUp < 0 ? lacking[root] : drawn[givesUp].get(take)!),
        spare[found],
      );
      for (const { free, take, givesUp } of path) {
        draw(free, take, amount);
        if (givesUp >= 0) draw(givesUp, take, -amount);
      }
      lacking[root] -= amount;
      spare[found] -= amount;
      load -= amount;
    }
  }
  return load > max ? { step: takes[lastInCut].step, load } : undefined;
}
