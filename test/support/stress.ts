import { combine, policies, stressPolicy } from '../../src/index.ts';

const { fcfs, backfill, entropy, gang, priority, repair, balance, consolidate } = policies;

const MIXES = [
  [fcfs],
  [backfill],
  [entropy],
  [gang],
  [priority],
  [fcfs, repair],
  [entropy, balance],
  [backfill, consolidate],
  [entropy, consolidate],
  [gang, balance, consolidate],
];

/** A case for each mix of the built-in policies. Together they run every seed below `runs`. */
export const stressCases = (runs: number) =>
  MIXES.map((mix, index) => {
    const policy = combine(...mix);
    const seeds = Array.from({ length: runs / MIXES.length }, (_, turn) => turn * MIXES.length + index);
    return { name: policy.name, run: () => stressPolicy(policy, seeds) };
  });
