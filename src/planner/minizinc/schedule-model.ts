// The data of models/schedule.mzn, and the meaning of its solutions.
import { sumOf } from '../../core/collections.ts';
import { costOf, makespanOf } from '../../core/plan.ts';
import { NOWHERE, type Step } from '../../core/problem.ts';
import { finalHosts, penaltyOf } from '../../core/score.ts';
import { migrationMbps, migrationSeconds, pathBetween, stepSeconds } from '../../core/timing.ts';
import { jobOfVm } from '../dependencies.ts';
import type { Cast } from './cast.ts';
import { bounded, column, indexSet, runsOf, table, UNLIMITED, type Data } from './dzn.ts';
import { endStateData, isPowered, powerOptions, segmentsOf, switchSeconds } from './end-state-data.ts';
import { imageRoom, isCountable, poolsOf } from './pools.ts';
import { runs } from './scope.ts';
import type { Instance } from './solver.ts';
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
function speedsOf(cast: Cast): Map<number, { from: number; to: number }> {
  const { network } = cast.problem;
  const { paths } = segmentsOf(cast);
  if (network.linkMbps.length === 0 || paths.length === 0)
    return new Map([[network.migrationMbps, { from: 0, to: 0 }]]);
  return new Map(paths.map((path) => [migrationMbps(network, path.from, path.to), path]));
}

function changeSeconds({ problem }: Cast, vm: number, image: 'local' | 'remote'): number {
  const kind = changeOf(problem, vm);
  return kind ? stepSeconds(problem, kind, vm, 0, image === 'local' ? 0 : 1) : 0;
}

/** The longest that each action can take, with 0 for those that cannot take place. */
function longestActions(cast: Cast): number[] {
  const paths = [...speedsOf(cast).values()];
  const ofVms = cast.vms.flatMap((vm) => {
    const { pivot, last } = cast.route(vm);
    const migration = Math.max(...paths.map(({ from, to }) => migrationSeconds(cast.problem, vm, from, to)));
    const change = Math.max(changeSeconds(cast, vm, 'local'), changeSeconds(cast, vm, 'remote'));
    return [change, pivot.length > 0 ? migration : 0, last.length > 0 ? migration : 0];
  });
  const maySwitch = (place: number): boolean =>
    powerOptions(cast, place)[isPowered(cast.problem, place) ? 'off' : 'on'];
  return [...ofVms, ...cast.places.filter(maySwitch).map((place) => switchSeconds(cast.problem, place))];
}

function aimData(cast: Cast, aim: Aim): Data | undefined {
  const { problem, scope } = cast;
  const longest = longestActions(cast).filter(Boolean);
  // A plan stays valid, and scores no worse, when the spells in which nothing happens are cut out of it.
  const serial = sumOf(longest, Number);
  const fits = (horizon: number): boolean => horizon * (longest.length + 2) < UNLIMITED;
  if (aim.kind === 'proof') {
    const horizon = Math.max(1, Math.min(serial, problem.objective === 'migrations' ? Infinity : aim.below - 1));
    const data = {
      horizon,
      score_floor: aim.floor,
      score_limit: bounded(aim.below - 1),
      score_weight: 1,
      cost_weight: 0,
      makespan_elsewhere: 0,
    };
    return fits(horizon) ? data : undefined;
  }
  const isInside = ({ vm, to }: Step): boolean => (vm < 0 ? cast.placeNumber(to) > 0 : cast.has(vm));
  const inside = scope.base.filter(isInside);
  const penalty = penaltyOf({ ...problem, primitives: cast.primitives }, finalHosts(problem, inside));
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
    makespan_elsewhere: makespanOf(scope.base.filter((step) => !isInside(step))),
  };
  return fits(horizon) ? data : undefined;
}

function actionData(cast: Cast): Data {
  const { problem, vms, places, placeNumber, placeSet } = cast;
  const known = vms.map((vm) => {
    const steps = cast.stepsOf(vm);
    const change = steps.find(({ kind }) => kind !== 'migrate');
    const hops = steps.filter(({ kind }) => kind === 'migrate');
    const [pivot, last] = [hops.at(-2), hops.at(-1)];
    const arrival = problem.wanted[vm] === 'running' ? (change?.to ?? problem.origin[vm]) : NOWHERE;
    const first = runs(problem, vm) ? problem.origin[vm] : arrival;
    return {
      hosts: [first, pivot?.to ?? first, last?.to ?? first].map(placeNumber),
      store: changeOf(problem, vm) === 'suspend' ? placeNumber(change?.to ?? first) : 0,
      migrationStarts: [pivot?.start ?? 0, last?.start ?? 0],
      changeStart: change?.start ?? 0,
    };
  });
  const legs = vms.flatMap((vm) => {
    const { first, pivot, last } = cast.route(vm);
    return [first, pivot.filter((host) => first.length > 1 || host !== first[0]), last];
  });
  // A base plan's times mean nothing for a leg that the model does not have.
  const knownStarts = vms.flatMap((vm, index) => (cast.isFree(vm) ? [0, 0] : known[index].migrationStarts));
  const isHeld = (place: number): boolean => !cast.scope.switchable.has(place);
  return {
    may_visit: table(['Vm', 'Leg'], legs.map(placeSet)),
    may_store: column(vms, (vm) => placeSet(cast.route(vm).stores)),
    visitors: column(places, (place) => cast.vmSet([...cast.visitorsOf([place])])),
    local_seconds: column(vms, (vm) => changeSeconds(cast, vm, 'local')),
    remote_seconds: column(vms, (vm) => changeSeconds(cast, vm, 'remote')),
    held: column(vms, (vm) => !cast.isFree(vm)),
    known_host: table(
      ['Vm', 'Leg'],
      known.flatMap(({ hosts }) => hosts),
    ),
    known_store: column(known, ({ store }) => store),
    known_migration_start: table(['Vm', 'Migration'], knownStarts),
    known_change_start: column(known, ({ changeStart }) => changeStart),
    switch_seconds: column(places, (place) => switchSeconds(problem, place)),
    switch_held: column(places, isHeld),
    known_switch_start: column(places, (place) => (isHeld(place) ? (cast.switchOf(place)?.start ?? 0) : 0)),
    room_during: column(poolsOf(cast), ({ roomDuring }) => bounded(roomDuring)),
    room_for_images: column(places, (place) => bounded(imageRoom(cast, place))),
    quota_throughout: column(cast.ofKind('poweredLimit'), ({ continuous }) => continuous),
    gathering_throughout: column(cast.ofKind('sameGroup'), ({ continuous }) => continuous),
    separation_throughout: column(cast.ofKind('disjoint'), ({ continuous }) => continuous),
  };
}

