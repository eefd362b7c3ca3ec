// The data of models/schedule.mzn, and the meaning of its solutions.
import { ofKind } from '../../../core/primitives.ts';
import { sumOf } from '../../../core/collections.ts';
import { costOf, makespanOf } from '../../../core/plan.ts';
import { NOWHERE, type Step } from '../../../core/problem.ts';
import { finalHosts, penaltyOf } from '../../../core/score.ts';
import { migrationMbps, migrationSeconds, pathBetween, stepSeconds } from '../../../core/timing.ts';
import { jobOfVm } from '../../graph/dependencies.ts';
import type { Subproblem } from '../subproblem/subproblem.ts';
import { bounded, column, indexSet, runsOf, set, table, UNLIMITED, type Data } from './dzn.ts';
import { endStateData, isPowered, powerOptions, segmentsOf, switchSeconds } from './end-state.ts';
import { imageRoom, isCountable, poolsOf } from '../subproblem/pools.ts';
import { runs } from '../subproblem/scope.ts';
import type { Instance } from '../solver/solver.ts';
import { changeOf, stepAt, switchAt } from './steps.ts';

/** What the model looks for. */
export type Aim =
  /** The least score, which is known to be `floor` or more, if it is under `below`. The horizon is long enough for any such plan. */
  | { readonly kind: 'proof'; readonly floor: number; readonly below: number }
  /** The best plan, by score and then by cost, that is no worse than the scope's base plan and takes little longer. */
  | { readonly kind: 'improvement' };

/** Its solutions are the steps of the scope's free VMs and switchable hosts. */
export type ScheduleInstance = Instance<Step[]>;

interface Output {
  readonly host_on: readonly (readonly number[])[];
  readonly image_store: readonly number[];
  readonly change_start: readonly number[];
  readonly migration_start: readonly (readonly number[])[];
  readonly ends_powered: readonly boolean[];
  readonly switch_start: readonly number[];
}

/** One path for each speed at which migrations go. */
function speedsOf(subproblem: Subproblem): Map<number, { from: number; to: number }> {
  const { network } = subproblem.problem;
  const { paths } = segmentsOf(subproblem);
  if (network.linkMbps.length === 0 || paths.length === 0)
    return new Map([[network.migrationMbps, { from: 0, to: 0 }]]);
  return new Map(paths.map((path) => [migrationMbps(network, path.from, path.to), path]));
}

function changeSeconds({ problem }: Subproblem, vm: number, image: 'local' | 'remote'): number {
  const kind = changeOf(problem, vm);
  return kind ? stepSeconds(problem, kind, vm, 0, image === 'local' ? 0 : 1) : 0;
}

/** The longest that each action can take, with 0 for those that cannot take place. */
function longestActions(subproblem: Subproblem): number[] {
  const paths = [...speedsOf(subproblem).values()];
  const ofVms = subproblem.vms.flatMap((vm) => {
    const { pivot, last } = subproblem.route(vm);
    const migration = Math.max(...paths.map(({ from, to }) => migrationSeconds(subproblem.problem, vm, from, to)));
    const change = Math.max(changeSeconds(subproblem, vm, 'local'), changeSeconds(subproblem, vm, 'remote'));
    return [change, pivot.length > 0 ? migration : 0, last.length > 0 ? migration : 0];
  });
  const maySwitch = (place: number): boolean =>
    powerOptions(subproblem, place)[isPowered(subproblem.problem, place) ? 'off' : 'on'];
  return [...ofVms, ...subproblem.places.filter(maySwitch).map((place) => switchSeconds(subproblem.problem, place))];
}

