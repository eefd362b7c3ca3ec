import type { Job } from '../../core/cluster.ts';
import { append } from '../../core/collections.ts';
import { isScoped } from '../../core/groups.ts';
import { addGroups, addOrder, stopping } from './applications.ts';
import type { Draft } from '../compiler/draft.ts';
import { brief, Fault, shown, under } from '../input/fault.ts';
import { addScope } from './scopes.ts';

/** A job's VMs are in one state now, and are wanted in one. */
export function checkJobStates({ cluster, names, wanted, askedBy }: Draft): void {
  for (const [job, vms] of names.jobs) {
    const odd = vms.find((vm) => cluster.vms[vm].state !== cluster.vms[vms[0]].state);
    if (odd === undefined) continue;
    const [a, b] = [vms[0], odd].map((vm) => `${shown(cluster.vms[vm].name)} is ${cluster.vms[vm].state}`);
    throw new Fault(['vms', odd], `the VMs of job ${shown(job)} must be in one state, but ${a} and ${b}`);
  }
  for (const [job, vms] of names.jobs) {
    if (vms.every((vm) => wanted[vm] === wanted[vms[0]])) continue;
    const changing = vms.find((vm) => wanted[vm] !== cluster.vms[vm].state)!;
    const reason = `${askedBy.get(changing)}, but the VMs of job ${shown(job)} only change state together`;
    throw new Fault(['vms', changing, 'job'], reason);
  }
}

/** Adds what the jobs say of their places and their order. Wanted states must be settled by now. */
export function addJobs(draft: Draft): void {
  const jobs = draft.cluster.jobs ?? [];
  jobs.forEach((job, index) => {
    if (!isScoped(job)) return;
    under(['jobs', index], () => {
      addScope(draft, job.name, job, draft.names.vmsOfJob(job.name));
      if (job.groups) addGroups(draft, job.name, job.groups);
    });
  });
  if (jobs.some((job) => job.after?.length)) addAfter(draft, jobs);
}

/** A job that waits for one that will not run is frozen, so the goal is impossible and the explanation says why. */
function addAfter(draft: Draft, jobs: readonly Job[]): void {
  const { cluster, names, wanted } = draft;
  const blocked = new Set<string>();
  const allRun = (vms: readonly number[]): boolean => vms.length > 0 && vms.every((vm) => wanted[vm] === 'running');
  const willRun = (job: string): boolean => !blocked.has(job) && allRun(names.vmsOfJob(job));
  const starts = (job: string): boolean =>
    willRun(job) && names.vmsOfJob(job).some((vm) => cluster.vms[vm].state !== 'running');
  for (const { name, after = [] } of inDependencyOrder(draft, jobs)) {
    const vms = names.vmsOfJob(name);
    for (const earlier of after) {
      if (!starts(name)) {
        addOrder(draft, `after(${name}: ${earlier})`, stopping(draft, vms), stopping(draft, names.vmsOfJob(earlier)));
      } else if (!willRun(earlier)) {
        blocked.add(name);
        draft.add({ kind: 'pinned', rule: `after(${name}: ${earlier}, which will not run)`, vms, frozen: true });
      } else if (starts(earlier)) {
        addOrder(draft, `after(${name}: ${earlier})`, names.vmsOfJob(earlier), vms);
      }
    }
  }
}

function inDependencyOrder({ names }: Draft, jobs: readonly Job[]): Job[] {
  const pending = new Map(jobs.map((job) => [job.name, { job, waitsFor: new Set<string>() }]));
  const followers = new Map<string, string[]>();
  jobs.forEach(({ name, after }, index) => {
    after?.forEach((earlier, at) => {
      names.vmsOfJob(earlier, 'jobs', index, 'after', at);
      if (!pending.has(earlier)) return;
      pending.get(name)!.waitsFor.add(earlier);
      append(followers, earlier, name);
    });
  });
  const ordered = jobs.filter(({ name }) => pending.get(name)!.waitsFor.size === 0);
  for (const { name } of ordered) {
    for (const follower of followers.get(name) ?? []) {
      const { job, waitsFor } = pending.get(follower)!;
      if (waitsFor.delete(name) && waitsFor.size === 0) ordered.push(job);
    }
    pending.delete(name);
  }
  if (pending.size === 0) return ordered;

  const trail = new Set<string>();
  let [name] = pending.keys();
  for (; !trail.has(name); [name] = pending.get(name)!.waitsFor) trail.add(name);
  const cycle = [...trail].slice([...trail].indexOf(name));
  const circle = cycle.length > 8 ? brief(cycle) : [...cycle, name].join(' after ');
  throw new Fault(
    ['jobs', jobs.indexOf(pending.get(name)!.job), 'after'],
    `jobs wait for each other in a cycle: ${circle}`,
  );
}
