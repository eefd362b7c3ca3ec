/** Has the planner work around the operations in the table, as fixed steps with their remaining time. */
import type { Cluster, Vm, VmState } from '../../core/cluster.ts';
import { append, sumOf } from '../../core/collections.ts';
import { type Action, costOf, makespanOf, type Plan } from '../../core/plan.ts';
import type { PlanResult } from '../../planner/options.ts';
import { DEFAULT_MIGRATIONS_PER_HOST } from '../../rules/defaults.ts';
import { brief } from '../../rules/input/fault.ts';
import type { Goal, HostPreference } from '../../rules/goal.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import { describeStep, vmOf } from '../dispatch/operations.ts';
import type { FixedStep } from '../dispatch/projection.ts';
import type { Observation } from '../observe/observation.ts';
import type { Planner } from './plan-with-fallbacks.ts';
import type { FollowUp } from '../state/plan-record.ts';

/**
 * The cluster that is planned on shows where everything will be. Room that a step has yet to free is held by a
 * stand-in: a VM that cannot move, and that takes as long to stop as the step has left.
 */
function standInsOf(steps: readonly FixedStep[], cluster: Cluster, seen: Observation): Map<string, [Vm, FixedStep]> {
  const hosts = new Map(cluster.hosts.map((host) => [host.name, host]));
  const planned = new Map(cluster.vms.map((vm) => [vm.name, vm]));
  const running = new Set(seen.cluster.vms.flatMap(({ name, state }) => (state === 'running' ? name : [])));
  const standIns = new Map<string, [Vm, FixedStep]>();
  for (const fixed of steps) {
    const { step, secondsLeft } = fixed;
    const hold = (label: string, host: string, size: Pick<Vm, 'cpu' | 'memoryMiB' | 'resources'>): void => {
      if (hosts.get(host)?.state !== 'online') return;
      const name = `${label.slice(0, LIMITS.nameLength - 32)} [${standIns.size + 1}]`;
      const durations = { stop: Math.min(secondsLeft, LIMITS.actionSeconds) };
      const { cpu, memoryMiB, resources } = size;
      const vm: Vm = {
        name,
        state: 'running',
        host,
        vcpus: 1,
        cpu,
        memoryMiB,
        resources,
        migratable: false,
        durations,
      };
      standIns.set(name, [vm, fixed]);
    };
    if (step.kind === 'powerOn' && hosts.has(step.host))
      hold(`the boot of ${step.host}`, step.host, hosts.get(step.host)!);
    if (!('vm' in step) || 'copy' in step) continue;
    const end = planned.get(step.vm);
    const vm = end ?? seen.vms.get(step.vm);
    const leaves = step.kind !== 'start' && step.kind !== 'resume' && running.has(step.vm) ? step.from : undefined;
    if (vm && leaves !== undefined && (end?.state !== 'running' || end.host !== leaves))
      hold(`${step.vm}, leaving`, leaves, vm);
    if (step.kind === 'suspend' || step.kind === 'stop') running.delete(step.vm);
    else running.add(step.vm);
  }
  return standIns;
}

/** A migration to or from a host whose slots are all taken would have to wait, which is as good as a cost. */
function busyHostsOf(steps: readonly FixedStep[], { vms, hosts }: Cluster, { rules = [] }: Goal): HostPreference[] {
  const limits = rules.flatMap((rule) =>
    'maxMigrations' in rule && rule.maxMigrations !== true && !rule.maxMigrations.vms
      ? (rule.maxMigrations.perHost ?? [])
      : [],
  );
  const slots = Math.min(
    ...(limits.length > 0 ? limits : [DEFAULT_MIGRATIONS_PER_HOST]).map((limit) => Number(limit) || Infinity),
  );
  const ends = new Map<string | undefined, number[]>();
  for (const { step, secondsLeft } of steps)
    if (step.kind === 'migrate') for (const host of [step.from, step.to]) append(ends, host, secondsLeft);
  const busy = hosts.filter(({ name }) => (ends.get(name)?.length ?? 0) >= slots).map(({ name }) => name);
  const isBusy = new Set<string | undefined>(busy);
  const others = busy.length > 0 ? vms.filter(({ state, host }) => state === 'running' && !isBusy.has(host)) : [];
  if (others.length === 0) return [];
  const weight = sumOf(busy, (host) => ends.get(host)!.sort((a, b) => b - a)[slots - 1]) / busy.length;
  return [{ vms: others.map(({ name }) => name), hosts: busy, avoid: true, weight }];
}

/** The steps that an action must follow besides those that free its room: its VM's, its job's, and its host's. */
function predecessorsOf(
  steps: readonly FixedStep[],
  cluster: Cluster,
  after: (job: string) => readonly string[],
): (action: Action) => FixedStep[] {
  const [byVm, byJob, byHost] = [0, 1, 2].map(() => new Map<string | undefined, FixedStep[]>());
  for (const fixed of steps) {
    const { step, row } = fixed;
    if ('vm' in step) append(byVm, step.vm, fixed);
    if (row?.action.job !== undefined && step.kind !== 'migrate') append(byJob, row.action.job, fixed);
    for (const key of ['from', 'to', 'host'])
      if (key in step) append(byHost, (step as Record<string, string>)[key], fixed);
  }
  const jobs = new Map(cluster.vms.map(({ name, job }) => [name, job]));
  return (action) => {
    if (!('vm' in action)) return byHost.get(action.host) ?? [];
    const job = jobs.get(action.vm);
    const boots = ['from', 'to'].flatMap((key) => byHost.get((action as Record<string, unknown>)[key] as string) ?? []);
    const ofJobs =
      job === undefined ? [] : [job, ...(action.kind === 'start' || action.kind === 'resume' ? after(job) : [])];
    const switches = ofJobs.flatMap((name) => byJob.get(name) ?? []);
    return [
      ...(byVm.get(action.vm) ?? []),
      ...(action.kind === 'migrate' ? switches.filter(({ step }) => step.kind === 'resume') : switches),
      ...boots.filter(({ step }) => step.kind === 'powerOn'),
    ];
  };
}