function networkData(cast: Cast): Data {
  const { problem, links } = cast;
  const { network } = problem;
  const { paths, count } = segmentsOf(cast);
  const speeds = speedsOf(cast);
  const speedNumber = (index: number): number =>
    speeds.size === 1 ? 1 : [...speeds.keys()].indexOf(migrationMbps(network, paths[index].from, paths[index].to)) + 1;
  const seconds = cast.vms.flatMap((vm) =>
    Array.from(speeds.values(), ({ from, to }) => migrationSeconds(problem, vm, from, to)),
  );
  const taken = links.flatMap((link) =>
    paths.map(({ from, to }) => (pathBetween(network, from, to).includes(link) ? migrationMbps(network, from, to) : 0)),
  );
  const gates = cast.ofKind('migrationLimit').flatMap(({ vms, per, max }) => {
    const movers = new Set(
      (vms === 'all' ? cast.vms : vms).filter((vm) => cast.has(vm) && cast.route(vm).last.length > 0),
    );
    const through = (host: number): number[] => [...cast.visitorsOf([host])].filter((vm) => movers.has(vm));
    const each =
      per === 'host'
        ? [...cast.open].map((host) => ({ host, vms: through(host) }))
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
    gate_vms: column(gates, ({ vms }) => cast.vmSet(vms)),
    gate_host: column(gates, ({ host }) => cast.placeNumber(host)),
    gate_slots: column(gates, ({ max }) => max),
  };
}

function orderData(cast: Cast): Data {
  const { problem, vms } = cast;
  const jobOf = (vm: number): (typeof problem.jobs)[number] | undefined =>
    changeOf(problem, vm) && jobOfVm(problem).get(vm);
  const jobs = [...new Set(vms.flatMap((vm) => jobOf(vm) ?? []))];
  const sequences = cast.ofKind('order').map(({ stages, actions }) => ({
    actions,
    stages: stages.filter((stage) => stage.some((vm) => cast.has(vm))),
  }));
  const stages = sequences.flatMap((sequence) => sequence.stages);
  const latest = (edge: 'latestStart' | 'latestEnd'): string => {
    const limits = new Map<number, number>();
    for (const window of cast.ofKind('timeWindow')) {
      for (const vm of window.vms) limits.set(vm, Math.min(limits.get(vm) ?? UNLIMITED, window[edge] ?? UNLIMITED));
    }
    return column(vms, (vm) => limits.get(vm) ?? UNLIMITED);
  };
  const convoys = cast.ofKind('synchronised');
  return {
    Job: indexSet(jobs),
    job_vms: column(jobs, (job) => cast.vmSet(job.vms)),
    job_of: column(vms, (vm) => jobs.indexOf(jobOf(vm)!) + 1),
    Sequence: indexSet(sequences),
    sequence_stages: runsOf(sequences.map((sequence) => sequence.stages)),
    orders_migrations: column(sequences, ({ actions }) => actions === 'migrations'),
    Stage: indexSet(stages),
    stage_vms: column(stages, cast.vmSet),
    latest_start: latest('latestStart'),
    latest_end: latest('latestEnd'),
    Convoy: indexSet(convoys),
    convoy_vms: column(convoys, (convoy) => cast.vmSet(convoy.vms)),
    convoy_post_copy: column(convoys, ({ postCopy }) => cast.vmSet(postCopy)),
  };
}

function decode(cast: Cast, output: Output): Step[] {
  const { problem, places } = cast;
  const steps: Step[] = [];
  cast.vms.forEach((vm, index) => {
    if (!cast.isFree(vm)) return;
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
    if (!cast.scope.switchable.has(place) || output.ends_powered[index] === isPowered(problem, place)) return;
    steps.push(switchAt(problem, output.switch_start[index], place));
  });
  return steps;
}

/** Nothing when the numbers are too large for the solvers. */
export function scheduleInstance(cast: Cast, aim: Aim): ScheduleInstance | undefined {
  const goal = aimData(cast, aim);
  if (!goal || !isCountable(cast)) return undefined;
  const berths = cast.vms.flatMap((vm) => cast.endPlaces(vm).map((place) => ({ vms: [vm], place })));
  return {
    model: 'schedule',
    data: { ...endStateData(cast, berths), ...goal, ...actionData(cast), ...networkData(cast), ...orderData(cast) },
    decode: (output) => decode(cast, output as Output),
  };
}
