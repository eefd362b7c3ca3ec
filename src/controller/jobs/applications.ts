/** What a running application can be told: a group's size, and that a group is ready. */
import { range } from '../../core/collections.ts';
import { flatten } from '../../core/groups.ts';
import { shown, unknown } from '../../rules/input/fault.ts';
import { type Context, type Identity, Refusal } from '../context.ts';
import type { Observer } from '../observe/observer.ts';
import type { JobRecord, Member } from '../state/records.ts';
import type { GroupSpec } from './job-spec.ts';
import type { JobStore } from './job-store.ts';
import { checkFit, memberFrom } from './submission.ts';

interface Parts {
  readonly context: Context;
  readonly observer: Observer;
  readonly jobs: JobStore;
}

function groupOf(job: JobRecord, name: string): GroupSpec {
  if (job.ending) throw new Refusal(409, `${shown(job.spec.name)} has ended: ${job.ending.reason}`);
  if (!job.spec.groups) throw new Refusal(422, `${shown(job.spec.name)} has no groups`);
  const groups = new Map(flatten(job.spec.groups).map((group) => [group.name, group]));
  const group = groups.get(name);
  if (!group) throw new Refusal(404, unknown('group', name, groups.keys()));
  return group;
}

/** The group's VMs that count towards its size, oldest first. */
export function activeMembers({ context }: Pick<Parts, 'context'>, job: JobRecord, group?: string): Member[] {
  const stopped = context.state.table('runs').get(job.spec.name)?.stopped ?? [];
  return job.members.filter(
    (member) => (group === undefined || member.group === group) && !member.leaving && !stopped.includes(member.name),
  );
}

function resized(parts: Parts, job: JobRecord, groupName: string, count: number): JobRecord {
  const { context, observer, jobs } = parts;
  const { name, template, min = 0, max = Infinity } = groupOf(job, groupName);
  if (template === undefined) throw new Refusal(422, `${shown(name)} is made of groups; resize one of those`);
  if (count < min) throw new Refusal(422, `${shown(name)} has at least ${min} VMs`);
  if (count > max) throw new Refusal(422, `${shown(name)} has at most ${max} VMs`);
  const present = activeMembers(parts, job, name);
  const more = count - present.length;
  if (activeMembers(parts, job).length + more === 0) throw new Refusal(422, 'it would have no VMs; cancel it instead');
  const { vmsPerJob } = context.setup().limits;
  if (more > 0 && job.members.length + more > vmsPerJob)
    throw new Refusal(422, `it would have ${job.members.length + more} VMs, and the limit is ${vmsPerJob}`);

  const surplus = new Set(present.slice(count));
  const members = job.members.map((member) => (surplus.has(member) ? { ...member, leaving: true } : member));
  // A number is never used twice, so that nothing remembered of a VM that has gone is taken for its successor's.
  let serial = job.lastSerial ?? Math.max(...flatten(job.spec.groups).map((group) => group.count ?? 1));
  for (const _ of range(more)) {
    const vm = `${job.spec.name}-${name}-${++serial}`;
    if (jobs.owning(vm)) throw new Refusal(409, `${shown(vm)} belongs to another job`);
    jobs.checkNotReserved(vm, true);
    members.push({ ...memberFrom(context, template, vm, observer.latest), group: name, added: true });
  }
  return { ...job, members, lastSerial: serial };
}

/** The newest VMs leave first. Growth that could never fit is refused, and any other waits for room. */
export async function resize(
  parts: Parts,
  name: string,
  who: Identity,
  group: string,
  count: number,
): Promise<JobRecord> {
  const { jobs, context, observer } = parts;
  const before = jobs.changeable(name, who);
  const trial = resized(parts, before, group, count);
  if (observer.latest && trial.members.length > before.members.length)
    await checkFit(context, { ...trial, members: activeMembers(parts, trial) }, observer.latest);
  // The job may have changed during the check.
  const job = resized(parts, jobs.changeable(name, who), group, count);
  await jobs.update(job, `job ${name} was resized`);
  return job;
}

export async function signalReady({ jobs }: Parts, name: string, who: Identity, group: string): Promise<JobRecord> {
  const job = jobs.changeable(name, who);
  if (!groupOf(job, group).signalsReady) throw new Refusal(422, `${shown(group)} does not have "signalsReady"`);
  const signalled = { ...job, ready: [...new Set([...(job.ready ?? []), group])] };
  await jobs.update(signalled);
  return signalled;
}
