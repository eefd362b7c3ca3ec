/** How fast the simulator replays a trace, with no queue and with a long one. */
import { policies, readSwf, simulate, withLoad } from '../../src/index.ts';
import { printTable, readArgument } from './figures.ts';

const trace = await readArgument('vmshift experiment trace-speed TRACE.swf.gz', readSwf);
const all = trace.jobs!;
const replay = (share: number, load: number, policy: 'fcfs' | 'backfill'): ReturnType<typeof simulate> =>
  simulate(
    withLoad({ ...trace, jobs: all.slice(0, Math.ceil(share * all.length)), physics: { instant: true } }, load),
    {
      policy: policies[policy],
    },
  );

// The first run would otherwise pay for compiling the code.
await replay(1 / 16, 2, 'backfill');
const rows = [];
for (const policy of ['fcfs', 'backfill'] as const) {
  for (const [share, load] of [
    [1 / 4, 1],
    [1 / 8, 2],
    [1, 2],
  ]) {
    const startMs = performance.now();
    const { jobs, jobRecords, measuredSeconds } = await replay(share, load, policy);
    const tookMs = performance.now() - startMs;
    console.error(`Ran ${jobRecords.length} jobs under ${policy}.`);
    rows.push({
      Policy: policy,
      Jobs: jobRecords.length,
      Load: `x${load}`,
      'Mean queue': ((jobs.meanWaitSeconds * jobs.completed) / measuredSeconds).toFixed(0),
      'Time (s)': (tookMs / 1000).toFixed(1),
      'Per job (ms)': (tookMs / jobRecords.length).toFixed(2),
    });
  }
}
console.log(`${trace.cluster.hosts.length} hosts, with instant actions.\n`);
printTable(rows);
