/** Turns a job file into a job, or says why it cannot be one. */
import { whyNeverFits } from './admission.ts';
import type { Planner } from '../decide/plan-with-fallbacks.ts';
import { DEFAULT_RETRIES, type QueuedJob } from './queue.ts';
import { range, sumOf } from '../../core/collections.ts';
import { flatten, leavesOf, withVms } from '../../core/groups.ts';
import { checkGroups } from '../../rules/implied/applications.ts';
import { compile } from '../../rules/compile.ts';
import { shown, unknown } from '../../rules/input/fault.ts';
import { trafficRulesOf } from '../../rules/input/job-traffic.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import { isMapping } from '../../rules/input/values.ts';
import { type Context, type Identity, Refusal, type VmTemplate } from '../context.ts';
import type { JobSpec } from './job-spec.ts';
import type { Observation } from '../observe/observation.ts';
import type { Vm } from '../../core/cluster.ts';
import type { JobRecord, Member } from '../state/records.ts';

const ADMISSION_MS = 2000;
/** A checkpoint loads the store that all jobs share, so only an operator may ask for them more often than this. */
const SHORTEST_CHECKPOINT_SECONDS = 600;

export function declared({ name, vcpus, memoryMiB, resources, labels }: Member, job: string): Vm {
  return { name, job, state: 'waiting', vcpus, cpu: vcpus, memoryMiB, resources, labels };
}

export function queuedJobOf(job: JobRecord, want?: QueuedJob['want']): QueuedJob {
  const { spec, members, submittedAtMs, priority, owner, admitted, ready, forgiven = 0 } = job;
  const { name, within, after, spread, hostLabels } = spec;
  const rules = trafficRulesOf(name, spec.traffic);
  if (spread) rules.push({ spread: { vms: { job: name } } });
  const vmsOf = (group: string): string[] =>
    members.filter((member) => member.group === group && !member.leaving).map((member) => member.name);
  return {
    name,
    vms: members.map((member) => declared(member, name)),
    submittedAtMs,
    priority,
    owner,
    estimateSeconds: spec.estimate ?? spec.wallTime,
    within,
    hostLabels,
    groups: spec.groups && withVms(spec.groups, vmsOf),
    leaving: spec.groups && members.filter(({ leaving }) => leaving).map((member) => member.name),
    added: spec.groups && members.filter(({ added }) => added).map((member) => member.name),
    ready,
    releasedAtMs: job.releasedAtMs,
    after,
    rules: rules.length > 0 ? rules : undefined,
    retries: forgiven + (spec.retries ?? DEFAULT_RETRIES),
    checkpointSeconds: spec.checkpoint,
    want,
    endsBecause: job.ending?.reason,
    admitted,
  };
}

/** For each kind of VM that is to be created: how their names begin, how many there are, and of what. */
function batchesOf({
  name,
  vms,
  groups,
}: JobSpec): { stem: string; count: number; template: string; group?: string }[] {
  if (vms) return Array.isArray(vms) ? [] : [{ stem: name, ...vms }];
  return leavesOf(groups).map(({ name: group, count = 1, template, min = 0, max = Infinity }) => {
    if (count < min || count > max)
      throw new Refusal(422, `the count of ${shown(group)} is outside its "min" and "max"`);
    return { stem: `${name}-${group}`, count, template: template!, group };
  });
}

/** True when an observation would have the job refused, and may only be out of date. */
export function isSurprising(spec: JobSpec, seen: Observation): boolean {
  if (Array.isArray(spec.vms)) return spec.vms.some((vm) => !seen.vms.has(vm));
  return batchesOf(spec).some(({ stem, count }) =>
    range(Math.min(count, seen.vms.size + 1)).some((index) => seen.vms.has(`${stem}-${index + 1}`)),
  );
}

function templateOf(context: Context, name: string): VmTemplate {
  const { templates } = context.setup();
  const template = templates.get(name);
  if (!template) throw new Refusal(422, unknown('template', name, templates.keys()));
  return template;
}

export function memberFrom(context: Context, templateName: string, vm: string, seen?: Observation): Member {
  const template = templateOf(context, templateName);
  if (!context.setup().backend.provisioner)
    throw new Refusal(422, "this cluster's driver cannot create VMs; name existing ones");
  if (vm.length > LIMITS.nameLength) throw new Refusal(422, `${shown(vm)} is too long a name for a VM`);
  if (seen?.vms.has(vm)) throw new Refusal(409, `a VM named ${shown(vm)} exists already; choose another job name`);
  const { vcpus, memoryMiB, resources, labels } = template;
  return { name: vm, template: templateName, vcpus, memoryMiB, resources, labels };
}

