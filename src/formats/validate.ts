import { z } from 'zod';
import { expected, Fault, type Path, shown, unknown } from '../rules/input/fault.ts';
import { describeInput, type Shape } from './json-schema.ts';

type Issue = z.core.$ZodIssue;

const TYPE_NAMES: Readonly<Record<string, string>> = {
  object: 'a mapping',
  record: 'a mapping',
  array: 'a list',
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
};

/** Only one issue is shown, and finding near matches for thousands of others would take long. */
const MOST_DESCRIBED = 200;

/** The data as the schema gives it, or a Fault for the first thing wrong with it. */
export function validate<T>(schema: z.ZodType<T>, data: unknown): T {
  let described = 0;
  const result = schema.safeParse(data, {
    error: (issue) => (described++ < MOST_DESCRIBED ? describe(issue) : undefined),
  });
  if (result.success) return result.data;
  const { path, message } = firstOf(result.error.issues, []);
  const missing = typeof path.at(-1) === 'string' && valueAt(data, path) === undefined;
  throw missing ? new Fault(path.slice(0, -1), `${shown(path.at(-1))} is missing`) : new Fault(path, message);
}

/** A schema that also takes other forms, which `tidy` turns into its own. `others` describes them, given its own. */
export function lenient<T>(
  tidy: (written: unknown) => unknown,
  schema: z.ZodType<T>,
  others: (own: Shape) => Shape,
): z.ZodType<T> {
  const pipe = z.preprocess(tidy, schema);
  describeInput(pipe.in, (own) => ({ anyOf: [own, others(own)] }));
  return pipe;
}

/** A schema from a function that throws a Fault. `shape` describes what it takes. */
export function checked<T>(check: (value: unknown) => T, shape: Shape | (() => Shape)): z.ZodType<T> {
  const schema = z.transform((value, context) => {
    try {
      return check(value);
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      context.issues.push({ code: 'custom', input: value, path: [...error.path], message: error.reason });
      return z.NEVER;
    }
  });
  describeInput(schema, () => (typeof shape === 'function' ? shape() : shape));
  return schema;
}

function describe(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'unrecognized_keys':
      return unknown('key', issue.keys[0], issue.inst instanceof z.ZodObject ? Object.keys(issue.inst.shape) : []);
    case 'invalid_type':
      return expected(TYPE_NAMES[issue.expected] ?? issue.expected, issue.input).reason;
    case 'invalid_value': {
      const choices = issue.values.map(String);
      return typeof issue.input === 'string'
        ? unknown('value', issue.input, choices)
        : expected(choices.join(' or '), issue.input).reason;
    }
    case 'too_small':
    case 'too_big': {
      const small = issue.code === 'too_small';
      const bound = issue.inclusive === false ? (small ? 'more than' : 'less than') : small ? 'at least' : 'at most';
      const limit = `${bound} ${small ? issue.minimum : issue.maximum}`;
      if (issue.origin === 'array' || issue.origin === 'string') return `expected a length of ${limit}`;
      return expected(limit, issue.input).reason;
    }
    default:
      return undefined;
  }
}

function firstOf(issues: readonly Issue[], base: Path): { path: Path; message: string } {
  // A misspelt key also leaves the right one missing, and the spelling is the cause.
  const misspelt = issues.find(
    ({ code, path }) => code === 'unrecognized_keys' && path.every((step, at) => step === issues[0].path[at]),
  );
  const issue = misspelt ?? issues[0];
  const path = [...base, ...issue.path];
  if (issue.code === 'unrecognized_keys') return { path: [...path, issue.keys[0]], message: issue.message };
  if (issue.code === 'invalid_union' && issue.errors.length > 0) {
    // The alternative that got furthest is the one that was meant.
    const faults = issue.errors.map((branch) => firstOf(branch, path));
    return faults.reduce((best, fault) => (fault.path.length > best.path.length ? fault : best));
  }
  return { path, message: issue.message };
}

function valueAt(data: unknown, path: Path): unknown {
  return path.reduce((value, step) => (value as Record<PropertyKey, unknown> | undefined)?.[step], data);
}
