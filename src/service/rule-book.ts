import { InputError } from '../core/input-error.ts';
import type { Rule } from '../rules/catalogue.ts';
import { compile } from '../rules/compile.ts';
import { shown, unknown } from '../rules/fault.ts';
import { type Context, Refusal } from './context.ts';
import { declared, type Sight } from './sight.ts';
import type { Change } from './store/records.ts';
import type { Identity, Mode, RuleView } from './views.ts';

/** What operators tell the controller through the API: rules, maintenance and the mode. */
export class RuleBook {
  private readonly context: Context;
  private readonly sight: Sight;
  /** Ends the present round, whose plan knows nothing of the change. */
  private readonly interrupt: (why: string) => void;

  constructor(context: Context, sight: Sight, interrupt: (why: string) => void) {
    this.context = context;
    this.sight = sight;
    this.interrupt = interrupt;
  }

  list(): (RuleView & { rule: Rule })[] {
    const { state } = this.context;
    return [
      ...this.context.setup().rules.map((rule) => ({ source: 'config' as const, rule })),
      ...[...state.table('rules')].map(([name, rule]) => ({ name, source: 'api' as const, rule })),
      ...[...state.table('drains').keys()].map((host) => ({ source: 'maintenance' as const, rule: { drain: host } })),
    ];
  }

  async put(name: string, rule: Rule): Promise<void> {
    const seen = await this.sight.look();
    if (!seen) throw new Refusal(503, `the cluster cannot be observed: ${this.sight.problem}`);
    const vms = new Map(seen.vms);
    for (const { spec, members } of this.context.state.table('jobs').values()) {
      for (const member of members)
        vms.set(member.name, { ...(vms.get(member.name) ?? declared(member, spec.name)), job: spec.name });
    }
    // Later the rule may name what has gone. Now such a name is a slip.
    const onIgnored = (what: string): never => {
      throw new Refusal(422, `the rule names ${what}, which matches nothing`);
    };
    try {
      compile({ ...seen.cluster, vms: [...vms.values()] }, { rules: [rule] }, undefined, { live: true, onIgnored });
    } catch (error) {
      throw error instanceof InputError ? new Refusal(422, error.message) : error;
    }
    await this.change(['rules', name, rule], `rule ${name} was set`);
  }

  async remove(name: string): Promise<void> {
    if (!this.context.state.table('rules').has(name)) throw new Refusal(404, `there is no rule named ${shown(name)}`);
    await this.change(['rules', name], `rule ${name} was removed`);
  }

  async drain(host: string, who: Identity): Promise<void> {
    const { state, clock } = this.context;
    this.checkHost(host);
    if (state.table('drains').has(host)) await state.commit();
    else
      await this.change(
        ['drains', host, { by: who.name, atMs: Math.round(clock.nowMs()) }],
        `${host} is to be drained`,
      );
  }

  async giveBack(host: string): Promise<void> {
    const { state } = this.context;
    if (state.table('drains').has(host)) return this.change(['drains', host], `${host} was returned`);
    this.checkHost(host);
    await state.commit();
  }

  async setMode(chosen: Mode): Promise<void> {
    const configured = this.context.setup().mode;
    if (chosen === this.context.mode()) await this.context.state.commit();
    else await this.change(['singles', 'mode', { chosen, configured }], `the mode became ${chosen}`);
  }

  /** Otherwise a mode that was once chosen would come back when the configuration returned to what it was then. */
  async forgetLapsedMode(): Promise<void> {
    const { state } = this.context;
    const set = state.single('mode');
    if (set && set.configured !== this.context.setup().mode) await state.commit(['singles', 'mode']);
  }

  private checkHost(host: string): void {
    const hosts = this.sight.latest?.cluster.hosts.map(({ name }) => name);
    if (!hosts) throw new Refusal(503, 'the cluster has not been observed yet');
    if (!hosts.includes(host)) throw new Refusal(404, unknown('host', host, hosts));
  }

  private async change(change: Change, why: string): Promise<void> {
    const stored = this.context.state.commit(change);
    this.interrupt(why);
    await stored;
    this.context.emit({ type: 'hosts', data: {} });
  }
}
