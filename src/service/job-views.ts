import type { Vm } from '../core/cluster.ts';
import { sumOf } from '../core/collections.ts';
import { flatten, leavesOf } from '../core/groups.ts';
import { activeMembers } from './applications.ts';
import type { Leader } from './leader.ts';
import { declared } from './sight.ts';
import type { StartedJobs } from './started-jobs.ts';
import type { JobRecord } from './store/records.ts';
import { type JobDetailView, type JobListView, type JobView, timeOf, type VmView } from './views.ts';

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
  };
}

export function jobStateOf(started: StartedJobs, { id, ended }: JobRecord): JobView['state'] {
  return ended ? 'terminated' : (started.get(id) ?? 'waiting');
}

function reasonOf(leader: Leader, job: JobRecord, state: JobView['state']): string | undefined {
  const { name } = job.spec;
  const { plans, runs, provisioning, authority, sight, loop, context } = leader;
  if (job.ended) {
    const leftover = context.state.table('jobs').get(name) === job && provisioning.leftovers.get(name);
    return leftover ? `${job.ending!.reason}; its VMs have yet to be deleted: ${leftover.message}` : job.ending!.reason;
  }
  const live = plans.current;
  const id = live?.record.id;
  const heading = live?.wanted.get(name);
  const step =
    heading &&
    { running: state === 'sleeping' ? 'resume' : 'start', sleeping: 'suspend', waiting: 'stop', terminated: 'stop' }[
      heading
    ];
  const pending = live?.record.state === 'pending';
  const planned =
    heading === state
      ? undefined
      : step && live!.record.state !== 'advisory'
        ? `plan ${id} ${pending ? `would ${step} it, and awaits approval` : `will ${step} it`}`
        : undefined;
  if (job.ending) return planned ? `${job.ending.reason}; ${planned}` : job.ending.reason;
  if (planned) return planned;
  if (job.held) return state === 'running' ? 'it is held, and has yet to be suspended' : 'it is held';
  if (state === 'running') return runs.reasons.get(name);
  const template = runs.lostTemplate(job);
  if (template !== undefined) return `its template ${template} is no longer in the configuration`;
  const trouble = authority.problem ?? sight.problem ?? loop.problem;
  if (trouble !== undefined) return `the controller cannot act: ${trouble}`;
  return (
    runs.reasons.get(name) ??
    (pending ? `it will be considered once plan ${id} is decided` : 'it will be considered in the next round')
  );
}

export function jobViewOf(leader: Leader, job: JobRecord): JobView {
  const { id, spec, members, owner, priority, held, ending, ended } = job;
  const state = jobStateOf(leader.book.started(), job);
  return {
    name: spec.name,
    state,
    reason: reasonOf(leader, job, state),
    id,
    held: held && !ending,
    outcome: ending?.outcome,
    owner,
    priority,
    vmCount: members.length,
    vcpus: sumOf(members, ({ vcpus }) => vcpus),
    memoryMiB: sumOf(members, ({ memoryMiB }) => memoryMiB),
    ranSeconds: Math.round((ended?.ranMs ?? leader.runs.ranMs(spec.name)) / 1000),
    restarts: ended?.restarts ?? leader.context.state.table('runs').get(spec.name)?.restarts ?? 0,
    wallTimeSeconds: spec.wallTime,
    submittedAt: timeOf(job.submittedAtMs),
    endedAt: timeOf(ended?.atMs),
  };
}

export function jobDetailOf(leader: Leader, job: JobRecord): JobDetailView {
  const { name } = job.spec;
  const vms = job.members.map((member) => {
    const unborn = { ...declared(member, name), cpu: 0 };
    if (job.ended) return vmViewOf({ ...unborn, state: 'terminated' });
    const { place } = leader.context.state.table('vms').get(member.name) ?? {};
    return vmViewOf({
      ...unborn,
      ...leader.sight.latest?.vms.get(member.name),
      state: 'waiting',
      host: undefined,
      store: undefined,
      ...place,
      job: name,
    });
  });
  const groups = flatten(job.spec.groups).map((group) => {
    const own = leavesOf([group]).flatMap((leaf) => activeMembers(leader, job, leaf.name).map((member) => member.name));
    const ready = group.signalsReady ? job.ready?.includes(group.name) === true : undefined;
    return { name: group.name, count: own.length, vms: own, ready };
  });
  const checkpointed = !job.ended && leader.context.state.table('runs').get(name)?.checkpoint !== undefined;
  return { vms, groups: job.spec.groups && groups, checkpointed, ...jobViewOf(leader, job) };
}

export function jobListOf(leader: Leader, { offset, limit, search }: Page, states?: readonly string[]): JobListView {
  const part = search?.toLowerCase();
  const started = leader.book.started();
  const jobs = leader.book
    .active()
    .concat(leader.book.history())
    .filter(
      (job) =>
        (!part || job.spec.name.toLowerCase().includes(part)) && (!states || states.includes(jobStateOf(started, job))),
    );
  return { total: jobs.length, jobs: jobs.slice(offset, offset + limit).map((job) => jobViewOf(leader, job)) };
}