function aimData(subproblem: Subproblem, aim: Aim): (Data & { horizon: number }) | undefined {
  const { problem, scope } = subproblem;
  const longest = longestActions(subproblem).filter(Boolean);
  // A plan stays valid, and scores no worse, when the spells in which nothing happens are cut out of it.
  const serial = sumOf(longest, Number);
  const fits = (horizon: number): boolean => horizon * (longest.length + 2) < UNLIMITED;
  if (aim.kind === 'proof') {
    const countsSeconds = problem.objective === 'cost' || problem.objective === 'makespan';
    const horizon = Math.max(1, Math.min(serial, countsSeconds ? aim.below - 1 : Infinity));
    const data = {
      horizon,
      score_floor: aim.floor,
      score_limit: bounded(aim.below - 1),
      score_weight: 1,
      cost_weight: 0,
      earliest_finish: 0,
    };
    return fits(horizon) ? data : undefined;
  }
  // Unevenness is a measure of every host, so no part of a problem is improved by itself.
  if (problem.objective === 'balance') return undefined;
  const isInside = ({ vm, to }: Step): boolean => (vm < 0 ? subproblem.placeNumber(to) > 0 : subproblem.has(vm));
  const inside = scope.base.filter(isInside);
  const penalty = penaltyOf({ ...problem, primitives: subproblem.primitives }, finalHosts(problem, inside));
  const cost = costOf(inside);
  const migrations = inside.filter(({ kind }) => kind === 'migrate').length;
  const score = penalty + { cost, makespan: makespanOf(scope.base), migrations }[problem.objective];
  const horizon = makespanOf(inside) + longest.reduce((most, seconds) => Math.max(most, seconds), 1);
  const byCost = problem.objective === 'cost';
  const data = {
    horizon,
    score_floor: 0,
    score_limit: bounded(score),
    score_weight: byCost ? 1 : Math.max(1, Math.min(horizon * longest.length, Math.floor(UNLIMITED / (score + 1)))),
    cost_weight: byCost ? 0 : 1,
    earliest_finish: makespanOf(scope.base.filter((step) => !isInside(step))),
  };
  return fits(horizon) ? data : undefined;
}

function actionData(subproblem: Subproblem, horizon: number): Data {
  const { problem, vms, places, placeNumber, placeSet } = subproblem;
  const isFree = (vm: number): boolean => subproblem.isFree(vm);
  // What lies outside the scope is held to the base plan by having no other choice.
  const windowOf = (free: boolean, exists: boolean, known?: Step): string =>
    free && exists ? `0..${horizon}` : set([free ? 0 : (known?.start ?? 0)]);
  const known = vms.map((vm) => {
    const route = subproblem.route(vm);
    const steps = subproblem.stepsOf(vm);
    const change = steps.find(({ kind }) => kind !== 'migrate');
    const hops = steps.filter(({ kind }) => kind === 'migrate');
    const [pivot, last] = [hops.at(-2), hops.at(-1)];
    const arrival = problem.wanted[vm] === 'running' ? (change?.to ?? problem.origin[vm]) : NOWHERE;
    const first = runs(problem, vm) ? problem.origin[vm] : arrival;
    return {
      hosts: [first, pivot?.to ?? first, last?.to ?? first].map(placeNumber),
      store: changeOf(problem, vm) === 'suspend' ? placeNumber(change?.to ?? first) : 0,
      migrationWindows: [
        windowOf(isFree(vm), route.pivot.length > 0, pivot),
        windowOf(isFree(vm), route.last.length > 0, last),
      ],
      changeWindow: windowOf(isFree(vm), changeOf(problem, vm) !== undefined, change),
    };
  });
  const legs = vms.flatMap((vm) => {
    const { first, pivot, last } = subproblem.route(vm);
    return [first, pivot.filter((host) => first.length > 1 || host !== first[0]), last];
  });
  return {
    may_visit: table(['Vm', 'Leg'], legs.map(placeSet)),
    may_store: column(vms, (vm) => placeSet(subproblem.route(vm).stores)),
    visitors: column(places, (place) => subproblem.vmSet([...subproblem.visitorsOf([place])])),
    local_seconds: column(vms, (vm) => changeSeconds(subproblem, vm, 'local')),
    remote_seconds: column(vms, (vm) => changeSeconds(subproblem, vm, 'remote')),
    may_skip: table(
      ['Vm', 'Migration'],
      vms.flatMap((vm) => [isFree(vm), isFree(vm)]),
    ),
    known_host: table(
      ['Vm', 'Leg'],
      known.flatMap(({ hosts }) => hosts),
    ),
    known_store: column(known, ({ store }) => store),
    migration_window: table(
      ['Vm', 'Migration'],
      known.flatMap(({ migrationWindows }) => migrationWindows),
    ),
    change_window: column(known, ({ changeWindow }) => changeWindow),
    switch_seconds: column(places, (place) => switchSeconds(problem, place)),
    switch_window: column(places, (place) =>
      windowOf(subproblem.scope.switchable.has(place), true, subproblem.switchOf(place)),
    ),
    room_during: column(poolsOf(subproblem), ({ roomDuring }) => bounded(roomDuring)),
    room_for_images: column(places, (place) => bounded(imageRoom(subproblem, place))),
    quota_throughout: column(ofKind(subproblem, 'poweredLimit'), ({ continuous }) => continuous),
    gathering_throughout: column(ofKind(subproblem, 'sameGroup'), ({ continuous }) => continuous),
    separation_throughout: column(ofKind(subproblem, 'disjoint'), ({ continuous }) => continuous),
  };
}

