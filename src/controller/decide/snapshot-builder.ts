import { checkPlan } from '../../check/check-plan.ts';
import type { Cluster, Host, Job, Vm } from '../../core/cluster.ts';
import { isScoped } from '../../core/groups.ts';
import type { Violation } from '../../core/plan.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { compile } from '../../rules/compile.ts';
import { withDefaultRules } from '../../rules/defaults.ts';
import { type Context, Refusal } from '../context.ts';
import type { Approval } from '../dispatch/approval.ts';
import type { Avoidance, FailureBackoff } from '../dispatch/backoff.ts';
import { targetOf } from '../dispatch/operations.ts';
import { afterSteps, type FixedStep } from '../dispatch/projection.ts';
import type { GateInput } from '../dispatch/start-gate.ts';
import type { OperationTable } from '../dispatch/table.ts';
import type { JobTracker } from '../jobs/job-tracker.ts';
import type { Busy } from '../jobs/tracked-job.ts';
import { Lender } from '../observe/lending.ts';
import type { Observation } from '../observe/observation.ts';
import type { Observer } from '../observe/observer.ts';
import { Smoother } from '../observe/smoothing.ts';
import type { RuleStore } from '../rule-store.ts';
import { withMarkedHeld } from '../vms/needs-approval.ts';
import { withEvictions, withHalfRunning, withJoining } from './forced-transitions.ts';
import { onlyPaces } from './policy-context.ts';
import type { SchedulingSnapshot } from './snapshot.ts';

export interface Assessment {
  readonly snapshot: SchedulingSnapshot;
  /** True when some host is known to be over capacity. */
  readonly overloaded: boolean;
  /** When something that it rests on lapses. */
  readonly dueAtMs: number;
  /** For each running application, how many of its VMs wait for room. */
  readonly short: ReadonlyMap<string, number>;
  /** What is avoided because it has failed. The bans are among the snapshot's rules. */
  readonly avoidance: Avoidance;
}

export interface SnapshotParts {
  readonly observer: Observer;
  readonly table: OperationTable;
  readonly tracker: JobTracker;
  readonly backoff: FailureBackoff;
  readonly rules: RuleStore;
  readonly approval: Approval;
}

/** For an operator's request, which goes by measured demand and its own failures, and changes no job unasked. */
export interface RequestView {
  readonly sinceMs: number;
  /** The hosts that it drains. */
  readonly hosts: readonly string[];
  /** True for a standing drain, whose rejected plans stay rejected. */
  readonly heedsRejections: boolean;
}

function busyJobs(fixed: readonly FixedStep[], nowMs: number): Map<string, Busy> {
  const busy = new Map<string, Busy>();
  for (const { row, secondsLeft } of fixed) {
    if (row?.action.job === undefined || row.action.kind === 'migrate') continue;
    const { target, endsAtMs = 0 } = busy.get(row.action.job) ?? {};
    busy.set(row.action.job, {
      target: targetOf(row) ?? target,
      endsAtMs: Math.max(endsAtMs, nowMs + 1000 * secondsLeft),
    });
  }
  return busy;
}

/** Making room is not worth a VM's reboot, or a copy of its disks. Only a rule that it breaks moves such a VM. */
function withBystandersPinned(cluster: Cluster, rules: readonly Rule[]): Cluster {
  const isCostly = ({ state, migrationMethod = 'live' }: Vm): boolean =>
    state === 'running' && migrationMethod !== 'live';
  if (!cluster.vms.some(isCostly)) return cluster;
  const problem = compile(cluster, { rules }, 'cost', { live: true });
  const atFault = new Set(
    checkPlan({ ...problem, resources: [] }, { actions: [], barriers: [] }).flatMap(({ vms }) => vms),
  );
  return {
    ...cluster,
    vms: cluster.vms.map((vm) => (isCostly(vm) && !atFault.has(vm.name) ? pinnedAsBystander(vm) : vm)),
  };
}

export const pinnedAsBystander = (vm: Vm): Vm => ({
  ...vm,
  migratable: false,
  pinnedBy:
    vm.migrationMethod === 'restart' ? 'the reboot that moving it takes' : 'the copy of its disks that moving it takes',
});

