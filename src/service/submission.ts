/** Turns a job file into a job, or says why it cannot be one. */
import { whyNeverFits } from '../controller/admission.ts';
import type { Planner } from '../controller/deliberation.ts';
import type { QueuedJob } from '../controller/queue.ts';
import { range } from '../core/collections.ts';
import { compile } from '../rules/compile.ts';
import { shown, unknown } from '../rules/fault.ts';
import { trafficRulesOf } from '../rules/job-traffic.ts';
import { isMapping } from '../rules/values.ts';
import { type Context, Refusal } from './context.ts';
import type { JobSpec } from './job-spec.ts';
import { declared, type Sighting } from './sight.ts';
import type { JobRecord, Member } from './store/records.ts';
import type { Identity } from './views.ts';

const ADMISSION_MS = 2000;

export function queuedJobOf(job: JobRecord, want?: QueuedJob['want']): QueuedJob {
  const { spec, members, submittedAtMs, priority, owner, admitted } = job;
  const { name, within, after, spread, hostLabels } = spec;
  const vms = members.map((member) => declared(member, name));
  const rules = trafficRulesOf(name, spec.traffic);
  if (spread && vms.length > 1) rules.push({ spread: { vms: { job: name } } });
  if (hostLabels) rules.push({ fence: { vms: { job: name }, hosts: { labels: hostLabels } } });
  const estimateSeconds = spec.estimate ?? spec.wallTime;
  const own = rules.length > 0 ? rules : undefined;
  return { name, vms, submittedAtMs, priority, owner, estimateSeconds, within, after, rules: own, want, admitted };
}

/** True when an observation would have the job refused, and may only be out of date. */
export function isSurprising({ name, vms }: JobSpec, seen: Sighting): boolean {
  if (Array.isArray(vms)) return vms.some((vm) => !seen.vms.has(vm));
  return range(Math.min(vms.count, seen.vms.size + 1)).some((index) => seen.vms.has(`${name}-${index + 1}`));
}

export function membersOf(context: Context, { name, vms }: JobSpec, who: Identity, seen?: Sighting): Member[] {
  const { templates, limits, backend } = context.setup();
  const count = Array.isArray(vms) ? vms.length : vms.count;
  if (count > limits.vmsPerJob) throw new Refusal(422, `it has ${count} VMs, and the limit is ${limits.vmsPerJob}`);
  if (Array.isArray(vms)) return existingMembers(vms, who, seen);

  const template = templates.get(vms.template);
  if (!template) throw new Refusal(422, unknown('template', vms.template, templates.keys()));
  if (!backend.provisioner) throw new Refusal(422, "this cluster's driver cannot create VMs; name existing ones");
  const { vcpus, memoryMiB, resources, labels } = template;
  return range(count).map((index) => {
    const vm = `${name}-${index + 1}`;
    if (seen?.vms.has(vm)) throw new Refusal(409, `a VM named ${shown(vm)} exists already; choose another job name`);
    return { name: vm, template: vms.template, vcpus, memoryMiB, resources, labels };
  });
}

function existingMembers(names: readonly string[], who: Identity, seen?: Sighting): Member[] {
  // Whoever makes a job of a domain can have it suspended and stopped.
  if (who.role !== 'operator') throw new Refusal(403, 'only an operator may make a job of existing domains');
  if (!seen) throw new Refusal(503, 'the cluster has not been observed yet');
  return names.map((name, at) => {
    const vm = seen.vms.get(name);
    if (!vm) throw new Refusal(422, `there is no VM named ${shown(name)}`);
    if (names.indexOf(name) < at) throw new Refusal(422, `${shown(name)} is listed twice`);
    if (vm.job !== undefined) throw new Refusal(409, `${shown(name)} belongs to job ${shown(vm.job)}`);
    return { name, vcpus: vm.vcpus, memoryMiB: vm.memoryMiB, resources: vm.resources, labels: vm.labels };
  });
}

export function checkOrder({ name, after = [] }: JobSpec, find: (name: string) => JobRecord | undefined): void {
  const visited = new Set(after);
  for (const earlier of visited) {
    if (earlier === name) throw new Refusal(422, `${shown(name)} would wait for itself through "after"`);
    const job = find(earlier);
    if (!job && after.includes(earlier)) throw new Refusal(422, `"after" names ${shown(earlier)}, which is no job`);
    if (job && !job.ended) for (const next of job.spec.after ?? []) visited.add(next);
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

export async function checkFit({ planner }: Context, job: JobRecord, { cluster }: Sighting): Promise<void> {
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
