import type { Host, Vm } from '../core/cluster.ts';
import { append, memoize, sumOf } from '../core/collections.ts';
import { shown } from '../rules/fault.ts';
import { Refusal } from './context.ts';
import { jobStateOf, type Page, vmViewOf } from './job-views.ts';
import type { Leader } from './leader.ts';
import { summaryOf } from './plans.ts';
import type { Sighting } from './sight.ts';
import { type HostDetailView, type HostListView, type HostView, type StatusView, timeOf } from './views.ts';

const MOST_LISTED = 50;
const CONTENTS_MS = 30_000;

const vmsByHost = memoize(({ cluster }: Sighting) => {
  const byHost = new Map<string, Vm[]>();
  for (const vm of cluster.vms)
    if (vm.host !== undefined && (vm.state === 'running' || vm.state === 'sleeping')) append(byHost, vm.host, vm);
  return byHost;
});

function maintenanceOf(
  { context, plans }: Leader,
  seen: Sighting,
  host: Host,
  running: number,
): HostView['maintenance'] {
  if (!context.state.table('drains').has(host.name)) return undefined;
  const isArriving =
    seen.cluster.vms.some(({ migratingTo }) => migratingTo === host.name) ||
    plans.current?.record.actions.some(
      ({ status, from, to }) => status === 'running' && (to === host.name || from === host.name),
    );
  return running > 0 || isArriving ? 'draining' : 'drained';
}

function hostViewOf(leader: Leader, seen: Sighting, host: Host): HostView {
  const { name, state, unreachableBecause, labels = {}, cpu, memoryMiB } = host;
  const vms = vmsByHost(seen).get(name) ?? [];
  const running = vms.filter((vm) => vm.state === 'running');
  return {
    name,
    state,
    unreachableBecause,
    maintenance: maintenanceOf(leader, seen, host, running.length),
    notLentBecause: leader.loop.last?.notLent.get(name),
    labels,
    cpu,
    cpuUsed: +sumOf(running, (vm) => vm.cpu).toFixed(3),
    memoryMiB,
    memoryUsedMiB: sumOf(running, (vm) => vm.memoryMiB),
    vms: vms.map((vm) => {
      const view = vmViewOf(vm);
      view.job ??= leader.context.state.table('vms').get(vm.name)?.job;
      return view;
    }),
  };
}

/** A search finds hosts by their own name and by those of their VMs. */
export function hostListOf(leader: Leader, { offset, limit, search }: Page): HostListView {
  const seen = leader.sight.latest;
  if (!seen) return { total: 0, hosts: [] };
  const part = search?.toLowerCase() ?? '';
  const matches = ({ name }: { name: string }): boolean => name.toLowerCase().includes(part);
  const hosts = seen.cluster.hosts.filter((host) => matches(host) || vmsByHost(seen).get(host.name)?.some(matches));
  const views = hosts.slice(offset, offset + limit).map((host) => hostViewOf(leader, seen, host));
  return { observedAt: timeOf(seen.atMs), total: hosts.length, hosts: views };
}

export function hostOf(leader: Leader, name: string): HostView {
  const seen = leader.sight.latest;
  const host = seen?.cluster.hosts.find((each) => each.name === name);
  if (!host) throw new Refusal(404, `there is no host named ${shown(name)}`);
  return hostViewOf(leader, seen!, host);
}

export async function hostDetailOf(leader: Leader, name: string): Promise<HostDetailView> {
  hostOf(leader, name);
  const contents = await leader.context.backend().contents(name, AbortSignal.timeout(CONTENTS_MS));
  return { contents: contents as HostDetailView['contents'], ...hostOf(leader, name) };
}

function alarmsOf({ context, authority, sight, loop, provisioning }: Leader): StatusView['alarms'] {
  const { hosts = [], vms = [] } = sight.latest?.cluster ?? {};
  const problems = {
    store: context.state.problem,
    claim: authority.problem,
    monitor: sight.problem,
    loop: loop.problem === context.state.problem ? undefined : loop.problem,
    policy: loop.last?.policyFault?.message,
  };
  const alarms = Object.entries(problems).flatMap(([kind, message]) =>
    message === undefined ? [] : [{ kind, message }],
  );
  alarms.push(...(loop.last?.alarms ?? []));
  for (const { name, state, unreachableBecause = 'it does not answer' } of hosts) {
    if (state === 'unreachable')
      alarms.push({ kind: 'host', message: `${name} is unreachable: ${unreachableBecause}` });
  }
  // While a plan runs, its own actions freeze VMs.
  for (const { name, frozen, host } of loop.activity === 'executing' ? [] : vms) {
    if (frozen !== undefined && !sight.latest!.unreachable.has(host))
      alarms.push({ kind: 'vm', message: `${name} is frozen: ${frozen}` });
  }
  for (const [job, { message }] of provisioning.leftovers)
    alarms.push({ kind: 'cleanUp', message: `job ${job}: ${message}` });
  return alarms.slice(0, MOST_LISTED);
}

export type LeaderStatus = Omit<StatusView, 'role' | 'leader' | 'policy' | 'now' | 'startedAt' | 'rounds'>;

export function leaderStatusOf(leader: Leader): LeaderStatus {
  const { context, sight, book, plans, loop } = leader;
  const hosts = { online: 0, offline: 0, unreachable: 0, maintenance: context.state.table('drains').size };
  for (const { state } of sight.latest?.cluster.hosts ?? []) hosts[state]++;
  const vms = { running: 0, sleeping: 0 };
  for (const { state } of sight.latest?.cluster.vms ?? [])
    if (state === 'running' || state === 'sleeping') vms[state]++;
  const jobs = { waiting: 0, running: 0, sleeping: 0, terminated: context.state.table('ended').size };
  const started = book.started();
  for (const job of book.active()) jobs[jobStateOf(started, job)]++;
  const explanation = loop.last?.shortfall?.explanation;
  return {
    mode: context.mode(),
    activity: loop.activity,
    observedAt: timeOf(sight.latest?.atMs),
    hosts,
    vms,
    jobs,
    plan: plans.current && summaryOf(plans.current.record),
    unmet: loop.last?.unmet.slice(0, MOST_LISTED).map(({ rule, message }) => ({ rule, message })) ?? [],
    shortfall: explanation && {
      outcome: loop.last!.shortfall!.outcome,
      summary: explanation.summary,
      remedies: [...explanation.remedies],
    },
    alarms: alarmsOf(leader),
  };
}
