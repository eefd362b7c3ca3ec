import type { Cluster, Vm } from '../../core/cluster.ts';
import { InputError } from '../../core/input-error.ts';
import type { Action } from '../../core/plan.ts';
import type { Explanation, PlanOptions, PlanResult } from '../../planner/options.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { brief, unknown } from '../../rules/fault.ts';
import type { Goal } from '../../rules/goal.ts';
import type { DrainFlags } from './options.ts';
import { planMaintenance } from './overload.ts';
import type { Intent } from './session.ts';

const CHOICES = ['copy-storage', 'restart', 'shut-down'] as const;
/** Seconds of cost that it is worth to spare a VM a second move. */
const SECOND_MOVE_WEIGHT = 60;

export function checkNames(cluster: Cluster, hosts: readonly string[], flags: DrainFlags): void {
  const check = (kind: string, names: readonly string[], items: readonly { name: string }[]): void => {
    const known = new Set(items.map(({ name }) => name));
    const odd = names.find((name) => !known.has(name));
    if (odd !== undefined) throw new InputError(unknown(kind, odd, known));
  };
  check('host', hosts, cluster.hosts);
  const chosen = CHOICES.flatMap((choice) => [...new Set(flags[choice])]);
  check('VM', chosen, cluster.vms);
  const twice = chosen.find((name, index) => chosen.indexOf(name) < index);
  if (twice !== undefined) throw new InputError(`Choose one of --${CHOICES.join(', --')} for ${twice}.`);
}

/** Empties hosts of every VM that can leave, in the way that the operator chose for it. */
export class Evacuation implements Intent {
  readonly quietWhenEmpty = true;
  /** As of the last plan, why each VM that stays does so. */
  readonly staying = new Map<string, string>();
  /** The VMs that a plan shuts down, and their hosts. */
  readonly shutDown = new Map<string, string>();
  /** One of those stays for a passing reason, such as a failure, so that nothing is proved impossible. */
  leavesFrozen = false;
  readonly #hosts: readonly string[];
  readonly #flags: DrainFlags;
  readonly #preferred: readonly string[];

  /** `preferred` are the hosts that will not be drained later. */
  constructor(hosts: readonly string[], flags: DrainFlags, preferred: readonly string[] = []) {
    this.#hosts = hosts;
    this.#flags = flags;
    this.#preferred = preferred;
  }

  task(observed: Cluster): { cluster: Cluster; goal: Goal } {
    const flags = this.#flags;
    const hosts = this.#hosts;
    const elsewhere = new Set(
      observed.hosts.filter(({ name }) => !hosts.includes(name)).flatMap(({ storage = [] }) => storage),
    );
    const stops: string[] = [];
    const leaving: string[] = [];
    this.staying.clear();

    const vms = observed.vms.map((vm): Vm => {
      const { name, state, host, frozen, migratingTo, migrationMethod } = vm;
      if (state !== 'running') return vm;
      // Making room is not worth a bystander's reboot, or a copy of its disks.
      if (!hosts.includes(host!)) return (migrationMethod ?? 'live') === 'live' ? vm : { ...vm, migratable: false };
      const stay = (reason: string): Vm => (this.staying.set(name, reason), vm);
      if (frozen !== undefined || migratingTo !== undefined) return stay(frozen ?? `it is migrating to ${migratingTo}`);
      if (flags['shut-down']?.includes(name)) {
        stops.push(name);
        this.shutDown.set(name, host!);
        return vm;
      }
      if (vm.migratable === false) {
        return stay(
          `it is pinned${vm.pinnedBy ? ` by ${vm.pinnedBy}` : ''}. ${migrationMethod ? 'Only --shut-down is left.' : 'Choose --shut-down for it, or --copy-storage or --restart if it can move so.'}`,
        );
      }
      const local = vm.storage?.filter((storage) => !elsewhere.has(storage)) ?? [];
      if (local.length > 0 && migrationMethod !== 'copyStorage' && !flags['copy-all-storage']) {
        return stay(`its storage is local (${local.join(', ')}). Choose --copy-storage or --shut-down for it.`);
      }
      leaving.push(name);
      return local.length > 0 ? { ...vm, migrationMethod: 'copyStorage' } : vm;
    });

    this.leavesFrozen = vms.some(
      ({ name, frozen, migratingTo }) => this.staying.has(name) && Boolean(frozen ?? migratingTo),
    );
    const others = vms.filter(({ name }) => !this.staying.has(name)).map(({ name }) => name);
    const rule: Rule = this.staying.size === 0 ? { drain: hosts } : { ban: { vms: others, hosts } };
    const prefers = this.#preferred.length > 0 && leaving.length > 0;
    const goal: Goal = {
      vms: Object.fromEntries(stops.map((name) => [name, 'waiting'])),
      rules: others.length > 0 ? [rule] : [],
      preferences: prefers ? [{ vms: leaving, hosts: this.#preferred, weight: SECOND_MOVE_WEIGHT }] : [],
    };
    return { cluster: { ...observed, vms }, goal };
  }

  remarks(): string[] {
    return [...this.staying].map(([vm, reason]) => `${vm} is left running: ${reason}`);
  }

  async search(cluster: Cluster, goal: Goal, options: PlanOptions): Promise<PlanResult> {
    const found = await planMaintenance(cluster, goal, options, this.#flags['allow-cpu-overload']);
    const result = found.outcome === 'planned' ? found : { ...found, explanation: this.#inOwnWords(found.explanation) };
    if (!result.plan) return result;
    const reworded = (action: Action): Action =>
      action.kind === 'migrate' && this.#hosts.includes(action.from)
        ? { ...action, reason: `${action.from} is drained` }
        : action;
    return { ...result, plan: { ...result.plan, actions: result.plan.actions.map(reworded) } };
  }

  /** Where some VMs stay, the planner was given the drain as a ban on all the others. */
  #inOwnWords(explanation: Explanation): Explanation {
    const hosts = brief(this.#hosts);
    const reworded = (text: string): string =>
      text.replace(/ban\([^;()]*; ([^()]*)\)/g, (ban, from) => (from === hosts ? `drain(${hosts})` : ban));
    const { summary, rules, remedies } = explanation;
    return { ...explanation, summary: reworded(summary), rules: rules.map(reworded), remedies: remedies.map(reworded) };
  }
}
