import type { LivePlan } from '../../controller/dispatch/operations.ts';
import type { Round } from '../../controller/round.ts';
import type { ActionRecord } from '../../controller/state/plan-record.ts';
import { sumOf } from '../../core/collections.ts';
import type { Scenario } from '../../rules/scenario.ts';
import { type ActionResult, type ContextSwitch, jobMetrics, type JobRecord, type SimulationResult } from './result.ts';
import type { SimulatedCluster } from '../cluster/simulated-cluster.ts';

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

  figures(scenario: Scenario, cluster: SimulatedCluster, jobRecords: JobRecord[], simulatedSeconds: number): Figures {
    const { meter, memoryOvercommits, doubleStarts } = cluster;
    const share = (used: number, resource: 'cpu' | 'memoryMiB'): number =>
      used && used / (simulatedSeconds * sumOf(scenario.cluster.hosts, (host) => host[resource]));
    const firstSubmit = jobRecords.find(({ outcome }) => outcome !== 'skipped')?.submitSeconds;
    const lastEnd = jobRecords.reduce((latest, { endSeconds = 0 }) => Math.max(latest, endSeconds), 0);
    const overloadedHostSeconds = meter.total('hostsOverloaded');
    return {
      simulatedSeconds,
      makespanSeconds: firstSubmit === undefined ? simulatedSeconds : Math.max(0, lastEnd - firstSubmit),
      jobs: jobMetrics(jobRecords, scenario.unusableRecords ?? 0),
      actions: sumOf(Object.values(this.actionsByKind), (count) => count),
      actionsByKind: { ...this.actionsByKind },
      failedActions: this.failedActions,
      rounds: this.rounds,
      contextSwitches: this.contextSwitches,
      meanSwitchSeconds: this.switchingSeconds / Math.max(1, this.contextSwitches),
      utilisation: {
        cpu: share(meter.total('cpuUsed'), 'cpu'),
        memory: share(meter.total('memoryUsedMiB'), 'memoryMiB'),
      },
      energyKWh: meter.total('watts') / 3.6e6,
      poweredHostSeconds: meter.total('hostsPowered'),
      overloadedHostSeconds,
      unservedCoreSeconds: overloadedHostSeconds && Math.max(0, meter.total('cpuDemand') - meter.total('cpuUsed')),
      memoryOvercommits,
      doubleStarts,
      placement: cluster.placement(),
      jobRecords,
    };
  }
}
