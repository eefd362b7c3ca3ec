import type { Cluster, Vm } from '../core/cluster.ts';
import { InputError } from '../core/input-error.ts';
import type { BentRule } from '../core/plan.ts';
import { partsOf, type Rule } from '../rules/catalogue.ts';
import { compile } from '../rules/compile.ts';
import { kindOf } from '../rules/define.ts';
import { shown } from '../rules/input/fault.ts';
import { type Context, type Identity, type Mode, Refusal } from './context.ts';
import { declared } from './jobs/submission.ts';
import type { Observation } from './observe/observation.ts';
import type { Observer } from './observe/observer.ts';
import { bentAmong, faultIn } from './rule-status.ts';
import type { Change } from './state/records.ts';

export interface ListedRule {
  /** Only a rule that was added through the API has one. */
  readonly name?: string;
  readonly source: 'config' | 'api' | 'maintenance';
  readonly rule: Rule;
  /** The VMs and hosts that it names and the cluster lacks, for which it does nothing. */
  readonly unknown?: string[];
  /** How a soft rule fails to hold just now. */
  readonly bent?: Pick<BentRule, 'message' | 'breaches'>;
  /** Why a stored rule is not in force: it is one of the user's own, whose definition has gone or changed. */
  readonly fault?: string;
}

export interface RuleStoreOptions {
  readonly observer: Observer;
  /** True for a VM of a job, which may not have been created yet. */
  readonly isDeclared: (vm: string) => boolean;
  readonly onRulesChanged: (why: string) => void;
  readonly onModeChanged: (why: string) => void;
}

/** The operators' rules, from the configuration and the API, and the mode. */
export class RuleStore {
  private readonly context: Context;
  private readonly options: RuleStoreOptions;

  constructor(context: Context, options: RuleStoreOptions) {
    this.context = context;
    this.options = options;
  }

  /** Without those that stand for maintenance. */
  inForce(): readonly Rule[] {
    const added = this.context.state.table('rules');
    return added.size === 0
      ? this.context.setup().rules
      : [...this.context.setup().rules, ...[...added.values()].filter((rule) => faultIn(rule) === undefined)];
  }

  list(): ListedRule[] {
    const { state } = this.context;
    const listed: ListedRule[] = [
      ...this.context.setup().rules.map((rule) => ({ source: 'config' as const, rule })),
      ...[...state.table('rules')].map(([name, rule]) => ({ name, source: 'api' as const, rule })),
      ...[...state.table('drains').keys()].map((host) => ({ source: 'maintenance' as const, rule: { drain: host } })),
    ];
    return listed.map((each) => {
      const fault = faultIn(each.rule);
      if (fault !== undefined) return { ...each, fault };
      const unknown = this.unknownNames(each.rule);
      return unknown.length > 0 ? { ...each, unknown } : each;
    });
  }

  /** The list, with how far each soft rule is bent. It costs a pass over the cluster. */
  assess(): ListedRule[] {
    const listed = this.list();
    const seen = this.options.observer.latest;
    const bent = seen
      ? bentAmong(
          listed.map(({ rule, fault }) => (fault === undefined ? rule : undefined)),
          this.withJobs(seen),
        )
      : [];
    return listed.map((each, at) => (bent[at] ? { ...each, bent: bent[at] } : each));
  }

  /** A VM may have been deleted on purpose, but it may as well have been renamed, or misspelt. */
  raiseAlarms(): void {
    const complaints = this.list().flatMap(
      ({ name, source, rule, unknown = [], fault }): (readonly [string, string])[] => {
        const which =
          name === undefined
            ? `a ${Object.keys(rule)[0]} rule of the ${source === 'config' ? 'configuration' : source}`
            : `rule ${name}`;
        if (fault !== undefined) return [[which, `${which} is not in force: ${fault}`]];
        return unknown.map(
          (what) => [`${which} ${what}`, `${which} names the ${what}, which the cluster lacks`] as const,
        );
      },
    );
    this.context.alarms.set('rule', complaints);
  }