function withoutStandIns(
  plan: Plan,
  standIns: ReadonlyMap<string, [Vm, FixedStep]>,
  predecessors: (action: Action) => FixedStep[],
): Plan {
  const fixedById = new Map<string, FixedStep>();
  const ends = new Map<string, number>();
  const joins = new Map(plan.joins?.map(({ id, actions }) => [id, actions]));
  const endOf = (id: string): number => {
    if (!ends.has(id)) ends.set(id, joins.get(id)?.reduce((last, each) => Math.max(last, ends.get(each) ?? 0), 0) ?? 0);
    return ends.get(id)!;
  };
  const actions: FollowUp[] = [];
  for (const action of plan.actions) {
    const standIn = standIns.get(vmOf(action)!);
    if (standIn) {
      fixedById.set(action.id, standIn[1]);
      continue;
    }
    const after = action.after.filter((id) => !fixedById.has(id));
    const awaited = [...new Set([...action.after.flatMap((id) => fixedById.get(id) ?? []), ...predecessors(action)])];
    const start = [...after.map(endOf), ...awaited.map(({ secondsLeft }) => secondsLeft)].reduce(
      (a, b) => Math.max(a, b),
      action.start,
    );
    const waitsFor = awaited.flatMap(({ row }) => row?.key ?? []);
    ends.set(action.id, start + action.end - action.start);
    actions.push({ ...action, after, start, end: ends.get(action.id)!, ...(waitsFor.length > 0 && { waitsFor }) });
  }
  const cost = costOf(actions);
  const score = Math.max(0, plan.score - plan.cost + cost);
  const lowerBound = Math.max(
    0,
    Math.min(score, plan.lowerBound - costOf(plan.actions.filter(({ id }) => fixedById.has(id)))),
  );
  // What was proved was proved for a problem that knew less of the waits.
  const proof =
    plan.status === 'optimal' && score > lowerBound ? ({ status: 'feasible', provedBy: null } as const) : {};
  const unmet = plan.unmet.filter(({ vms }) => vms.length === 0 || !vms.every((vm) => standIns.has(vm)));
  return {
    ...plan,
    ...proof,
    actions: actions.sort((a, b) => a.start - b.start),
    cost,
    score,
    lowerBound,
    makespan: makespanOf(actions),
    unmet,
  };
}

/** That a stand-in must stop is no wish of anyone's. Where it matters otherwise, it is called by its step. */
function withoutMention(text: string, standIn: string, step: FixedStep['step']): string {
  const wish = `${standIn} is wanted terminated`;
  return text
    .replace(`${wish}, `, '')
    .replace(`, ${wish}`, '')
    .replaceAll(standIn, () => `the room that "${describeStep(step)}" holds`);
}

/**
 * A planner for clusters that are shown as they will be after `steps`. Its actions name the rows that they wait for.
 * `after` gives the jobs that a job starts after.
 */
export function besideOperations(
  planner: Planner,
  steps: readonly FixedStep[],
  seen: Observation,
  after: (job: string) => readonly string[],
): Planner {
  if (steps.length === 0) return planner;
  return async (cluster, goal, options): Promise<PlanResult> => {
    const standIns = standInsOf(steps, cluster, seen);
    const stops = [...standIns.keys()].map((name): [string, VmState] => [name, 'terminated']);
    const busyHosts = busyHostsOf(steps, cluster, goal);
    const result = await planner(
      { ...cluster, vms: cluster.vms.concat(Array.from(standIns.values(), ([vm]) => vm)) },
      {
        ...goal,
        vms: { ...goal.vms, ...Object.fromEntries(stops) },
        preferences: [...busyHosts, ...(goal.preferences ?? [])],
      },
      options,
    );
    let plan = result.plan && withoutStandIns(result.plan, standIns, predecessorsOf(steps, cluster, after));
    // The planner gives a preference as the reason for a move that nothing else explains.
    const steering = busyHosts.map(({ vms, hosts }) => `avoid(${brief(vms)}; ${brief(hosts)})`).at(0);
    if (plan && steering !== undefined)
      plan = {
        ...plan,
        actions: plan.actions.map((action) => ({
          ...action,
          reason: action.reason.replace(steering, 'lets other VMs keep their rules'),
        })),
      };
    if (result.outcome === 'planned') return { ...result, plan: plan! };
    const isOwn = (text: string): boolean => ![...standIns.keys()].some((name) => text.includes(name));
    const { summary, vms, rules, remedies } = result.explanation;
    const explanation = {
      ...result.explanation,
      summary: [...standIns].reduce((text, [name, [, { step }]]) => withoutMention(text, name, step), summary),
      vms: vms.filter(isOwn),
      rules: rules.filter(isOwn),
      remedies: remedies.filter(isOwn),
    };
    return { ...result, plan, explanation };
  };
}
