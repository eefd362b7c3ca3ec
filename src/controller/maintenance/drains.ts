import type { Violation } from '../../core/plan.ts';
import { unknown } from '../../rules/input/fault.ts';
import { coalesce, messageOf } from '../clock.ts';
import { type Context, type Identity, Refusal } from '../context.ts';
import type { Shortfall } from '../decide/plan-with-fallbacks.ts';
import { draftOf } from '../decide/replanning.ts';
import type { Approval } from '../dispatch/approval.ts';
import { replaceableRows, vmOf } from '../dispatch/operations.ts';
import type { OperationTable } from '../dispatch/table.ts';
import type { Observer } from '../observe/observer.ts';
import type { DrainChoices } from '../state/plan-record.ts';
import type { DrainRecord } from '../state/records.ts';
import type { Evacuees } from '../vms/evacuees.ts';
import { mayAskApproval } from '../vms/needs-approval.ts';
import { type RebootSafety, rebootSafetyOf } from './reboot-safety.ts';
import type { RequestAnswer, Requests } from './requests.ts';
import type { HostContents } from '../../plugin/backend/backend.ts';

/** A drain that could do no more is planned again this often, and whenever room comes free or its VMs change. */
const RETRY_MS = 60_000;
const CONTENTS_MS = 30_000;

export interface DrainParts {
  readonly observer: Observer;
  readonly table: OperationTable;
  readonly approval: Approval;
  readonly requests: Requests;
  readonly evacuees: Evacuees;
  readonly mayBegin: () => boolean;
}

function mergedChoices(drains: readonly DrainRecord[]): DrainChoices {
  const all = drains.map(({ choices = {} }) => choices);
  return {
    copyStorage: all.flatMap(({ copyStorage = [] }) => copyStorage),
    restart: all.flatMap(({ restart = [] }) => restart),
    allowCpuOverload: all.every(({ allowCpuOverload }) => allowCpuOverload),
  };
}

/** The hosts in maintenance. Each is emptied, and kept empty until it is returned. */
export class Drains {
  /** What keeps the drains from being complete. */
  unmet: readonly Violation[] = [];
  shortfall?: Shortfall;
  /** Plans for the VMs that are on hosts in maintenance and not yet on their way. It never rejects. */
  readonly review: () => Promise<void> = coalesce(() => this.reconcile());
  private readonly context: Context;
  private readonly parts: DrainParts;
  private staying: ReadonlyMap<string, string> = new Map();
  private fruitless?: { readonly signature: string; readonly atMs: number };

  constructor(context: Context, parts: DrainParts) {
    this.context = context;
    this.parts = parts;
  }

  /** When the oldest was asked for. */
  get sinceMs(): number {
    return Math.min(...Array.from(this.context.state.table('drains').values(), ({ atMs }) => atMs));
  }

  noteRoomFreed(): void {
    this.fruitless = undefined;
  }

  /** Asking again has what failed or was rejected tried anew. `step` is what a roll is doing on the host. */
  async drain(host: string, who: Identity, step?: string): Promise<void> {
    const { state, clock, history } = this.context;
    await this.checkHost(host);
    const before = state.table('drains').get(host);
    await state.commit(['drains', host, { ...before, by: who.name, atMs: Math.floor(clock.nowMs()), step }]);
    if (!before || step !== undefined)
      history.note('info', {
        kind: 'maintenance',
        host,
        message: `${who.name} ${step === undefined ? `put ${host} in maintenance` : `rolls ${host}: ${step}`}`,
      });
    this.parts.approval.forgetRejectedMoves();
    if (!before) this.parts.approval.withdrawWhere(({ hosts }) => hosts.has(host), `${host} is to be drained`);
    this.noteRoomFreed();
    if (this.context.setup().policy) void this.review();
    this.context.wake();
  }

  async giveBack(host: string, who: Identity): Promise<void> {
    const { state, history } = this.context;
    const { table, approval } = this.parts;
    if (!state.table('drains').has(host)) {
      await this.checkHost(host);
      return state.commit();
    }
    await state.commit(['drains', host]);
    this.parts.evacuees.noteReturned(host);
    const why = `${host} was returned`;
    history.note('info', { kind: 'maintenance', host, message: `${who.name} returned ${host} to service` });
    for (const plan of table.plans.values()) {
      const { origin, maintenance } = plan.record;
      if (origin === 'drain' ? !plan.hosts.has(host) : !maintenance?.hosts.includes(host)) continue;
      approval.withdrawRows(plan, replaceableRows(plan), why);
    }
    approval.forgetRejectedMoves();
    this.noteRoomFreed();
    this.context.wake();
  }

