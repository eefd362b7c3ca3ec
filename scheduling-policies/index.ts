import backfill from './backfill.ts';
import entropy from './entropy.ts';
import fcfs from './fcfs.ts';
import gang from './gang.ts';
import priority from './priority.ts';
import repair from './repair.ts';

export const policies = { fcfs, backfill, entropy, gang, priority, repair };
