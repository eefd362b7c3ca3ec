import { InputError } from '../../core/input-error.ts';

export type Path = readonly PropertyKey[];

/** An input error that knows where it is in the data, so that whoever read the data from a file can add the line. */
export class Fault extends InputError {
  readonly path: Path;
  readonly reason: string;

  constructor(path: Path, reason: string) {
    super(path.length === 0 ? reason : `${formatPath(path)}: ${reason}`);
    this.path = path;
    this.reason = reason;
  }
}

/** Runs `work`, whose faults have paths that are relative to `path`. */
export function under<T>(path: Path, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw moved(path, error);
  }
}

/** What `under` throws, for loops too hot to make a closure for each item. */
export function moved(path: Path, error: unknown): unknown {
  return error instanceof Fault ? new Fault([...path, ...error.path], error.reason) : error;
}

export function formatPath(path: Path): string {
  const steps = path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key).slice(0, 80)}`));
  return steps.join('').replace(/^\./, '');
}

/** A value as a message shows it: short, and on one line. */
export function shown(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}...` : value);
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (value === undefined || value === null) return 'nothing';
  if (Array.isArray(value)) return 'a list';
  return typeof value === 'object' ? 'a mapping' : `a ${typeof value}`;
}

export function expected(what: string, value: unknown, path: Path = []): Fault {
  return new Fault(path, `expected ${what}, found ${shown(value)}`);
}

/** The first few names, and a count of the others. */
export function brief(names: readonly string[], count = names.length): string {
  return count <= 4 ? names.join(', ') : `${names.slice(0, 3).join(', ')} and ${count - 3} more`;
}

/** Such as `unknown host "n33"; did you mean "n3"?`. Without a near match, it lists the choices if they are few. */
export function unknown(kind: string, word: string, known: Iterable<string>): string {
  const choices = [...known];
  const near = nearest(word, choices);
  const head = `unknown ${kind} ${shown(word)}`;
  if (near !== undefined) return `${head}; did you mean ${shown(near)}?`;
  return choices.length > 0 && choices.length <= 40 ? `${head}; expected one of ${choices.join(', ')}` : head;
}

function nearest(word: string, choices: readonly string[]): string | undefined {
  if (word.length > 80) return undefined;
  let best: string | undefined;
  let bound = word.length < 5 ? 2 : 3;
  for (const choice of choices) {
    if (Math.abs(choice.length - word.length) >= bound) continue;
    const distance = editDistance(word.toLowerCase(), choice.toLowerCase());
    if (distance < bound) [best, bound] = [choice, distance];
  }
  return best ?? choices.find((choice) => word.length >= 3 && choice.startsWith(word));
}

/** Swapping two neighbours counts as one edit. */
function editDistance(a: string, b: string): number {
  let older: number[] = [];
  let last = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      row[j] = Math.min(last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] === b[j - 1] ? 0 : 1));
      if (i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1]) row[j] = Math.min(row[j], older[j - 2] + 1);
    }
    [older, last] = [last, row];
  }
  return last[b.length];
}