/** Turns an observation into the snapshot that is decided on, with all that the engine knows besides. */
export class SnapshotBuilder {
  readonly lender = new Lender();
  readonly smoother: Smoother;
  /** What the last round could not mend. */
  unresolvedViolations: readonly Violation[] = [];
  private readonly context: Context;
  private readonly parts: SnapshotParts;
  private readonly epochMs: number;

  /** `epochMs` is the date at which the clock reads zero. */
  constructor(context: Context, parts: SnapshotParts, epochMs = 0) {
    this.context = context;
    this.parts = parts;
    this.epochMs = epochMs;
    this.smoother = new Smoother(() => context.settings());
  }

  /** The snapshot shows the cluster as it will be after the fixed steps. `asksApproval` is for a plan that a person is to see first. */
  build(
    observation: Observation,
    fixed: readonly FixedStep[],
    request?: RequestView,
    asksApproval = false,
  ): Assessment {
    const { observer, tracker, backoff, rules } = this.parts;
    const { state, clock } = this.context;
    // Building settles the jobs' states, and how their VMs have stopped is not taken in before then.
    if (state.single('restored')) throw new Refusal(409, 'a backup was restored, and awaits "vmshift accept"');
    const nowMs = clock.nowMs();
    const { approval } = this.parts;
    const { smoother } = this;
    smoother.update(observation.cluster, nowMs);
    const vmNamed = (name: string): Vm | undefined => {
      const vm = observation.vms.get(name);
      return vm ? tracker.completed(vm) : tracker.declared(name);
    };
    const projected = afterSteps(
      observation.cluster,
      fixed.map(({ step }) => step),
      vmNamed,
    );
    const smoothed = request ? smoother.averaged(projected) : smoother.smooth(projected, nowMs, true);
    const closed = this.closedHosts(observation);
    let cluster = this.lender.applyTo(smoothed.cluster, this.epochMs + nowMs);
    if (request) for (const { name, takenBack } of cluster.hosts) if (takenBack) closed.add(name);
    cluster = this.withHostsGuarded(cluster, new Set([...closed, ...(request?.hosts ?? [])]), request !== undefined);
    if (!asksApproval && this.context.mode() === 'auto') cluster = withMarkedHeld(cluster, request !== undefined);
    const allowed =
      request && !request.heedsRejections ? { cluster, lapseAtMs: Infinity } : approval.withoutRejected(cluster);
    const avoidance = request
      ? backoff.avoidSince(allowed.cluster, request.sinceMs)
      : backoff.avoidRecent(allowed.cluster, nowMs);

    const { unreachable } = observation;
    const offForGood = new Set<string | undefined>();
    for (const host of cluster.hosts)
      if (host.state === 'offline' && host.powerControl === false) offForGood.add(host.name);
    const paused = state.table('paused');
    const whyFrozen = (vm: Vm): string | undefined => {
      if (vm.frozen !== undefined) return `${vm.name} is left alone: ${vm.frozen}`;
      if (vm.migratingTo !== undefined) return `${vm.name} is migrating to ${vm.migratingTo}`;
      if (vm.state === 'sleeping' && offForGood.has(vm.host))
        return `the image of ${vm.name} is on ${vm.host}, which is off`;
      return unreachable.has(vm.host) ? `${vm.name} is on ${vm.host}, which is unreachable` : undefined;
    };
    const { halfRunning, pending, growth, leaving, ...jobs } = tracker.assess(avoidance.cluster, nowMs, {
      whyFrozen,
      isPausedByHand: (vm) => vm.paused === true && !paused.has(vm.name),
      rejected: state.table('rejectedJobs'),
      busy: busyJobs(fixed, nowMs),
    });

    const { wishes = {} } = this.context.setup();
    const stops = Object.fromEntries(leaving.map((vm) => [vm, 'terminated' as const]));
    const operator = withDefaultRules([...rules.inForce(), ...avoidance.bans.map(({ rule }) => rule)]);
    const moved = observer.vms.movedAfter(nowMs - this.context.settings().restSeconds * 1000);
    const bare: SchedulingSnapshot = {
      ...jobs,
      nowSeconds: nowMs / 1000,
      operator: request
        ? { rules: operator }
        : { ...wishes, ...(leaving.length > 0 && { vms: { ...wishes.vms, ...stops } }), rules: operator },
      closed: [...closed].filter((host) => !request?.hosts.includes(host)),
      joining: new Map(),
      resting: [...moved, ...fixed.flatMap(({ step }) => (step.kind === 'migrate' ? step.vm : []))],
      unresolvedViolations: this.unresolvedViolations,
    };
    const dueAtMs = Math.min(smoothed.confirmAtMs, avoidance.lapseAtMs, allowed.lapseAtMs);
    const common = { overloaded: smoothed.overloaded.length > 0, dueAtMs, avoidance };
    if (request) return { snapshot: { ...bare, forcedTransitions: new Map() }, short: new Map(), ...common };
    const settled = { ...bare, cluster: withBystandersPinned(bare.cluster, operator) };
    return { ...withJoining(withHalfRunning(withEvictions(settled), halfRunning), [...pending, ...growth]), ...common };
  }

