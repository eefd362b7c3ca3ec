/** The flags that say what to balance, for `plan` and `balance`. */
import type { InferredOptionTypes } from 'yargs';
import type { Balance } from '../../../core/balance.ts';
import { InputError } from '../../../core/input-error.ts';
import { asBalanceWeights } from '../../../rules/input/balance.ts';
import { Fault } from '../../../rules/input/fault.ts';

/** Reports a fault in a value under the name of its flag. */
export function asFlag<T>(flag: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof Fault ? new InputError(`${flag}: ${error.reason}`) : error;
  }
}

function asMaxMoves(written: string): number {
  if (/^\d{1,9}$/.test(written)) return Number(written);
  throw new InputError(`--max-moves: "${written}" is not a whole number from 0`);
}

/** A flag that is given twice comes as a list. */
function asWeights(written: string | string[]): Record<string, number> {
  const entries = String(written)
    .split(',')
    .map((item) => {
      const [, name, weight = '1'] = /^(.*?)(?:=([^=]*))?$/s.exec(item)!;
      return [name.trim(), /\d/.test(weight) && Number.isFinite(Number(weight)) ? Number(weight) : weight];
    });
  return asFlag('--weights', () => asBalanceWeights(Object.fromEntries(entries)));
}

export const BALANCE_OPTIONS = {
  'max-moves': {
    describe: 'When balancing, the most migrations in the plan',
    type: 'string',
    requiresArg: true,
    coerce: asMaxMoves,
  },
  weights: {
    describe: 'What to balance, such as memory=2,cpu: resources, vcpus and vms, each with a weight',
    type: 'string',
    defaultDescription: 'memory,cpu',
    requiresArg: true,
    coerce: asWeights,
  },
} as const;

export function balanceOf({ 'max-moves': maxMoves, weights }: InferredOptionTypes<typeof BALANCE_OPTIONS>): Balance {
  return { ...(maxMoves !== undefined && { maxMoves }), ...(weights && { weights }) };
}