  async put(name: string, rule: Rule, who: Identity): Promise<void> {
    const { observer } = this.options;
    const seen = await observer.fresh();
    // Later the rule may name what has gone. Now such a name is a slip.
    const onIgnored = (what: string): never => {
      throw new Refusal(422, `the rule names ${what}, which matches nothing`);
    };
    try {
      compile(this.withJobs(seen), { rules: [rule] }, undefined, { live: true, onIgnored });
    } catch (error) {
      throw error instanceof InputError ? new Refusal(422, error.message) : error;
    }
    this.options.onRulesChanged(await this.change(['rules', name, rule], `rule ${name} was set`, who));
  }

  async remove(name: string, who: Identity): Promise<void> {
    if (!this.context.state.table('rules').has(name)) throw new Refusal(404, `there is no rule named ${shown(name)}`);
    this.options.onRulesChanged(await this.change(['rules', name], `rule ${name} was removed`, who));
  }

  async setMode(chosen: Mode, who: Identity): Promise<void> {
    const { state, clock } = this.context;
    if (state.single('restored')) throw new Refusal(409, 'a backup was restored, and awaits "vmshift accept"');
    if (chosen === this.context.mode()) return state.commit();
    const mode = { chosen, configured: this.context.setup().mode, atMs: Math.ceil(clock.nowMs()) };
    this.options.onModeChanged(await this.change(['singles', 'mode', mode], `the mode became ${chosen}`, who));
  }

  /** Otherwise a mode that was once chosen would come back when the configuration returned to what it was then. */
  forgetLapsedMode(): void {
    const { state } = this.context;
    if (state.single('mode') && chosenMode(this.context) === undefined) state.record(['singles', 'mode']);
  }

  /** The cluster with the VMs of submitted jobs, created or not. */
  private withJobs(seen: Observation): Cluster {
    const vms = new Map<string, Vm>(seen.vms);
    for (const { spec, members } of this.context.state.table('jobs').values()) {
      for (const member of members)
        vms.set(member.name, { ...(vms.get(member.name) ?? declared(member, spec.name)), job: spec.name });
    }
    return { ...seen.cluster, vms: [...vms.values()] };
  }

  private async change(change: Change, what: string, who: Identity): Promise<string> {
    await this.context.state.commit(change);
    this.context.history.note('info', {
      kind: change[0] === 'rules' ? 'rule' : 'mode',
      message: `${what}, by ${who.name}`,
    });
    return what;
  }

  /** A host that has never answered may have any VM. */
  private unknownNames(rule: Rule): string[] {
    const seen = this.options.observer.latest;
    if (!seen) return [];
    const isAllKnown = seen.unreachable.size === 0;
    const { definition, body } = partsOf(rule);
    return Object.entries(definition.fields).flatMap(([field, type]) => {
      const kind = kindOf(type);
      const value = body[field];
      const isLabel = kind === 'hostGroups' && typeof value === 'string';
      const names = isLabel ? [] : [value].flat(2).filter((name) => typeof name === 'string');
      if (kind === 'hosts' || kind === 'hostGroups')
        return names.filter((name) => !seen.hosts.has(name)).map((name) => `host ${shown(name)}`);
      if ((kind !== 'vms' && kind !== 'vmSets') || !isAllKnown) return [];
      return names
        .filter((name) => !seen.vms.has(name) && !this.options.isDeclared(name))
        .map((name) => `VM ${shown(name)}`);
    });
  }
}

/** The mode that an operator chose, while the configuration and the command line have said nothing newer. */
export function chosenMode({ state, setup }: Pick<Context, 'state' | 'setup'>): Mode | undefined {
  const { mode, modeGivenAtMs = -Infinity } = setup();
  const set = state.single('mode');
  return set?.configured === mode && (set.atMs ?? 0) >= modeGivenAtMs ? set.chosen : undefined;
}