  /** The cluster and the rules by which a start is rechecked. */
  readonly constrain: GateInput['constrain'] = (whole, subjects, hosts) => {
    const { tracker, rules: store } = this.parts;
    const { state, clock } = this.context;
    const paces = [...this.parts.table.plans.values()].flatMap((plan) => (plan.isApproved && plan.record.paces) || []);
    const rules = [...withDefaultRules([...store.inForce(), ...paces])];
    const jobs = new Map<string, Job>(whole.jobs?.map((job) => [job.name, job]));
    let vms = whole.vms.filter((vm) => vm.state !== 'waiting' || subjects.has(vm.name));
    for (const name of new Set(
      vms.flatMap((vm) => (vm.state === 'running' || subjects.has(vm.name) ? (tracker.jobOf(vm.name) ?? []) : [])),
    )) {
      const { within, hostLabels, groups, rules: own = [] } = tracker.termsOf(name) ?? {};
      if (within ?? hostLabels ?? groups) jobs.set(name, { name, within, hostLabels, groups });
      rules.push(...own);
    }
    let cluster = whole;
    if (rules.every(onlyPaces) && ![...jobs.values()].some(isScoped) && !whole.links?.length) {
      const isNear = (vm: Vm): boolean =>
        subjects.has(vm.name) || hosts.has((vm.store ?? vm.host)!) || hosts.has(vm.migratingTo!);
      vms = vms.filter(isNear);
      const near = new Set([...hosts, ...vms.flatMap(({ host, migratingTo }) => [host, migratingTo])]);
      cluster = { ...whole, hosts: whole.hosts.filter(({ name }) => near.has(name)) };
    }
    const drained = cluster.hosts.filter(({ name }) => state.table('drains').has(name));
    rules.push(...drained.map(({ name }) => ({ drain: name })));
    vms = vms.map(tracker.completed);
    const present = new Set(vms.map(({ job }) => job));
    cluster = {
      ...cluster,
      vms,
      jobs: [...jobs.values()].filter(({ name }) => present.has(name)).map((job) => ({ ...job, after: undefined })),
    };
    const nowMs = clock.nowMs();
    return {
      cluster: this.lender.applyTo(this.smoother.smooth(cluster, nowMs, false).cluster, this.epochMs + nowMs),
      rules,
    };
  };

  /** Those in maintenance, and those whose drain awaits an operator's yes. */
  private closedHosts({ hosts }: Observation): Set<string> {
    const asked = [...this.parts.table.plans.values()].flatMap(({ record }) => record.maintenance?.hosts ?? []);
    return new Set([...this.context.state.table('drains').keys(), ...asked].filter((host) => hosts.has(host)));
  }

  /** No image goes to a host that is to be rebooted. A fenced host has failed, and is for whoever mends it to power on. */
  private withHostsGuarded(cluster: Cluster, closed: ReadonlySet<string>, leavesLentHosts: boolean): Cluster {
    const { fenced } = this.parts.observer.hosts;
    if (closed.size + fenced.length === 0) return cluster;
    const guarded = (host: Host): Host => {
      if (fenced.includes(host.name)) return { ...host, powerControl: false };
      if (!closed.has(host.name)) return host;
      const images = cluster.vms.filter((vm) => vm.state === 'sleeping' && vm.host === host.name);
      const imageCapacityMiB = images.reduce((sum, vm) => sum + vm.memoryMiB, 0);
      return { ...host, imageCapacityMiB, ...(leavesLentHosts && { takenBack: undefined }) };
    };
    return { ...cluster, hosts: cluster.hosts.map(guarded) };
  }
}
