/** A goal's `balance` section. */
import { COUNTED_GAUGES, type Balance } from '../../core/balance.ts';
import type { Resource } from '../../core/problem.ts';
import { Fault, under, unknown } from './fault.ts';
import { LIMITS } from './limits.ts';
import { asMapping, asNames, asNumber, asRecord, asWhole, isMapping } from './values.ts';

const MOST_WEIGHT = 1000;
const LEAST_SECONDS_PER_POINT = 0.001;

/** A list of names weighs each of them 1. */
export function asBalanceWeights(value: unknown): Record<string, number> {
  const weights = isMapping(value)
    ? asRecord(value, (weight) => asNumber(weight, 0, MOST_WEIGHT))
    : Object.fromEntries(asNames(value).map((name) => [name, 1]));
  if (!Object.values(weights).some((weight) => weight > 0))
    throw new Fault([], 'nothing is left to balance: give some resource a weight above 0');
  return weights;
}

/** `true` stands for the defaults. */
export function validateBalance(value: unknown): Balance {
  if (value === true) return {};
  const { weights, maxMoves, secondsPerPoint } = asMapping(value, ['weights', 'maxMoves', 'secondsPerPoint']);
  return {
    ...(weights !== undefined && { weights: under(['weights'], () => asBalanceWeights(weights)) }),
    ...(maxMoves !== undefined && { maxMoves: under(['maxMoves'], () => asWhole(maxMoves, 0, LIMITS.amount)) }),
    ...(secondsPerPoint !== undefined && {
      secondsPerPoint: under(['secondsPerPoint'], () =>
        asNumber(secondsPerPoint, LEAST_SECONDS_PER_POINT, LIMITS.amount),
      ),
    }),
  };
}

/** Throws for a weight on something that the cluster does not have. */
export function checkBalanced({ weights = {} }: Balance, resources: readonly Resource[]): void {
  const known = [...resources.map(({ name }) => name), ...COUNTED_GAUGES];
  const stray = Object.keys(weights).find((name) => !known.includes(name));
  if (stray !== undefined) throw new Fault(['balance', 'weights', stray], unknown('resource', stray, known));
}
