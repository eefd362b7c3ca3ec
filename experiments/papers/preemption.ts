/** What a context switch is worth on a real trace: `shortest` with and without suspends, against EASY backfilling. */
import { configure, policies, Random, readSwf, type ScenarioJob, simulate, withLoad } from '../../src/index.ts';
import { printTable, readArgument } from './figures.ts';

const JOBS = 3000;
/** The work that arrives, as a share of what the cluster can do. */
const OFFERED_LOADS = [0.7, 0.85];
/** Users ask for up to this many times what their jobs take. */
const MOST_OVERESTIMATE = 5;

const CONTENDERS = {
  backfill: policies.backfill,
  'shortest, never suspending': configure(policies.shortest, { margin: 1e30 }),
  shortest: policies.shortest,
};

/** A trace that records no requested times would otherwise tell the policies each job's true length. */
function withEstimates(jobs: readonly ScenarioJob[]): readonly ScenarioJob[] {
  if (jobs.some(({ estimateSeconds, work }) => estimateSeconds !== work)) return jobs;
  const random = new Random(1);
  return jobs.map((job) => ({
    ...job,
    estimateSeconds: Number(job.work) * (1 + (MOST_OVERESTIMATE - 1) * random.next()),
  }));
}

const trace = await readArgument('vmshift experiment preemption TRACE.swf', readSwf);
const jobs = withEstimates(trace.jobs!.slice(0, JOBS));
const coreSeconds = jobs.reduce((sum, { work, vms }) => sum + Number(work) * vms[0].count, 0);
const ownLoad = coreSeconds / trace.cluster.hosts.length / (jobs.at(-1)!.submitSeconds - jobs[0].submitSeconds);
const hours = (seconds: number): string => (seconds / 3600).toFixed(1);

const rows = [];
for (const load of OFFERED_LOADS) {
  for (const [name, policy] of Object.entries(CONTENDERS)) {
    const run = await simulate(withLoad({ ...trace, jobs }, load / ownLoad), { policy });
    if (run.jobs.unfinished > 0) throw new Error(`${name} left a job unfinished.`);
    console.error(`Ran ${name} at a load of ${load}.`);
    rows.push({
      Load: `${Math.round(100 * load)}%`,
      Policy: name,
      'Mean bounded slowdown': run.jobs.meanBoundedSlowdown.toFixed(1),
      Utilisation: `${(100 * run.utilisation.cpu).toFixed(1)}%`,
      'Mean wait (h)': hours(run.jobs.meanWaitSeconds),
      'Worst wait (h)': hours(run.jobs.waitSeconds.max),
      'Longest suspended (h)': hours(run.jobs.maxSuspendedSeconds),
      Suspends: run.actionsByKind.suspend,
    });
  }
}
console.log(
  `The first ${jobs.length} jobs on ${trace.cluster.hosts.length} hosts, with the default durations of actions.\n`,
);
printTable(rows);