function networkData(subproblem: Subproblem): Data {
  const { problem, links } = subproblem;
  const { network } = problem;
  const { paths, count } = segmentsOf(subproblem);
  const speeds = speedsOf(subproblem);
  const speedNumber = (index: number): number =>
    speeds.size === 1 ? 1 : [...speeds.keys()].indexOf(migrationMbps(network, paths[index].from, paths[index].to)) + 1;
  const seconds = subproblem.vms.flatMap((vm) =>
    Array.from(speeds.values(), ({ from, to }) => migrationSeconds(problem, vm, from, to)),
  );
  const taken = links.flatMap((link) =>
    paths.map(({ from, to }) => (pathBetween(network, from, to).includes(link) ? migrationMbps(network, from, to) : 0)),
  );
  const gates = ofKind(subproblem, 'migrationLimit').flatMap(({ vms, per, max }) => {
    const movers = new Set(
      (vms === 'all' ? subproblem.vms : vms).filter((vm) => subproblem.has(vm) && subproblem.route(vm).last.length > 0),
    );
    const through = (host: number): number[] => [...subproblem.visitorsOf([host])].filter((vm) => movers.has(vm));
    const each =
      per === 'host'
        ? [...subproblem.open].map((host) => ({ host, vms: through(host) }))
        : [{ host: NOWHERE, vms: [...movers] }];
    return each.filter((gate) => gate.vms.length > max).map((gate) => ({ ...gate, max }));
  });
  return {
    Speed: `1..${speeds.size}`,
    path_speed: table(
      ['Segment', 'Segment'],
      Array.from({ length: count * count }, (_, index) => speedNumber(index)),
    ),
    seconds_at_speed: table(['Vm', 'Speed'], seconds),
    Link: indexSet(links),
    link_bandwidth: column(links, (link) => bounded(network.linkMbps[link])),
    bandwidth_taken: table(['Link', 'Segment', 'Segment'], taken.map(bounded)),
    Gate: indexSet(gates),
    gate_vms: column(gates, ({ vms }) => subproblem.vmSet(vms)),
    gate_host: column(gates, ({ host }) => subproblem.placeNumber(host)),
    gate_slots: column(gates, ({ max }) => max),
  };
}

