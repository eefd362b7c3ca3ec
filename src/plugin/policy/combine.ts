import { z } from 'zod';
import { InputError } from '../../core/input-error.ts';
import { type Decision, type Improvement, mergeDecisions, type Policy } from './policy.ts';

/** The policy with its options checked, and its defaults filled in. */
export function configure(policy: Policy, given: Readonly<Record<string, unknown>> = {}): Policy {
  const known = Object.keys(policy.options ?? {});
  const stray = Object.keys(given).find((key) => !known.includes(key));
  if (stray !== undefined) {
    const offer = known.length ? `Its options are ${known.join(', ')}.` : 'It takes none.';
    throw new InputError(`policy ${policy.name} has no option "${stray}". ${offer}`);
  }
  const parsed = z.object(policy.options ?? {}).safeParse(given);
  if (!parsed.success) {
    const [{ path, message }] = parsed.error.issues;
    throw new InputError(`policy ${policy.name}, option ${path.join('.')}: ${message}`);
  }
  return {
    name: policy.name,
    initialState: () => policy.initialState?.(),
    decide: (context) => policy.decide({ ...context, options: parsed.data }),
  };
}

/** Operators are told which of the policies moved a VM. */
function signed(decision: Decision, name: string): Decision {
  if (!Array.isArray(decision.improvements)) return decision;
  const improvements = decision.improvements.map((each: Improvement) => ({ ...each, by: each?.by ?? name }));
  return { ...decision, improvements };
}

/** Runs policies in turn as one, such as a queue policy and then `consolidate`. Each sees what is already decided. */
export function combine(...policies: readonly Policy[]): Policy {
  const parts = policies.map((policy) => configure(policy));
  if (parts.length === 1) return parts[0];
  const combined: Policy<z.ZodRawShape, unknown[]> = {
    name: parts.map((part) => part.name).join('+'),
    initialState: () => parts.map((part) => part.initialState?.()),
    async decide(context) {
      let decided: Decision = {};
      for (const [index, part] of parts.entries()) {
        const before = decided;
        const decision = await part.decide({
          ...context,
          // A stored state may be from before this policy kept any.
          state: (context.state[index] ??= part.initialState?.()),
          earlier: mergeDecisions(context.earlier, before),
          fits: (more) => context.fits(mergeDecisions(before, more)),
          spare: (more) => context.spare(mergeDecisions(before, more)),
          estimateCost: (more) => context.estimateCost(mergeDecisions(before, more)),
        });
        // Merging would hide a misspelt key or a missing return, so such a decision goes up as it is, to be refused.
        decided = mergeDecisions(before, signed(decision ?? {}, part.name));
        if (!decision || Object.keys(decision).some((key) => !(key in decided))) return decision;
      }
      return decided;
    },
  };
  return combined;
}