  /** Reads the host afresh. */
  async safetyOf(host: string, keepImages = false): Promise<{ contents?: HostContents; safety: RebootSafety }> {
    const contents = await this.context.setup().backend.contents(host, AbortSignal.timeout(CONTENTS_MS));
    const { cluster } = this.parts.observer.latest!;
    return { contents, safety: rebootSafetyOf(host, contents, cluster, { keepImages, reasons: this.staying }) };
  }

  /** Keeps what a command's plan found, so that the host's verdict can say why VMs stay. */
  noteAnswer({ staying }: RequestAnswer): void {
    if (staying) this.staying = staying;
  }

  private async checkHost(host: string): Promise<void> {
    const { observer } = this.parts;
    const hosts = (observer.latest ?? (await observer.fresh())).cluster.hosts.map(({ name }) => name);
    if (!hosts.includes(host)) throw new Refusal(404, unknown('host', host, hosts));
  }

  private async reconcile(): Promise<void> {
    const { state, clock, alarms, log } = this.context;
    const { observer, table, requests, approval, mayBegin } = this.parts;
    const drains = state.table('drains');
    const mode = this.context.mode();
    if (!observer.latest) return;
    if (drains.size === 0) return this.concludeEmpty();
    // Each VM's last step says where it is going.
    const going = new Map<string | undefined, string | undefined>();
    for (const { step } of table.fixedSteps(mode === 'recommend'))
      going.set(vmOf(step), step.kind !== 'suspend' && 'to' in step ? step.to : undefined);
    const tenants = [
      ...observer.latest.cluster.vms.flatMap(({ name, state: is, host, frozen }) =>
        is === 'running' && !going.has(name) ? { name, host, frozen } : [],
      ),
      ...Array.from(going, ([name, host]) => ({ name, host })),
    ].filter(({ host }) => drains.has(host!));
    const hosts = [...new Set(tenants.map(({ host }) => host!))];
    const records = hosts.map((host) => drains.get(host)!);
    const signature = JSON.stringify([tenants, records, mode]);
    if (hosts.length === 0) return this.concludeEmpty();
    if (signature === this.fruitless?.signature && clock.nowMs() < this.fruitless.atMs + RETRY_MS) return;
    if (mode !== 'observe' && !mayBegin()) return;
    this.fruitless = { signature, atMs: clock.nowMs() };
    try {
      const sinceMs = Math.max(...records.map(({ atMs }) => atMs));
      const drain = { hosts, choices: mergedChoices(records) };
      const request = { drain, origin: 'drain', sinceMs, bestEffort: true, dryRun: mode === 'observe' } as const;
      let answer = await requests.plan(request);
      if (!answer.plan && mayAskApproval(this.context, approval, observer.latest, 'drain'))
        answer = await requests.plan({ ...request, asksApproval: true });
      if (answer.plan) this.fruitless = undefined;
      const { plan } = answer.result;
      if (mode === 'observe')
        approval.advise('drain', plan?.actions.length ? draftOf({ ...answer, plan }, 'drain') : undefined);
      this.conclude(answer, hosts);
    } catch (error) {
      if (!(error instanceof Refusal)) log.error({ err: error }, 'a drain could not be planned');
      alarms.set('drain', `the drain of ${hosts.join(', ')} could not be planned: ${messageOf(error)}`);
    }
  }

  private concludeEmpty(): void {
    this.parts.approval.advise('drain', undefined);
    this.conclude(undefined, []);
  }

  private conclude(answer: RequestAnswer | undefined, hosts: readonly string[]): void {
    const { staying = new Map<string, string>(), result, cluster } = answer ?? {};
    if (answer) this.noteAnswer(answer);
    const left = (cluster?.vms ?? []).flatMap(({ name, host }): Violation[] => {
      if (!staying.has(name)) return [];
      return [
        {
          when: 'end',
          rule: `drain(${host})`,
          message: `${name} cannot leave ${host}: ${staying.get(name)}`,
          vms: [name],
          hosts: [host!],
        },
      ];
    });
    this.unmet = [...left, ...(result?.plan?.unmet ?? [])];
    const stuck = left.length > 0 && {
      summary: left[0].message,
      rules: [left[0].rule],
      vms: [...staying.keys()],
      minimal: false,
      causes: [],
      remedies: [],
    };
    if (result && result.outcome !== 'planned')
      this.shortfall = { outcome: result.outcome, explanation: result.explanation, policyAskedTooMuch: false };
    else
      this.shortfall = stuck
        ? { outcome: answer!.leavesFrozen ? 'unsolved' : 'impossible', explanation: stuck, policyAskedTooMuch: false }
        : undefined;
    const advice = answer?.isAfterFailures ? '. Drain it again to have what failed tried anew' : '';
    this.context.alarms.set(
      'drain',
      this.shortfall &&
        `the drain of ${hosts.join(', ')} is incomplete: ${this.shortfall.explanation.summary}${advice}`,
    );
  }
}
