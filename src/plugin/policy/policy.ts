import { z } from 'zod';
import type { Balance } from '../../core/balance.ts';
import type { Cluster, Vm } from '../../core/cluster.ts';
import type { Random } from '../../core/random.ts';
import type { Signals } from '../../core/signals.ts';
import type { Rule } from '../../rules/catalogue.ts';
import type { Goal, HostPreference } from '../../rules/goal.ts';

export type JobState = 'waiting' | 'running' | 'sleeping';

export interface PolicyJob {
  readonly name: string;
  readonly state: JobState;
  /** A waiting VM's `cpu` is what its submitter declared. A sleeping VM's is its last smoothed reading. */
  readonly vms: readonly Vm[];
  readonly submittedAtSeconds: number;
  /** When the job entered its present state. A job that is being switched has its new state, since a time yet to come. */
  readonly sinceSeconds: number;
  /** How long it has run so far, over all its turns. */
  readonly ranSeconds: number;
  /** The submitter's estimate of its whole run time. */
  readonly estimateSeconds?: number;
  /** Higher is more urgent. Default: 0. */
  readonly priority: number;
  readonly owner?: string;
  /** Why the job cannot change state just now, such as an unreachable host. Wishes for it are ignored. */
  readonly frozen?: string;
}

/** A rearrangement that is carried out only if it is possible, moves no resting VM, and is worth its cost. */
export interface Improvement {
  readonly rules: readonly Rule[];
  /** What it is worth, in the unit of a plan's cost: seconds. */
  readonly gain: number;
  /** Why it is worth that, such as `h1 is at 84% CPU and h2 at 14%`. Operators see it beside each move. */
  readonly reason?: string;
  /** The policy that asks for it. `combine` fills it in. */
  readonly by?: string;
}

/** What a policy wants. Jobs that it leaves out keep their state, and its rules are added to the operator's. */
export interface Decision extends Omit<Goal, 'vms'> {
  /**
   * CPU to set aside although it is not in demand: cores for each named VM, or `vcpus` for a whole core for each vCPU
   * of every job. A reservation keeps newcomers off a host. It never evicts, and never lowers a demand.
   */
  readonly reserve?: 'vcpus' | Readonly<Record<string, number>>;
  /** Asks for the hosts to be evened out, in a round with nothing else to do and no migration under way. */
  readonly balance?: Balance;
  readonly improvements?: readonly Improvement[];
  /** For each job that is not chosen, why. Its owner is shown this. */
  readonly reasons?: Readonly<Record<string, string>>;
  /** Why the jobs that `reasons` leaves out are not chosen. With a long queue it is much cheaper. */
  readonly otherReason?: string;
  /** Asks for another round by then, even if nothing happens. */
  readonly wakeInSeconds?: number;
}

export interface PolicyContext<Options = unknown, State = unknown> {
  readonly nowSeconds: number;
  /**
   * As it will be once the actions under way have ended. Demand is smoothed, and a host shows as overloaded only once
   * that has lasted. Waiting jobs' VMs are in `jobs`.
   */
  readonly cluster: Cluster;
  /** The jobs to choose from, oldest first. Held, finished and refused jobs are not among them. */
  readonly jobs: readonly PolicyJob[];
  /** The operator's rules, and those of the jobs that run. */
  readonly rules: readonly Rule[];
  /** VMs that moved a short while ago, and that no improvement may move. */
  readonly resting: ReadonlySet<string>;
  /** What the policies before this one in a combination have decided. `fits` and `estimateCost` include it. */
  readonly earlier: Decision;
  /** Its draws differ from round to round. In a simulation they follow the run's seed. */
  readonly random: Random;
  /** A simulation's price and carbon over time, the future included. Read them with `signalAt`. */
  readonly signals: Signals;
  readonly options: Options;
  /** Change it in place. It must be plain data, and is kept from one round to the next. */
  readonly state: State;
  /** True if a plan is quickly found that reaches the decision under the operator's rules. Improvements are ignored. */
  readonly fits: (decision: Decision) => boolean;
  /**
   * What all the hosts together would have left after the decision, or Infinity where rules change such amounts. It costs
   * next to nothing, and a job that needs more does not fit.
   */
  readonly spare: (decision: Decision) => { readonly cpu: number; readonly memoryMiB: number };
  /** The cost of that plan, or Infinity if there is none. */
  readonly estimateCost: (decision: Decision) => number;
  /** True once those two have taken a round's worth of search, as a few questions can on a large, full cluster. */
  readonly hasAskedEnough: () => boolean;
}

export interface Policy<Shape extends z.ZodRawShape = z.ZodRawShape, State = unknown> {
  readonly name: string;
  /** A zod schema for each option. */
  readonly options?: Shape;
  /** Paths, from the policy's own file, or packages of the rules that it uses. They are loaded along with that file. */
  readonly customRules?: readonly string[];
  initialState?(): State;
  /** Called once a round, and never twice at once. It may not be obeyed, so it reads `jobs` anew each time. */
  decide(context: PolicyContext<z.output<z.ZodObject<Shape>>, State>): Decision | Promise<Decision>;
}

/** Gives `options` and `state` their types. */
export function definePolicy<Shape extends z.ZodRawShape, State = undefined>(
  policy: Policy<Shape, State>,
): Policy<Shape, State> {
  return policy;
}

/** The later decision wins for a job or VM that both name. Rules, preferences and improvements add up. */
export function mergeDecisions(first: Decision, second: Decision): Decision {
  const wakes = [first.wakeInSeconds, second.wakeInSeconds].filter((seconds) => seconds !== undefined);
  const both = <T>(a?: T, b?: T): T | undefined => (a && b ? { ...a, ...b } : (a ?? b));
  const all = <T>(a?: readonly T[], b?: readonly T[]): readonly T[] | undefined => (a && b ? [...a, ...b] : (a ?? b));
  return {
    jobs: both(first.jobs, second.jobs),
    rules: all(first.rules, second.rules),
    preferences: all<HostPreference>(first.preferences, second.preferences),
    example: both(first.example, second.example),
    reserve: first.reserve === 'vcpus' || second.reserve === 'vcpus' ? 'vcpus' : both(first.reserve, second.reserve),
    balance: second.balance ?? first.balance,
    improvements: all(first.improvements, second.improvements),
    reasons: both(first.reasons, second.reasons),
    otherReason: second.otherReason ?? first.otherReason,
    wakeInSeconds: wakes.length ? Math.min(...wakes) : undefined,
  };
}

export { z };
