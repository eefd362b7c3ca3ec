import { timeOf } from '../../controller/clock.ts';
import type { Identity } from '../../controller/context.ts';
import { whyQueued } from '../../controller/dispatch/operations.ts';
import type { Engine } from '../../controller/engine.ts';
import { activeMembers } from '../../controller/jobs/applications.ts';
import { isTrustedWith, parametersOf } from '../../controller/jobs/arrays.ts';
import type { StartedJobs } from '../../controller/jobs/started-jobs.ts';
import { declared } from '../../controller/jobs/submission.ts';
import { taskName, taskStateOf } from '../../controller/jobs/task-marks.ts';
import type { JobRecord } from '../../controller/state/records.ts';
import type { Vm } from '../../core/cluster.ts';
import { range, sumOf } from '../../core/collections.ts';
import { flatten, leavesOf } from '../../core/groups.ts';
import { Search } from '../../core/search.ts';
import type {
  ArrayDetailView,
  ArrayView,
  JobDetailView,
  JobListView,
  JobView,
  ResultListView,
  VmView,
} from './schemas.ts';

type TaskState = ArrayDetailView['tasks'][number]['state'];

export interface Page {
  readonly offset: number;
  readonly limit: number;
  /** A part of a name, in any case. */
  readonly search?: string;
}

export function vmViewOf({
  name,
  state,
  job,
  host,
  store,
  vcpus,
  cpu,
  memoryMiB,
  paused,
  migratingTo,
  frozen,
  autostart,
}: Vm): VmView {
  return {
    name,
    state,
    job,
    host,
    store,
    vcpus,
    cpu: +cpu.toFixed(3),
    memoryMiB,
    paused: paused || undefined,
    migratingTo,
    frozen,
    autostart,
  };
}

export function jobStateOf(started: StartedJobs, { id, ended }: JobRecord): JobView['state'] {
  return ended ? 'terminated' : (started.get(id) ?? 'waiting');
}

/** What a plan is about to do to the job, if one is. */
function plannedFor({ table }: Engine, name: string, state: JobView['state']): string | undefined {
  const found = table.switchOf(name);
  if (!found || (found.target === state && state === 'running')) return undefined;
  const { row, target } = found;
  if (target === state && state === 'sleeping') return `${row.action.reason} (plan ${row.plan.record.id})`;
  const verb = {
    running: state === 'sleeping' ? 'resume' : 'start',
    sleeping: 'suspend',
    waiting: 'stop',
    terminated: 'stop',
  }[target];
  const { record, isApproved } = row.plan;
  const wait = whyQueued(row);
  return `plan ${record.id} ${isApproved ? `will ${verb} it${wait === undefined ? '' : `; ${wait}`}` : `would ${verb} it, and awaits approval`}`;
}

function reasonOf(engine: Engine, job: JobRecord, state: JobView['state']): string | undefined {
  const { name } = job.spec;
  const { submitted, provisioning, authority, observer, loop, context, restored, tracker } = engine;
  if (job.ended) {
    const leftover = context.state.table('jobs').get(name) === job && provisioning.leftovers.get(name);
    return leftover ? `${job.ending!.reason}; its VMs have yet to be deleted: ${leftover.message}` : job.ending!.reason;
  }
  const planned = plannedFor(engine, name, state);
  const obstacle = planned ?? tracker.jobs.get(name)?.frozen;
  if (job.ending) return obstacle ? `${job.ending.reason}; ${obstacle}` : job.ending.reason;
  if (planned) return planned;
  if (job.held)
    return state === 'running'
      ? `it is held, and has yet to be suspended${obstacle ? `: ${obstacle}` : ''}`
      : 'it is held';
  if (state === 'running') return submitted.reasonOf(name);
  if (engine.table.isCheckpointing(name)) return 'a checkpoint of it is being taken or put back';
  const template = submitted.lostTemplate(job);
  if (template !== undefined) return `its template ${template} is no longer in the configuration`;
  const restore = restored.isAwaited ? 'a restored backup has yet to be accepted' : undefined;
  const trouble = restore ?? authority.problem ?? observer.problem ?? context.state.problem ?? loop.problem;
  if (trouble !== undefined) return `the controller cannot act: ${trouble}`;
  const otherwise =
    context.mode() === 'observe' ? 'the controller is in observe mode' : 'it will be considered in the next round';
  return submitted.reasonOf(name) ?? otherwise;
}

