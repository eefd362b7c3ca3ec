import backfill from './backfill.ts';
import balance from './balance.ts';
import consolidate from './consolidate.ts';
import entropy from './entropy.ts';
import fcfs from './fcfs.ts';
import gang from './gang.ts';
import leastLoaded from './least-loaded.ts';
import priority from './priority.ts';
import random from './random.ts';
import repair from './repair.ts';
import thrMmt from './thr-mmt.ts';
import threshold from './threshold.ts';
import shortest from './shortest.ts';

export const policies = {
  fcfs,
  backfill,
  entropy,
  gang,
  priority,
  shortest,
  repair,
  balance,
  consolidate,
  random,
  threshold,
  'least-loaded': leastLoaded,
  'thr-mmt': thrMmt,
};
