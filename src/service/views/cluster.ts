import { timeOf } from '../../controller/clock.ts';
import { Refusal } from '../../controller/context.ts';
import { placesOf } from '../../controller/dispatch/operations.ts';
import type { Engine } from '../../controller/engine.ts';
import type { Observation } from '../../controller/observe/observation.ts';
import type { Host, Vm } from '../../core/cluster.ts';
import { append, memoize, sumOf } from '../../core/collections.ts';
import { Search } from '../../core/search.ts';
import { shown } from '../../rules/input/fault.ts';
import { jobStateOf, type Page, vmViewOf } from './jobs.ts';
import { presentPlansOf } from './plans.ts';
import type { HostDetailView, HostListView, HostView, StatusView } from './schemas.ts';

const MOST_LISTED = 50;

const vmsByHost = memoize(({ cluster }: Observation) => {
  const byHost = new Map<string, Vm[]>();
  for (const vm of cluster.vms)
    if (vm.host !== undefined && (vm.state === 'running' || vm.state === 'sleeping')) append(byHost, vm.host, vm);
  return byHost;
});

function maintenanceOf(
  { context, table }: Engine,
  seen: Observation,
  host: Host,
  running: number,
): HostView['maintenance'] {
  if (!context.state.table('drains').has(host.name)) return undefined;
  const isArriving =
    seen.cluster.vms.some(({ migratingTo }) => migratingTo === host.name) ||
    table.rowsUnderWay().some(({ action }) => placesOf(action).includes(host.name));
  // What an unreachable host runs is not known.
  return running > 0 || isArriving || host.state === 'unreachable' ? 'draining' : 'drained';
}

function hostViewOf(engine: Engine, seen: Observation, host: Host): HostView {
  const { name, state, unreachableBecause, labels = {}, cpu, memoryMiB } = host;
  const vms = vmsByHost(seen).get(name) ?? [];
  const running = vms.filter((vm) => vm.state === 'running');
  return {
    name,
    state,
    unreachableBecause,
    maintenance: maintenanceOf(engine, seen, host, running.length),
    rollStep: engine.context.state.table('drains').get(name)?.step,
    notLentBecause: engine.builder.lender.reasons.get(name),
    labels,
    cpu,
    cpuUsed: +sumOf(running, (vm) => vm.cpu).toFixed(3),
    memoryMiB,
    memoryUsedMiB: sumOf(running, (vm) => vm.memoryMiB),
    vms: vms.map((vm) => {
      const view = vmViewOf(vm);
      view.job ??= engine.context.state.table('vms').get(vm.name)?.job;
      view.ha = engine.restarts.viewOf(vm);
      return view;
    }),
  };
}

/** A search finds hosts by their own name and by those of their VMs. */
export function hostListOf(engine: Engine, { offset, limit, search }: Page): HostListView {
  const seen = engine.observer.latest;
  if (!seen) return { total: 0, hosts: [] };
  const namesOn = (host: Host): string[] => [host, ...(vmsByHost(seen).get(host.name) ?? [])].map(({ name }) => name);
  const hosts = new Search(search).among(seen.cluster.hosts, namesOn);
  const views = hosts.slice(offset, offset + limit).map((host) => hostViewOf(engine, seen, host));
  return { observedAt: timeOf(seen.atMs), total: hosts.length, hosts: views };
}

export function hostOf(engine: Engine, name: string): HostView {
  const seen = engine.observer.latest;
  const host = seen?.cluster.hosts.find((each) => each.name === name);
  if (!host) throw new Refusal(404, `there is no host named ${shown(name)}`);
  return hostViewOf(engine, seen!, host);
}

export async function hostDetailOf(engine: Engine, name: string, keepImages?: boolean): Promise<HostDetailView> {
  if (!engine.observer.latest) await engine.observer.fresh();
  hostOf(engine, name);
  const { contents, safety } = await engine.drains.safetyOf(name, keepImages);
  const evacuees = engine.evacuees.of(name).filter((vm) => {
    const { state, host } = engine.observer.latest!.vms.get(vm) ?? {};
    return state === 'running' && host !== name;
  });
  return { contents, reboot: safety, evacuees, ...hostOf(engine, name) } as HostDetailView;
}

function activityOf({ observer, table, approval, loop }: Engine): StatusView['activity'] {
  if (!observer.latest || table.rowsUnderWay().some(({ phase }) => phase === 'adopted')) return 'recovering';
  if (approval.pending.length > 0) return 'awaitingApproval';
  if (table.plans.size > 0) return 'executing';
  return loop.isDeciding ? 'deciding' : 'idle';
}

export type EngineStatus = Omit<StatusView, 'role' | 'leader' | 'policy' | 'now' | 'startedAt' | 'rounds'>;

export function engineStatusOf(engine: Engine): EngineStatus {
  const { context, observer, loop, drains } = engine;
  const hosts = { online: 0, offline: 0, unreachable: 0, maintenance: context.state.table('drains').size };
  for (const { state } of observer.latest?.cluster.hosts ?? []) hosts[state]++;
  const vms = { running: 0, sleeping: 0 };
  for (const { state } of observer.latest?.cluster.vms ?? [])
    if (state === 'running' || state === 'sleeping') vms[state]++;
  const jobs = { waiting: 0, running: 0, sleeping: 0, terminated: context.state.table('ended').size };
  const started = engine.jobs.started();
  for (const job of engine.jobs.active()) jobs[jobStateOf(started, job)]++;
  const shortfall = drains.shortfall ?? loop.last?.shortfall;
  const plans = presentPlansOf(engine).slice(0, MOST_LISTED);
  const unmet = [...drains.unmet, ...(loop.last?.unmet ?? [])].slice(0, MOST_LISTED);
  return {
    mode: context.mode(),
    activity: activityOf(engine),
    observedAt: timeOf(observer.latest?.atMs),
    hosts,
    vms,
    jobs,
    plan: plans[0],
    plans,
    unmet: unmet.map(({ rule, message }) => ({ rule, message })),
    shortfall: shortfall && {
      outcome: shortfall.outcome,
      summary: shortfall.explanation.summary,
      remedies: [...shortfall.explanation.remedies],
    },
    alarms: context.alarms.list().slice(0, MOST_LISTED),
  };
}
