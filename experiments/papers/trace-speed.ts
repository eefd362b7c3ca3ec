/** How fast the simulator replays a trace, and whether its time grows in proportion. */
import { policies, readSwf, simulate } from '../../src/index.ts';
import { printTable, readArgument } from './figures.ts';

const trace = await readArgument('npm run experiment:trace-speed -- TRACE.swf.gz', readSwf);
const all = trace.jobs!;
const replay = (share: number, policy: 'fcfs' | 'backfill'): ReturnType<typeof simulate> =>
  simulate(
    { ...trace, jobs: all.slice(0, Math.ceil(share * all.length)), physics: { instant: true } },
    { policy: policies[policy] },
  );

// The first run would otherwise pay for compiling the code.
await replay(1 / 16, 'backfill');
const rows = [];
for (const [share, policy] of [
  [1 / 4, 'fcfs'],
  [1 / 2, 'fcfs'],
  [1, 'fcfs'],
  [1, 'backfill'],
] as const) {
  const startMs = performance.now();
  const { jobs, jobRecords, actions, contextSwitches } = await replay(share, policy);
  const tookMs = performance.now() - startMs;
  console.error(`Ran ${jobRecords.length} jobs under ${policy}.`);
  rows.push({
    Policy: policy,
    Jobs: jobRecords.length,
    Plans: contextSwitches,
    Actions: actions,
    'Mean wait (s)': jobs.meanWaitSeconds.toFixed(2),
    'Time (s)': (tookMs / 1000).toFixed(1),
    'Per job (ms)': (tookMs / jobRecords.length).toFixed(2),
  });
}
console.log(`${trace.cluster.hosts.length} hosts, with instant actions.\n`);
printTable(rows);
console.log('\nTarget: the 18,239 jobs of the NASA iPSC trace in under 60 s, at a steady time per job.');
