import type { WeeklyWindow } from './lending.ts';

export interface Fencing {
  /** How long a host stays silent before it is fenced. */
  readonly afterSeconds: number;
  /** When more hosts than this fall silent together, the fault may be the network's, and none is fenced. */
  readonly mostAtOnce: number;
}

export interface LoopSettings {
  /** The longest pause between rounds. Infinity leaves the loop to be woken. */
  readonly intervalSeconds: number;
  /** The time constant of the moving average of each VM's CPU demand. */
  readonly smoothingSeconds: number;
  /** How long a host stays overloaded before anything is done, and how long a new VM's readings are distrusted. */
  readonly sustainSeconds: number;
  /** How long a moved VM stays put, unless a rule or a job needs its room. */
  readonly restSeconds: number;
  /** An improvement is carried out only if it gains this many times what it costs. */
  readonly minGainRatio: number;
  /** Real time, also in a simulation. */
  readonly policyTimeoutSeconds: number;
  /** Without it, no host is fenced unless an operator asks. */
  readonly fencing?: Fencing;
  /** When VMs may migrate for an improvement, a preference or a soft rule. Default: always. */
  readonly moveWindows?: { readonly windows: readonly WeeklyWindow[]; readonly timeZone: string };
}

export const DEFAULT_LOOP_SETTINGS: LoopSettings = {
  intervalSeconds: 10,
  smoothingSeconds: 30,
  sustainSeconds: 60,
  restSeconds: 300,
  minGainRatio: 1,
  policyTimeoutSeconds: 10,
};
