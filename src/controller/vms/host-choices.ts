/** Where a VM may run as the cluster stands, and why not elsewhere. The checker tries it on each host. */
import { setImmediate as breathe } from 'node:timers/promises';
import { bentRules } from '../../check/bent-rules.ts';
import { checkPlan } from '../../check/check-plan.ts';
import { InputError } from '../../core/input-error.ts';
import type { Action, Change, Violation } from '../../core/plan.ts';
import { placeName, type Problem } from '../../core/problem.ts';
import { formatMemory } from '../../core/units.ts';
import { domainsOf } from '../../planner/problem/domains.ts';
import { compile } from '../../rules/compile.ts';
import { taskOf } from '../decide/snapshot.ts';
import type { Engine } from '../engine.ts';

/** Each host costs a check of the whole cluster, so other work gets a turn after this many VMs have been checked. */
const VMS_PER_TURN = 50_000;

export interface HostChoice {
  readonly host: string;
  /** `full` lacks only room, which moving other VMs might make. */
  readonly verdict: 'here' | 'open' | 'full' | 'excluded';
  readonly reasons: string[];
}

const asAction = (change: Change): Action => ({ ...change, id: '1', start: 0, end: 1, after: [], reason: '' });

function arrivalOf({ cluster, origin }: Problem, vm: number, to: string): Change {
  const { name, state, migrationMethod: method } = cluster.vms[vm];
  if (state === 'waiting' || state === 'terminated') return { kind: 'start', vm: name, to };
  const route = { vm: name, from: placeName(cluster, origin[vm]), to };
  return state === 'running' ? { kind: 'migrate', ...route, method } : { kind: 'resume', ...route };
}

/** What the VM's arrival alone would break. The host is taken to be on, since a plan can power it on. */
function faultsOfArrival(problem: Problem, vm: number, host: number): Violation[] {
  const { cluster } = problem;
  const hosts = cluster.hosts.with(host, { ...cluster.hosts[host], state: 'online' });
  const graph = { actions: [asAction(arrivalOf(problem, vm, hosts[host].name))], barriers: [] };
  return checkPlan({ ...problem, cluster: { ...cluster, hosts } }, graph, { timesOnly: true });
}

/** Such as `lacks memory: 3 GiB free, 4 GiB needed`, for each resource that falls short. */
function shortagesOn({ cluster, origin, resources }: Problem, vm: number, host: number): string[] {
  return resources.flatMap(({ name, capacity, next, scale }) => {
    let free = capacity[host];
    cluster.vms.forEach(
      ({ state }, other) => (free -= state === 'running' && origin[other] === host ? next[other] : 0),
    );
    if (next[vm] === 0 || next[vm] <= free) return [];
    const shown = (amount: number): string => (name === 'memory' ? formatMemory(amount) : String(amount / scale));
    return `lacks ${name}: ${shown(Math.max(0, free))} free, ${shown(next[vm])} needed`;
  });
}

async function choicesIn(problem: Problem, vm: number, inMaintenance: ReadonlySet<string>): Promise<HostChoice[]> {
  const { hosts, vms } = problem.cluster;
  const domains = domainsOf(problem);
  const ofRules = { ...problem, resources: [], jobs: [] };
  const standing = checkPlan(ofRules, { actions: [], barriers: [] });
  const known = new Set(standing.map(({ rule }) => rule));
  const isOwn = (fault: Pick<Violation, 'vms'>): boolean => fault.vms.includes(vms[vm].name);
  const rulesOf = (faults: readonly Violation[]): string[] => [...new Set(faults.map(({ rule }) => rule))];
  const bentBy = (...changes: Change[]): string[] =>
    bentRules(problem, { actions: changes.map(asAction) })
      .filter(isOwn)
      .map(({ rule }) => `bends ${rule}`);

  const choiceOn = (index: number): Omit<HostChoice, 'host'> => {
    const { name, state } = hosts[index];
    if (vms[vm].state === 'running' && problem.origin[vm] === index) {
      const broken = [...rulesOf(standing.filter(isOwn)).map((rule) => `breaks ${rule}`), ...bentBy()];
      return { verdict: 'here', reasons: inMaintenance.has(name) ? ['in maintenance', ...broken] : broken };
    }
    if (inMaintenance.has(name)) return { verdict: 'excluded', reasons: ['in maintenance'] };
    const barred = domains.whyNotEnd(vm, index);
    if (barred !== undefined) return { verdict: 'excluded', reasons: [barred] };
    const faults = faultsOfArrival(ofRules, vm, index).filter(
      (fault) => fault.rule !== 'duration' && (fault.when === 'during' || !known.has(fault.rule) || isOwn(fault)),
    );
    const shortages = shortagesOn(problem, vm, index);
    if (faults.length > 0) return { verdict: 'excluded', reasons: [...rulesOf(faults), ...shortages] };
    const caveats = [...bentBy(arrivalOf(problem, vm, name)), ...(state === 'offline' ? ['once powered on'] : [])];
    if (shortages.length === 0) return { verdict: 'open', reasons: caveats };
    const isTooSmall = problem.resources.some(({ capacity, next }) => next[vm] > capacity[index]);
    return { verdict: isTooSmall ? 'excluded' : 'full', reasons: shortages };
  };
  const choices: HostChoice[] = [];
  const hostsPerTurn = Math.ceil(VMS_PER_TURN / vms.length);
  for (const [index, { name }] of hosts.entries()) {
    if ((index + 1) % hostsPerTurn === 0) await breathe();
    choices.push({ host: name, ...choiceOn(index) });
  }
  return choices;
}

/** It counts what is under way as done. There are no choices for a job's VM that is not running: its job decides. */
export async function hostChoicesOf(engine: Engine, name: string): Promise<HostChoice[]> {
  const { observer, table, builder, tracker, context } = engine;
  const view = { sinceMs: context.clock.nowMs(), hosts: [], heedsRejections: false };
  const { snapshot } = builder.build(observer.latest!, table.fixedSteps(false), view, true);
  const { cluster, goal } = taskOf(snapshot, {}, new Map());
  const vm = cluster.vms.findIndex((each) => each.name === name);
  if (vm < 0 || (tracker.jobOf(name) !== undefined && cluster.vms[vm].state !== 'running')) return [];
  try {
    const problem = compile(cluster, { ...goal, vms: { [name]: 'running' } }, 'cost', { live: true });
    return await choicesIn(problem, vm, new Set(snapshot.closed));
  } catch (error) {
    // A rule wants it in another state.
    if (!(error instanceof InputError)) throw error;
    return cluster.hosts.map((host) => ({ host: host.name, verdict: 'excluded', reasons: [error.message] }));
  }
}
