import type { Cluster, Vm } from '../core/cluster.ts';
import type { LoopSettings } from '../core/loop-settings.ts';
import type { Violation } from '../core/plan.ts';
import { withDefaultRules } from '../rules/defaults.ts';
import { withEvictions, withHalfRunning, withJoining } from './duties.ts';
import type { ActionResult } from './execution.ts';
import type { JobLedger } from './job-ledger.ts';
import { Lender } from './lender.ts';
import type { ControllerOptions } from './round.ts';
import { Setbacks } from './setbacks.ts';
import type { Situation } from './situation.ts';
import { Smoother } from './smoothing.ts';
import { Whereabouts } from './whereabouts.ts';

export interface Assessment {
  readonly situation: Situation;
  /** True when some host is known to be over capacity. */
  readonly overloaded: boolean;
  /** When something that it rests on lapses. */
  readonly dueAtMs: number;
  /** For each running application, how many of its VMs wait for room. */
  readonly short: ReadonlyMap<string, number>;
}

export function unreachableHosts({ hosts }: Cluster): Set<string | undefined> {
  return new Set(hosts.filter((host) => host.state === 'unreachable').map((host) => host.name));
}

/** Turns an observation into the situation that a round decides on, with all that earlier rounds have taught. */
export class Assessor {
  readonly lender: Lender;
  /** What the last round could not mend. */
  standing: readonly Violation[] = [];
  private readonly whereabouts = new Whereabouts();
  private readonly setbacks = new Setbacks();
  private readonly smoother: Smoother;
  private readonly ledger: JobLedger;
  private readonly settings: LoopSettings;
  private readonly options: ControllerOptions;

  constructor(ledger: JobLedger, settings: LoopSettings, options: ControllerOptions) {
    this.ledger = ledger;
    this.settings = settings;
    this.options = options;
    this.lender = new Lender(options.memory?.ownerUse);
    this.smoother = new Smoother(settings);
  }

  /** `declaredCpu` is the demand expected of a VM that has just started. */
  record(result: ActionResult, declaredCpu?: number): void {
    const { action, status, endedAtMs } = result;
    this.whereabouts.record(result);
    this.setbacks.record(result);
    if (action.kind === 'start' && status === 'done') this.smoother.expect(action.vm, declaredCpu!, endedAtMs);
  }

  assess(observed: Cluster, nowMs: number, leftPaused: ReadonlySet<string>): Assessment {
    const { operatorGoal, epochMs = 0 } = this.options;
    const unreachable = unreachableHosts(observed);
    this.ledger.noteStopped(this.whereabouts.update(observed, unreachable, nowMs));
    const smoothed = this.smoother.smooth(observed, nowMs);
    const wary = this.setbacks.applyTo(this.lender.applyTo(smoothed.cluster, epochMs + nowMs), nowMs);
    const whyFrozen = (vm: Vm): string | undefined => {
      if (vm.frozen !== undefined) return `${vm.name} is frozen: ${vm.frozen}`;
      if (vm.migratingTo !== undefined) return `${vm.name} is migrating to ${vm.migratingTo}`;
      return unreachable.has(vm.host) ? `${vm.name} is on ${vm.host}, which is unreachable` : undefined;
    };
    const isPausedByHand = (vm: Vm): boolean => vm.paused === true && !leftPaused.has(vm.name);
    const { halfRunning, pending, growth, leaving, ...jobs } = this.ledger.assess(wary.cluster, nowMs, {
      whyFrozen,
      isPausedByHand,
    });

    const goal = operatorGoal?.() ?? {};
    const stops = Object.fromEntries(leaving.map((vm) => [vm, 'terminated' as const]));
    const bare: Situation = {
      ...jobs,
      nowSeconds: nowMs / 1000,
      operator: {
        ...goal,
        ...(leaving.length > 0 && { vms: { ...goal.vms, ...stops } }),
        rules: withDefaultRules([...(goal.rules ?? []), ...wary.rules]),
      },
      joining: new Map(),
      resting: this.whereabouts.movedAfter(nowMs - this.settings.restSeconds * 1000),
      standing: this.standing,
    };
    return {
      ...withJoining(withHalfRunning(withEvictions(bare), halfRunning), [...pending, ...growth]),
      overloaded: smoothed.overloaded.length > 0,
      dueAtMs: Math.min(smoothed.confirmAtMs, wary.lapseAtMs),
    };
  }
}