export function membersOf(context: Context, spec: JobSpec, who: Identity, seen?: Observation): Member[] {
  const { limits, backend } = context.setup();
  const { vms, groups, checkpoint } = spec;
  if (groups) checkGroups(groups);
  const batches = batchesOf(spec);
  const count = Array.isArray(vms) ? vms.length : sumOf(batches, (batch) => batch.count);
  if (count > limits.vmsPerJob) throw new Refusal(422, `it has ${count} VMs, and the limit is ${limits.vmsPerJob}`);
  if (count === 0) throw new Refusal(422, 'it has no VMs');
  if (checkpoint !== undefined && Array.isArray(vms))
    throw new Refusal(422, 'a restart from a checkpoint replaces disks, so only VMs from templates can have one');
  if (who.role !== 'operator' && (checkpoint ?? Infinity) < SHORTEST_CHECKPOINT_SECONDS)
    throw new Refusal(403, 'only an operator may ask for checkpoints less than 10m apart');
  if (checkpoint !== undefined && !backend.checkpointer)
    throw new Refusal(422, 'checkpoints need the libvirt driver and a shared store');
  if (Array.isArray(vms)) return existingMembers(vms, who, seen);
  return batches.flatMap(({ stem, count: size, template, group }) => {
    // A group that starts empty makes no member, and its template must exist too.
    templateOf(context, template);
    return range(size).map((index) => ({ ...memberFrom(context, template, `${stem}-${index + 1}`, seen), group }));
  });
}

/** Being beside a VM ties that VM too, so a submitter may name only their own. */
export function checkNeighbours(
  { groups }: JobSpec,
  who: Identity,
  seen: Observation | undefined,
  owning: (vm: string) => JobRecord | undefined,
): void {
  for (const { beside } of flatten(groups)) {
    if (beside === undefined) continue;
    const job = owning(beside);
    if (who.role !== 'operator' && job?.owner !== who.name)
      throw new Refusal(403, `"beside" names ${shown(beside)}, which is not a VM of one of your jobs`);
    if (!job && !seen?.vms.has(beside)) throw new Refusal(422, `"beside" names ${shown(beside)}, which is no VM`);
  }
}

/** A job takes its name from any other VMs that have it, and with that the operator's rules for them. */
export function checkNameIsFree(
  { name }: JobSpec,
  who: Identity,
  seen: Observation | undefined,
  owning: (vm: string) => JobRecord | undefined,
): void {
  const other = who.role !== 'operator' && seen?.cluster.vms.find((vm) => vm.job === name && !owning(vm.name));
  if (other) throw new Refusal(409, `${other.name} is in a job named ${shown(name)} already; choose another name`);
}

function existingMembers(names: readonly string[], who: Identity, seen?: Observation): Member[] {
  // Whoever makes a job of a domain can have it suspended and stopped.
  if (who.role !== 'operator') throw new Refusal(403, 'only an operator may make a job of existing domains');
  if (!seen) throw new Refusal(503, 'the cluster has not been observed yet');
  return names.map((name, at) => {
    const vm = seen.vms.get(name);
    if (!vm) throw new Refusal(422, `there is no VM named ${shown(name)}`);
    if (names.indexOf(name) < at) throw new Refusal(422, `${shown(name)} is listed twice`);
    if (vm.job !== undefined) throw new Refusal(409, `${shown(name)} belongs to job ${shown(vm.job)}`);
    if (vm.ha) throw new Refusal(409, `${shown(name)} is protected by "ha", and a job may be suspended or stopped`);
    return { name, vcpus: vm.vcpus, memoryMiB: vm.memoryMiB, resources: vm.resources, labels: vm.labels };
  });
}

export function checkOrder({ name, after = [] }: JobSpec, find: (name: string) => JobRecord | undefined): void {
  const visited = new Map(after.map((earlier) => [earlier, `${name} after ${earlier}`]));
  for (const [earlier, trail] of visited) {
    if (earlier === name) throw new Refusal(422, `${shown(name)} would wait for itself: ${trail}`);
    const job = find(earlier);
    if (!job && after.includes(earlier)) throw new Refusal(422, `"after" names ${shown(earlier)}, which is no job`);
    if (job && !job.ended)
      for (const next of job.spec.after ?? []) if (!visited.has(next)) visited.set(next, `${trail} after ${next}`);
  }
}

/** Traffic pulls VMs together, so a submitter may describe it only among the job's own. */
export function checkTraffic({ spec, members }: JobRecord): void {
  if (!spec.traffic) return;
  const own = new Set(members.map(({ name }) => name));
  for (const { vms = [], flows = [] } of spec.traffic) {
    const named = [
      ...(isMapping(vms) ? [] : [vms as string | string[]].flat()),
      ...flows.flatMap(({ from, to }) => [from, to]),
    ];
    const other = named.find((name) => !own.has(name));
    if (other !== undefined) throw new Refusal(422, `"traffic" names ${shown(other)}, which is not a part of this job`);
  }
  // Faults that would otherwise show in every round.
  const vms = members.map((member) => declared(member, spec.name));
  compile({ hosts: [], vms }, { rules: trafficRulesOf(spec.name, spec.traffic) }, undefined, { live: true });
}

export async function checkFit({ planner }: Context, job: JobRecord, { cluster }: Observation): Promise<void> {
  // Any plan will do, so the search stops at its first.
  const hurried: Planner = (empty, goal, options) => {
    const found = new AbortController();
    const onProgress = ({ score }: { score?: number }): void => {
      if (score !== undefined) found.abort();
    };
    return planner(empty, goal, { timeLimitMs: ADMISSION_MS, signal: found.signal, onProgress, ...options });
  };
  const reason = await whyNeverFits(cluster, queuedJobOf(job), hurried);
  if (reason !== undefined) throw new Refusal(422, `${shown(job.spec.name)} can never run: ${reason}`);
}
