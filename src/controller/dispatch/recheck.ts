/** Has the checker judge operations that are about to start, on the cluster as it is now. */
import { checkPlan } from '../../check/check-plan.ts';
import type { Cluster, Vm, VmState } from '../../core/cluster.ts';
import { InputError } from '../../core/input-error.ts';
import type { Action, Change, Violation } from '../../core/plan.ts';
import type { Primitive } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { compile } from '../../rules/compile.ts';
import { describeStep, placesOf, vmOf } from './operations.ts';

/** Demand drifts between planning and starting. A host that would be this much over its CPU is another matter. */
const CPU_TOLERANCE = 1.1;
/** Longer than any start time, so that all the operations overlap. */
const FAR_END = 2 ** 30;
/** These are about estimates, a plan's own order or its end, on which a start by itself has no bearing. */
const NOT_OF_STARTS = new Set<Primitive['kind']>(['order', 'timeWindow', 'synchronised', 'failover', 'migrationLimit']);

/** Operations that start together or not at all. */
export interface Candidate {
  readonly changes: readonly Change[];
  /** True when running it matters more than the CPU that it lacks. */
  readonly mayExceedCpu: boolean;
}

function wantedBy(change: Change): VmState {
  if (change.kind === 'stop') return change.leaves;
  return change.kind === 'suspend' ? 'sleeping' : 'running';
}

function problemOf(cluster: Cluster, rules: readonly Rule[], candidates: readonly Candidate[]): Problem {
  const edits = new Map<string, Partial<Vm>>();
  const wanted: [string, VmState][] = [];
  for (const { changes, mayExceedCpu } of candidates) {
    for (const change of changes) {
      if (!('vm' in change)) continue;
      if (change.kind !== 'migrate') wanted.push([change.vm, wantedBy(change)]);
      const migrationMethod = change.kind === 'migrate' ? change.method : undefined;
      if (mayExceedCpu || migrationMethod)
        edits.set(change.vm, { ...(mayExceedCpu && { cpu: 0 }), ...(migrationMethod && { migrationMethod }) });
    }
  }
  const vms =
    edits.size === 0
      ? cluster.vms
      : cluster.vms.map((vm) => (edits.has(vm.name) ? { ...vm, ...edits.get(vm.name) } : vm));
  const problem = compile({ ...cluster, vms }, { vms: Object.fromEntries(wanted), rules }, 'cost', { live: true });
  const resources = problem.resources.map((resource) =>
    resource.elastic
      ? { ...resource, capacity: resource.capacity.map((cpu) => Math.floor(cpu * CPU_TOLERANCE)) }
      : resource,
  );
  return { ...problem, resources, jobs: [] };
}

/** The checker blames the first step that overfills anything, so the others are judged again without it. */
function sift(
  problem: Problem,
  running: readonly Change[],
  candidates: readonly Candidate[],
  blame: (candidate: Candidate, message: string) => void,
): void {
  let [fixed, left] = [running, candidates];
  while (left.length > 0) {
    const actions: Action[] = [];
    const add = (change: Change, start: number): unknown =>
      actions.push({ ...change, id: String(actions.length), start, end: FAR_END, after: [], reason: '' });
    for (const change of fixed) add(change, 0);
    left.forEach(({ changes }, index) => changes.forEach((change) => add(change, index + 1)));
    const faults = new Map<string, Violation>();
    for (const violation of checkPlan(problem, { actions, barriers: [] }, { timesOnly: true })) {
      const subject = violation.vms.length > 0 && violation.when === 'during' ? violation.vms[0] : undefined;
      if (subject !== undefined && violation.rule !== 'duration') faults.set(subject, violation);
    }
    // What is running already may be over a limit. It then keeps others off its hosts, and is judged no further.
    const crowded = fixed.filter((change) => faults.has(vmOf(change)!));
    const passed = left.filter((candidate) => {
      for (const change of candidate.changes) {
        const rival = crowded.find((other) => placesOf(other).some((host) => placesOf(change).includes(host)));
        const fault = faults.get(vmOf(rival ?? change)!);
        if (!fault) continue;
        const detail = rival ? '' : `: ${fault.message.replace(/ at \d+ s /, ' ')}`;
        blame(candidate, `${fault.rule} does not allow it${rival ? ` beside: ${describeStep(rival)}` : detail}`);
        return false;
      }
      return true;
    });
    if (passed.length === left.length && crowded.length === 0) return;
    [fixed, left] = [fixed.filter((change) => !crowded.includes(change)), passed];
  }
}

export interface Obstacle {
  readonly message: string;
  /** True when only the limits on migrations at once stand in the way. */
  readonly isPace: boolean;
}

/**
 * What keeps each candidate from starting, for every resource and rule. Earlier candidates go first. The cluster holds
 * the room of all that is running, and `migrations` are those that take slots and bandwidth, from their sources.
 */
export function findObstacles(
  cluster: Cluster,
  rules: readonly Rule[],
  migrations: readonly Change[],
  candidates: readonly Candidate[],
): Map<Candidate, Obstacle> {
  const obstacles = new Map<Candidate, Obstacle>();
  let problem: Problem;
  try {
    problem = problemOf(cluster, rules, candidates);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    if (candidates.length === 1) return obstacles.set(candidates[0], { message: error.message, isPace: false });
    // A rule wants one of their VMs in another state. The others are judged without those.
    for (const one of candidates) for (const entry of findObstacles(cluster, rules, [], [one])) obstacles.set(...entry);
    const others = candidates.filter((candidate) => !obstacles.has(candidate));
    if (others.length === candidates.length) throw error;
    return new Map([...obstacles, ...(others.length > 0 ? findObstacles(cluster, rules, migrations, others) : [])]);
  }
  const { primitives, network } = problem;
  const ofRoom = primitives.filter(({ kind }) => !NOT_OF_STARTS.has(kind));
  sift(
    { ...problem, primitives: ofRoom, network: { ...network, linkMbps: [] } },
    [],
    candidates,
    (candidate, message) => obstacles.set(candidate, { message, isPace: false }),
  );
  const migrating = candidates.filter((each) => each.changes[0].kind === 'migrate' && !obstacles.has(each));
  const ofPace = primitives.filter(({ kind }) => kind === 'migrationLimit');
  sift({ ...problem, primitives: ofPace, resources: [] }, migrations, migrating, (candidate, message) =>
    obstacles.set(candidate, { message, isPace: true }),
  );
  return obstacles;
}
