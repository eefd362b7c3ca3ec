/** Decides which of the rows whose prerequisites are done may start now, which wait, and which have gone stale. */
import type { Cluster, Vm } from '../../core/cluster.ts';
import type { Change } from '../../core/plan.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { isLive, type Observation } from '../observe/observation.ts';
import type { Step } from '../state/plan-record.ts';
import { describeStep, hasBegun, type OperationRow, placesOf, switchedJobOf, switchesOf, vmOf } from './operations.ts';
import { whyNotReady } from './preconditions.ts';
import { afterSteps, duringSteps } from './projection.ts';
import { type Candidate, findObstacles } from './recheck.ts';

/** Rows that start together. */
export type Unit = readonly OperationRow[];

export interface Hindrance {
  readonly message: string;
  /** False when it will pass once other operations have ended. */
  readonly isStale: boolean;
}

export interface GateInput {
  readonly observation: Observation;
  readonly vmNamed: (name: string) => Vm | undefined;
  /** What is under way, others' migrations included. */
  readonly running: readonly Step[];
  /** That, and then the queued steps of the approved plans that are older than this one. */
  readonly stepsAhead: (plan: number) => readonly Step[];
  /**
   * The cluster as plans see it, and the rules in force, those of the jobs of `subjects` included. It may leave out all
   * but `hosts` where no rule reaches further.
   */
  readonly constrain: (
    cluster: Cluster,
    subjects: ReadonlySet<string>,
    hosts: ReadonlySet<string>,
  ) => { cluster: Cluster; rules: readonly Rule[] };
}

const takesRoom = ({ kind }: Step): boolean => ['start', 'resume', 'migrate', 'suspend'].includes(kind);

function candidateOf(unit: Unit): Candidate {
  const [row] = unit;
  const { cpuExceededInPassing, allowsCpuOverload, origin } = row.plan.record;
  const job = switchedJobOf(row);
  // A job that has begun to start, or that others were suspended for, is not given up over a swing in demand.
  const isCommitted = job !== undefined && [...switchesOf(row.plan).values()].some((rows) => rows.some(hasBegun));
  const mayExceedCpu = cpuExceededInPassing || allowsCpuOverload === true || origin === 'checkpoint' || isCommitted;
  return { changes: unit.map(({ action }) => action as Change), mayExceedCpu };
}

function whyNotOff(host: string, { cluster }: Observation, running: readonly Step[]): string | undefined {
  const tenant = cluster.vms.find((vm) => isLive(vm) && (vm.host === host || vm.migratingTo === host));
  const user = running.find((step) => placesOf(step).includes(host));
  return tenant ? `${host} holds ${tenant.name}` : user && `${host} is needed to ${describeStep(user)}`;
}

/** The units that may not start. Earlier ones have the first claim to room. */
export function findHindrances(units: readonly Unit[], input: GateInput): Map<Unit, Hindrance> {
  const { observation, vmNamed, running, stepsAhead } = input;
  const hindrances = new Map<Unit, Hindrance>();
  const busy = new Map(running.map((step) => [vmOf(step) ?? `host ${placesOf(step)[0]}`, step]));
  const candidates = new Map<Candidate, Unit>();
  for (const unit of units) {
    for (const { action } of unit) {
      const vm = vmOf(action);
      const rival = [vm, ...placesOf(action).map((host) => `host ${host}`)].map((key) => busy.get(key!)).find(Boolean);
      const why =
        whyNotReady(action, vmNamed(vm!), observation) ??
        (action.kind === 'powerOff' ? whyNotOff(action.host, observation, running) : undefined);
      if (rival) hindrances.set(unit, { message: `it waits for: ${describeStep(rival)}`, isStale: false });
      else if (why !== undefined) hindrances.set(unit, { message: why, isStale: true });
    }
    if (hindrances.has(unit)) continue;
    for (const { action } of unit) busy.set(vmOf(action) ?? `host ${placesOf(action)[0]}`, action);
    if (takesRoom(unit[0].action)) candidates.set(candidateOf(unit), unit);
  }

  const judge = (base: Cluster, migrations: readonly Change[], some: readonly Candidate[]) => {
    const changes = some.flatMap((candidate) => candidate.changes);
    const subjects = new Set(changes.map((change) => vmOf(change)!));
    const unborn = [...subjects].flatMap((name) => (observation.vms.has(name) ? [] : vmNamed(name)!));
    const hosts = new Set([...changes, ...migrations].flatMap(placesOf));
    const { cluster, rules } = input.constrain({ ...base, vms: base.vms.concat(unborn) }, subjects, hosts);
    return findObstacles(cluster, rules, migrations, some);
  };
  if (candidates.size === 0) return hindrances;
  const migrations = running.filter((step): step is Change => step.kind === 'migrate');
  const obstacles = judge(duringSteps(observation.cluster, running, vmNamed), migrations, [...candidates.keys()]);
  const plans = new Set<number>();
  for (const [candidate, { message, isPace }] of obstacles) {
    const unit = candidates.get(candidate)!;
    hindrances.set(unit, { message, isStale: false });
    if (!isPace) plans.add(unit[0].plan.record.id);
  }

  // What lacks room now may still have it once the operations ahead of it have ended.
  const starting = units.filter((unit) => !hindrances.has(unit)).flatMap((unit) => unit.map(({ action }) => action));
  for (const plan of plans) {
    const blocked = [...obstacles]
      .filter(([candidate, { isPace }]) => !isPace && candidates.get(candidate)![0].plan.record.id === plan)
      .map(([candidate]) => candidate);
    const own = new Set(blocked.flatMap(({ changes }) => changes.map(vmOf)));
    const ahead = [...starting, ...stepsAhead(plan)].filter((step) => !own.has(vmOf(step)));
    for (const [candidate, { message, isPace }] of judge(afterSteps(observation.cluster, ahead, vmNamed), [], blocked))
      if (!isPace) hindrances.set(candidates.get(candidate)!, { message, isStale: true });
  }
  return hindrances;
}
