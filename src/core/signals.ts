import { memoize } from './collections.ts';

/** A value for each step of time from zero. After the last it begins again, as a daily tariff does. */
export interface Signal {
  readonly stepSeconds: number;
  readonly values: readonly number[];
}

export interface Signals {
  /** Of a kWh, in any currency. */
  readonly price?: Signal;
  /** Grams of CO2 for each kWh. */
  readonly carbon?: Signal;
}

export function signalAt({ stepSeconds, values }: Signal, seconds: number): number {
  return values[Math.floor(seconds / stepSeconds) % values.length];
}

const runningSums = memoize(({ values }: Signal): number[] => {
  let sum = 0;
  return [0, ...values.map((value) => (sum += value))];
});

/** The signal times seconds, over a span of time. */
export function signalIntegral(signal: Signal, fromSeconds: number, toSeconds: number): number {
  const { stepSeconds, values } = signal;
  const sums = runningSums(signal);
  const upTo = (seconds: number): number => {
    const steps = Math.floor(seconds / stepSeconds);
    const whole = Math.floor(steps / values.length) * sums[values.length] + sums[steps % values.length];
    return whole * stepSeconds + signalAt(signal, seconds) * (seconds - steps * stepSeconds);
  };
  return upTo(toSeconds) - upTo(fromSeconds);
}