function orderData(subproblem: Subproblem): Data {
  const { problem, vms } = subproblem;
  const jobOf = (vm: number): (typeof problem.jobs)[number] | undefined =>
    changeOf(problem, vm) && jobOfVm(problem).get(vm);
  const jobs = [...new Set(vms.flatMap((vm) => jobOf(vm) ?? []))];
  const sequences = ofKind(subproblem, 'order').map(({ stages, actions }) => ({
    actions,
    stages: stages.filter((stage) => stage.some((vm) => subproblem.has(vm))),
  }));
  const stages = sequences.flatMap((sequence) => sequence.stages);
  const latest = (edge: 'latestStart' | 'latestEnd'): string => {
    const limits = new Map<number, number>();
    for (const window of ofKind(subproblem, 'timeWindow')) {
      for (const vm of window.vms) limits.set(vm, Math.min(limits.get(vm) ?? UNLIMITED, window[edge] ?? UNLIMITED));
    }
    const inScope = (vm: number): number => subproblem.scope.free.get(vm)?.latestEnd ?? UNLIMITED;
    return column(vms, (vm) => Math.min(limits.get(vm) ?? UNLIMITED, inScope(vm)));
  };
  const convoys = ofKind(subproblem, 'synchronised');
  return {
    Job: indexSet(jobs),
    job_vms: column(jobs, (job) => subproblem.vmSet(job.vms)),
    job_of: column(vms, (vm) => jobs.indexOf(jobOf(vm)!) + 1),
    Sequence: indexSet(sequences),
    sequence_stages: runsOf(sequences.map((sequence) => sequence.stages)),
    orders_migrations: column(sequences, ({ actions }) => actions !== 'stateChanges'),
    orders_changes: column(sequences, ({ actions }) => actions !== 'migrations'),
    Stage: indexSet(stages),
    stage_vms: column(stages, subproblem.vmSet),
    latest_start: latest('latestStart'),
    latest_end: latest('latestEnd'),
    Convoy: indexSet(convoys),
    convoy_vms: column(convoys, (convoy) => subproblem.vmSet(convoy.vms)),
    convoy_post_copy: column(convoys, ({ postCopy }) => subproblem.vmSet(postCopy)),
  };
}

function decode(subproblem: Subproblem, output: Output): Step[] {
  const { problem, places } = subproblem;
  const steps: Step[] = [];
  subproblem.vms.forEach((vm, index) => {
    if (!subproblem.isFree(vm)) return;
    const hosts = output.host_on[index].map((number) => places[number - 1]);
    output.migration_start[index].forEach((start, leg) => {
      if (hosts[leg] !== hosts[leg + 1]) steps.push(stepAt(problem, start, 'migrate', vm, hosts[leg], hosts[leg + 1]));
    });
    const kind = changeOf(problem, vm);
    if (!kind) return;
    const from = runs(problem, vm) ? hosts[2] : problem.origin[vm];
    const to = kind === 'stop' ? NOWHERE : kind === 'suspend' ? places[output.image_store[index] - 1] : hosts[0];
    steps.push(stepAt(problem, output.change_start[index], kind, vm, from, to));
  });
  places.forEach((place, index) => {
    if (!subproblem.scope.switchable.has(place) || output.ends_powered[index] === isPowered(problem, place)) return;
    steps.push(switchAt(problem, output.switch_start[index], place));
  });
  return steps;
}

/** Nothing when the numbers are too large for the solvers. */
export function scheduleInstance(subproblem: Subproblem, aim: Aim): ScheduleInstance | undefined {
  const goal = aimData(subproblem, aim);
  if (!goal || !isCountable(subproblem)) return undefined;
  const candidates = subproblem.vms.flatMap((vm) => subproblem.endPlaces(vm).map((place) => ({ vms: [vm], place })));
  return {
    model: 'schedule',
    data: {
      ...endStateData(subproblem, candidates),
      ...goal,
      ...actionData(subproblem, goal.horizon),
      ...networkData(subproblem),
      ...orderData(subproblem),
    },
    decode: (output) => decode(subproblem, output as Output),
  };
}
