import type { InferredOptionTypes, Options } from 'yargs';
import { InputError } from '../../../core/input-error.ts';
import { parseSeconds } from '../../../core/units.ts';
import { BALANCE_OPTIONS } from '../plan/balance-options.ts';
import { PLANNING_OPTIONS } from '../plan/planning.ts';

/** An option that may be given several times, with one value each time. */
export function repeatable(describe: string): { type: 'string'; array: true; nargs: 1; describe: string } {
  return { type: 'string', array: true, nargs: 1, describe };
}

export function single(option: string): (value: string | string[]) => string {
  return (value) => {
    if (Array.isArray(value)) throw new InputError(`--${option} is given twice.`);
    return value;
  };
}

export function milliseconds(option: string): (value: string) => number {
  return (value) => {
    const parsed = parseSeconds(single(option)(value));
    if ('fault' in parsed) throw new InputError(`--${option}: ${parsed.fault}`);
    // A longer timer would fire at once.
    return Math.min(parsed.value * 1000, 2 ** 31 - 1);
  };
}

const text = (option: string, describe: string) =>
  ({ type: 'string', requiresArg: true, coerce: single(option), describe }) as const;

export const SOURCE_OPTIONS = {
  config: text('config', 'The configuration file'),
  libvirt: repeatable('A libvirt host, as [NAME=]URI'),
  xen: repeatable('A Xen host, as [NAME=]SSH-DESTINATION, or NAME=local'),
  ganglia: text('ganglia', 'HOST:PORT of a gmetad or gmond, or a saved dump'),
  prometheus: text('prometheus', 'The URL of a Prometheus that scrapes libvirt exporters'),
} as const satisfies Record<string, Options>;

/** For the commands that go through a controller if one is running. */
export const ENGINE_OPTIONS = {
  ...SOURCE_OPTIONS,
  state: text('state', 'The state directory of a controller to go through'),
} as const satisfies Record<string, Options>;

export const ACTING_OPTIONS = {
  ...ENGINE_OPTIONS,
  yes: { type: 'boolean', alias: 'y', describe: 'Show each plan, and carry it out without asking' },
  'dry-run': { type: 'boolean', describe: 'Show the plan, and change nothing' },
  'best-effort': { type: 'boolean', describe: 'When the goal cannot be met, do what can be done' },
  'time-limit': { ...PLANNING_OPTIONS['time-limit'], describe: 'The most time to look for each plan' },
  deadline: {
    type: 'string',
    coerce: milliseconds('deadline'),
    describe: 'Cancel an action that takes longer',
    defaultDescription: 'when it stops advancing',
  },
} as const satisfies Record<string, Options>;

export const DRAIN_OPTIONS = {
  ...ACTING_OPTIONS,
  'copy-storage': repeatable('Migrate this VM together with its local disks'),
  'copy-all-storage': { type: 'boolean', describe: 'The same for every VM with local disks' },
  restart: repeatable('Move this VM by shutting it down, and booting it on another host'),
  'shut-down': repeatable('Shut this VM down where it is, to be started there afterwards'),
  'allow-cpu-overload': { type: 'boolean', describe: 'When CPU is short, spread the overload over the other hosts' },
  'keep-images': { type: 'boolean', describe: 'Accept saved images that stay on the host' },
} as const satisfies Record<string, Options>;

function asPoints(written: string | string[]): number {
  const value = single('tolerance')(written);
  if (/^\d+(\.\d+)?%?$/.test(value)) return Number.parseFloat(value);
  throw new InputError(`--tolerance: "${value}" is not a number of points, such as 5`);
}

export const LIVE_BALANCE_OPTIONS = {
  ...ACTING_OPTIONS,
  ...BALANCE_OPTIONS,
  tolerance: {
    type: 'string',
    default: '5',
    requiresArg: true,
    coerce: asPoints,
    describe: "Do nothing if the hosts' use differs by no more than this many percentage points",
  },
} as const satisfies Record<string, Options>;

export type SourceFlags = Partial<InferredOptionTypes<typeof ENGINE_OPTIONS>>;
export type ActingFlags = InferredOptionTypes<typeof ACTING_OPTIONS>;
export type DrainFlags = InferredOptionTypes<typeof DRAIN_OPTIONS>;
