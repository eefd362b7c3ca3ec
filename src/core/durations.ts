/** An action's duration is `seconds` plus `secondsPerGiB` for each GiB of the VM's memory. */
export interface DurationFormula {
  readonly seconds: number;
  readonly secondsPerGiB: number;
}

export type DurationKind =
  | 'start'
  | 'stop'
  | 'migrate'
  | 'suspendLocal'
  | 'suspendRemote'
  | 'resumeLocal'
  | 'resumeRemote'
  | 'powerOn'
  | 'powerOff';

export type DurationModel = Readonly<Record<DurationKind, DurationFormula>>;

/** VM actions are fitted to Entropy's measurements on gigabit Ethernet. Power times are typical of rack servers. */
export const DEFAULT_DURATIONS: DurationModel = {
  start: { seconds: 6, secondsPerGiB: 0 },
  stop: { seconds: 25, secondsPerGiB: 0 },
  migrate: { seconds: 1, secondsPerGiB: 13 },
  suspendLocal: { seconds: 0, secondsPerGiB: 35 },
  suspendRemote: { seconds: 2, secondsPerGiB: 80 },
  resumeLocal: { seconds: 1, secondsPerGiB: 20 },
  resumeRemote: { seconds: 0, secondsPerGiB: 65 },
  powerOn: { seconds: 120, secondsPerGiB: 0 },
  powerOff: { seconds: 30, secondsPerGiB: 0 },
};

export const MEGABITS_PER_GIB = (2 ** 30 * 8) / 1e6;

/** Whole seconds, and never zero, so that an action always ends after it starts. */
export function estimateSeconds(formula: DurationFormula, memoryMiB: number): number {
  return Math.max(1, Math.ceil(formula.seconds + (formula.secondsPerGiB * memoryMiB) / 1024));
}