export function jobViewOf(engine: Engine, job: JobRecord): JobView {
  const { id, spec, members, owner, priority, held, ending, ended } = job;
  const state = jobStateOf(engine.jobs.started(), job);
  return {
    name: spec.name,
    state,
    reason: reasonOf(engine, job, state),
    id,
    held: held && !ending,
    outcome: ending?.outcome,
    owner,
    priority,
    vmCount: members.length,
    vcpus: sumOf(members, ({ vcpus }) => vcpus),
    memoryMiB: sumOf(members, ({ memoryMiB }) => memoryMiB),
    ranSeconds: Math.round((ended?.ranMs ?? engine.submitted.ranMs(spec.name)) / 1000),
    restarts: ended?.restarts ?? engine.context.state.table('runs').get(spec.name)?.restarts ?? 0,
    wallTimeSeconds: spec.wallTime,
    submittedAt: timeOf(job.submittedAtMs),
    endedAt: timeOf(ended?.atMs),
  };
}

export function jobDetailOf(engine: Engine, job: JobRecord): JobDetailView {
  const { name } = job.spec;
  const vms = job.members.map((member) => {
    const unborn = { ...declared(member, name), cpu: 0 };
    if (job.ended) return vmViewOf({ ...unborn, state: 'terminated' });
    const { place } = engine.context.state.table('vms').get(member.name) ?? {};
    return vmViewOf({
      ...unborn,
      ...engine.observer.latest?.vms.get(member.name),
      state: 'waiting',
      host: undefined,
      store: undefined,
      ...place,
      job: name,
    });
  });
  const groups = flatten(job.spec.groups).map((group) => {
    const own = leavesOf([group]).flatMap((leaf) => activeMembers(engine, job, leaf.name).map((member) => member.name));
    const ready = group.signalsReady ? job.ready?.includes(group.name) === true : undefined;
    return { name: group.name, count: own.length, vms: own, ready };
  });
  const checkpointed = !job.ended && engine.context.state.table('runs').get(name)?.checkpoint !== undefined;
  return { vms, groups: job.spec.groups && groups, checkpointed, ...jobViewOf(engine, job) };
}

export function jobListOf(engine: Engine, { offset, limit, search }: Page, states?: readonly string[]): JobListView {
  const started = engine.jobs.started();
  const all = engine.jobs.active().concat(engine.jobs.history());
  const jobs = new Search(search)
    .among(all, ({ spec }) => [spec.name])
    .filter((job) => !states || states.includes(jobStateOf(started, job)));
  return { total: jobs.length, jobs: jobs.slice(offset, offset + limit).map((job) => jobViewOf(engine, job)) };
}

/** Only a task that is in the queue needs its job looked at. */
function tasksOf(engine: Engine, name: string): { task: number; job: string; state: TaskState; reason?: string }[] {
  const marks = engine.context.state.table('tasks').get(name)!;
  return range(marks.length).map((index) => {
    const [job, marked] = [taskName(name, index), taskStateOf(marks[index])];
    if (marked !== 'queued') return { task: index + 1, job, state: marked === 'pending' ? 'waiting' : marked };
    const { state, outcome, reason } = jobViewOf(engine, engine.jobs.get(job));
    return { task: index + 1, job, state: state === 'terminated' ? outcome! : state, reason };
  });
}

export function arrayDetailOf(engine: Engine, name: string, who: Identity): ArrayDetailView {
  const array = engine.arrays.get(name);
  const { spec, model, submittedAtMs } = array;
  const tasks = tasksOf(engine, name);
  const counts = { waiting: 0, running: 0, sleeping: 0, completed: 0, cancelled: 0, timedOut: 0, failed: 0 };
  for (const task of tasks) counts[task.state]++;
  const shown = isTrustedWith(array, who)
    ? tasks.map((task, index) => ({ ...task, parameters: parametersOf(spec, index) }))
    : tasks;
  return { name, owner: model.owner, submittedAt: timeOf(submittedAtMs), counts, tasks: shown };
}

export function resultListOf(engine: Engine, name: string, who: Identity, { offset, limit }: Page): ResultListView {
  const array = engine.arrays.owned(name, who);
  const { tasks } = arrayDetailOf(engine, name, who);
  const results = tasks.slice(offset, offset + limit).map(({ task, state, parameters = {} }) => {
    const { exitStatus, result, encoding, tries = 0 } = engine.arrays.results.of(array, task - 1) ?? {};
    return { task, state, parameters, tries, exitStatus, result, encoding };
  });
  return { total: tasks.length, results };
}

export function arrayListOf(engine: Engine): ArrayView[] {
  return [...engine.context.state.table('arrays').keys()].map((name) => {
    const { tasks: _tasks, ...summary } = arrayDetailOf(engine, name, { name: '', role: 'reader' });
    return summary;
  });
}
