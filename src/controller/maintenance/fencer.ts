import { type Context, type Identity, Refusal } from '../context.ts';
import type { Approval } from '../dispatch/approval.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { OperationTable } from '../dispatch/table.ts';
import type { Observation } from '../observe/observation.ts';
import type { Observer } from '../observe/observer.ts';

const RETRY_MS = 60_000;
/** A fence outlives a gap in the watch of this length, such as a hand-over. After a longer one, silence is timed anew. */
const LONGEST_GAP_MS = 60_000;

export interface FencerParts {
  readonly observer: Observer;
  readonly table: OperationTable;
  readonly dispatcher: Dispatcher;
  readonly approval: Approval;
  readonly mayBegin: () => boolean;
}

/** Decides which silent hosts are fenced, so that their jobs can start again elsewhere. */
export class Fencer {
  private readonly context: Context;
  private readonly parts: FencerParts;
  private readonly failures = new Map<string, { readonly message: string; readonly atMs: number }>();
  /** The most hosts that each was ever silent with. Dealing with one of them says nothing about the others. */
  private readonly company = new Map<string, number>();

  constructor(context: Context, parts: FencerParts) {
    this.context = context;
    this.parts = parts;
    context.events.on('operationEnded', ({ action, endedAtMs }) => {
      if (action.kind !== 'fence') return;
      const { host, status, message, reason } = action;
      if (status === 'failed') this.failures.set(host, { message: message!, atMs: endedAtMs! });
      if (status !== 'done') return;
      parts.observer.hosts.noteFenced(host);
      context.history.note('warn', { kind: 'fence', host, message: `the power of ${host} was cut: ${reason}` });
    });
  }

  /** An operator's word, which needs no wait and is not held back. The driver still checks that the host is silent. */
  request(host: string, who: Identity): void {
    const state = this.parts.observer.latest?.hosts.get(host)?.state;
    if (state !== 'unreachable') throw new Refusal(409, `${host} is ${state}, so it is not fenced`);
    if (this.context.mode() === 'observe') throw new Refusal(409, 'the mode is observe');
    if (!this.parts.mayBegin()) throw new Refusal(503, 'the controller cannot act just now; see its alarms');
    this.fence(host, who.name, `${who.name} asked for it`);
  }

  review({ cluster, hosts, atMs }: Observation): void {
    const { silentSinceMs } = this.parts.observer.hosts;
    this.withdrawOutdated();
    for (const known of [this.company, this.failures])
      for (const host of known.keys()) if (!silentSinceMs.has(host)) known.delete(host);
    const complaints = Array.from(this.failures, ([host, { message }]): [string, string] => [
      host,
      `${host} was not fenced: ${message}`,
    ]);
    const { afterSeconds = Infinity, mostAtOnce = 0 } = this.context.settings().fencing ?? {};
    const afterMs = afterSeconds * 1000;
    // An empty host in maintenance is expected to fall silent, and cutting its power may ruin its upgrade.
    const isExpected = (host: string): boolean =>
      this.context.state.table('drains').has(host) &&
      !cluster.vms.some((vm) => vm.state === 'running' && vm.host === host);
    const silent = afterMs < Infinity ? [...silentSinceMs].filter(([host]) => !isExpected(host)) : [];
    for (const [host, sinceMs] of silent) {
      const present = silent.filter(([, otherMs]) => Math.abs(otherMs - sinceMs) <= afterMs).length;
      const together = Math.max(present, this.company.get(host) ?? 0);
      this.company.set(host, together);
      const retryAtMs = (this.failures.get(host)?.atMs ?? -Infinity) + RETRY_MS;
      if (atMs < retryAtMs) this.parts.observer.pollBy(retryAtMs);
      if (atMs < Math.max(sinceMs + afterMs, retryAtMs)) continue;
      let why: string | undefined;
      if (hosts.get(host)!.showsLife) why = 'it still shows signs of life';
      else if (together > mostAtOnce) why = `${together} hosts fell silent together`;
      else if (!cluster.hosts.some(({ state }) => state === 'online')) why = 'no host answers';
      else if (this.context.mode() !== 'auto') why = 'the mode is not auto';
      if (why !== undefined)
        complaints.push([
          `held ${host}`,
          `${host} is not fenced, because ${why}; if it is down, run vmshift fence on it`,
        ]);
      else if (this.parts.mayBegin())
        this.fence(host, 'auto', `it had been silent for ${Math.round((atMs - sinceMs) / 1000)} s`);
    }
    this.context.alarms.set('fencing', complaints);
  }

  /** A fence that has waited, or that an earlier controller left, may have been meant for an earlier silence. */
  private withdrawOutdated(): void {
    const { table, dispatcher, observer } = this.parts;
    for (const row of table.openRows(({ record }) => record.origin === 'fence')) {
      const { action, plan, phase } = row;
      if (action.kind !== 'fence' || phase !== 'queued') continue;
      const sinceMs = observer.hosts.silentSinceMs.get(action.host) ?? Infinity;
      if (sinceMs > Date.parse(plan.record.proposedAt) + LONGEST_GAP_MS)
        dispatcher.withdraw(plan, [row], `${action.host} is not known to have been silent ever since`);
    }
  }

  private fence(host: string, decidedBy: string, reason: string): void {
    const { table, approval } = this.parts;
    if (table.openRows().some(({ action }) => action.kind === 'fence' && action.host === host)) return;
    const actions = [{ id: 'f1', kind: 'fence', host, start: 0, end: 1, after: [], reason } as const];
    approval.submit({ draft: { origin: 'fence', actions, barriers: [] } }, decidedBy);
  }
}
