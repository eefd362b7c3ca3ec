import type { Signals } from '../../core/signals.ts';
import { describeThrown } from '../../plugin/load.ts';
import { combine } from '../../plugin/policy/combine.ts';
import type { Policy } from '../../plugin/policy/policy.ts';
import { contextOf } from './policy-context.ts';
import type { SchedulingSnapshot } from './snapshot.ts';

export interface Question {
  readonly snapshot: SchedulingSnapshot;
  /** Absent in the first round. */
  readonly state?: unknown;
  readonly timeoutSeconds: number;
  /** Of this round's draws. Default: the time. */
  readonly seed?: number;
  readonly signals?: Signals;
}

export interface Answer {
  /** Not yet checked. */
  readonly decision: unknown;
  readonly state: unknown;
}

/** A policy and the place where it runs. It keeps no state, so one serves any number of loops, one at a time. */
export interface PolicyRunner {
  readonly name: string;
  /** Rejects with a message that follows the policy's name, such as `threw ...`. */
  ask(question: Question): Promise<Answer>;
  close?(): Promise<void>;
}

export function tooSlow(timeoutSeconds: number): Error {
  return new Error(`did not decide within ${timeoutSeconds} s`);
}

/** Runs a trusted policy in this thread, where a promise that never settles is caught but an endless loop is not. */
export function policyRunnerOf(source: Policy | PolicyRunner): PolicyRunner {
  if ('ask' in source) return source;
  const policy = combine(source);
  return {
    name: policy.name,
    async ask({ snapshot, state: kept, timeoutSeconds, seed, signals }) {
      let timer: NodeJS.Timeout | undefined;
      const expiry = Symbol();
      let answer: Answer;
      try {
        const state = kept ?? policy.initialState?.();
        let decision: unknown = policy.decide(contextOf(snapshot, state, seed, signals));
        if (decision instanceof Promise) {
          const late = new Promise((resolve) => (timer = setTimeout(resolve, timeoutSeconds * 1000, expiry)));
          decision = await Promise.race([decision, late]);
        }
        answer = { decision, state };
      } catch (error) {
        throw new Error(`threw ${describeThrown(error)}`, { cause: error });
      } finally {
        clearTimeout(timer);
      }
      if (answer.decision === expiry) throw tooSlow(timeoutSeconds);
      return answer;
    },
  };
}
