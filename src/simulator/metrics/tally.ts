import type { LivePlan } from '../../controller/dispatch/operations.ts';
import type { Round } from '../../controller/round.ts';
import type { ActionRecord } from '../../controller/state/plan-record.ts';
import { sumOf } from '../../core/collections.ts';
import type { ActionKind } from '../../core/plan.ts';
import type { Scenario } from '../../rules/scenario.ts';
import type { Gauge } from './meter.ts';
import { type ActionResult, type ContextSwitch, jobMetrics, type JobRecord, type SimulationResult } from './result.ts';
import type { SimulatedCluster } from '../cluster/simulated-cluster.ts';
import { measuredFromSeconds } from '../workload/reshape.ts';

const MEGABITS_PER_GB = 8000;

type Figures = Omit<SimulationResult, 'policy' | 'seed' | 'ending'>;

/** Counts what the loop does during a simulation. */
export class Tally {
  private readonly actionsByKind = { start: 0, stop: 0, migrate: 0, suspend: 0, resume: 0, powerOn: 0, powerOff: 0 };
  private failedActions = 0;
  private rounds = 0;
  private contextSwitches = 0;
  private switchingSeconds = 0;
  /** A context switch counts from the start of its round, so that its time includes its planning. */
  private readonly decidedFromMs = new WeakMap<object, number>();

  /** From here on. */
  restart(): void {
    for (const kind of Object.keys(this.actionsByKind) as ActionKind[]) this.actionsByKind[kind] = 0;
    this.failedActions = this.rounds = this.contextSwitches = this.switchingSeconds = 0;
  }

  noteAction(action: ActionRecord): void {
    if (action.kind === 'fence' || 'copy' in action) return;
    if (action.status === 'done') this.actionsByKind[action.kind]++;
    else if (action.status === 'failed') this.failedActions++;
  }

  noteRound({ proposal, startedAtMs }: Round): void {
    if (proposal) this.decidedFromMs.set(proposal, startedAtMs);
    this.rounds++;
  }

  /** Returns the plan's context switch, if it is one of the policy's. */
  notePlan({ proposal, proposedAtMs, rows }: LivePlan, nowMs: number): ContextSwitch | undefined {
    if (!proposal) return undefined;
    this.contextSwitches++;
    const atMs = this.decidedFromMs.get(proposal) ?? proposedAtMs;
    this.switchingSeconds += (nowMs - atMs) / 1000;
    const results = rows.map(({ action: { status, message }, startedAtMs, endedAtMs }, index) => ({
      action: proposal.plan.actions[index],
      status: status as ActionResult['status'],
      message,
      startedAtMs,
      endedAtMs: endedAtMs!,
    }));
    return { ...proposal, atSeconds: atMs / 1000, endSeconds: nowMs / 1000, results };
  }

  figures(scenario: Scenario, cluster: SimulatedCluster, records: JobRecord[], simulatedSeconds: number): Figures {
    const { signals, warmUpSeconds } = scenario;
    const fromSeconds = measuredFromSeconds(scenario);
    const measuredSeconds = Math.max(0, simulatedSeconds - fromSeconds);
    const jobRecords = records.map((job) => (job.submitSeconds < fromSeconds ? { ...job, warmUp: true } : job));
    const counted = jobRecords.filter(({ warmUp }) => !warmUp);
    const { meter, memoryOvercommits, doubleStarts } = cluster;
    // A run may be cut short before there is anything to measure.
    const total = (gauge: Gauge): number => (measuredSeconds > 0 ? meter.total(gauge) : 0);
    const share = (used: number, resource: 'cpu' | 'memoryMiB'): number =>
      used && used / (measuredSeconds * sumOf(scenario.cluster.hosts, (host) => host[resource]));
    const firstSubmit = counted.find(({ outcome }) => outcome !== 'skipped')?.submitSeconds;
    const lastEnd = counted.reduce((latest, { endSeconds = 0 }) => Math.max(latest, endSeconds), 0);
    const overloadedHostSeconds = total('hostsOverloaded');
    return {
      simulatedSeconds,
      measuredSeconds,
      makespanSeconds: firstSubmit === undefined ? measuredSeconds : Math.max(0, lastEnd - firstSubmit),
      jobs: jobMetrics(counted, warmUpSeconds ? 0 : (scenario.unusableRecords ?? 0)),
      actions: sumOf(Object.values(this.actionsByKind), (count) => count),
      actionsByKind: { ...this.actionsByKind },
      failedActions: this.failedActions,
      rounds: this.rounds,
      contextSwitches: this.contextSwitches,
      meanSwitchSeconds: this.switchingSeconds / Math.max(1, this.contextSwitches),
      utilisation: {
        cpu: share(total('cpuUsed'), 'cpu'),
        memory: share(total('memoryUsedMiB'), 'memoryMiB'),
      },
      energyKWh: total('watts') / 3.6e6,
      ...(signals?.price && { energyCost: total('costPerHour') / 3600 }),
      ...(signals?.carbon && { carbonKg: total('carbonGramsPerHour') / 3.6e6 }),
      finalWatts: meter.level('watts'),
      ...(signals && { signals }),
      trafficGB: total('trafficMbps') / MEGABITS_PER_GB,
      unservedTrafficShare: total('trafficDemandMbps') && 1 - total('trafficMbps') / total('trafficDemandMbps'),
      poweredHostSeconds: total('hostsPowered'),
      overloadedHostSeconds,
      unservedCoreSeconds: overloadedHostSeconds && Math.max(0, total('cpuDemand') - total('cpuUsed')),
      memoryOvercommits,
      doubleStarts,
      placement: cluster.placement(),
      jobRecords,
    };
  }
}
