import { deserialize, serialize } from 'node:v8';
import type { Decision } from '../../plugin/policy/policy.ts';
import { messageOf, serialiser } from '../clock.ts';
import type { Context } from '../context.ts';
import type { PolicyFault } from '../round.ts';
import type { SchedulingSnapshot } from './snapshot.ts';
import { validateDecision } from './validate-decision.ts';

const STORE_EVERY_MS = 60_000;

export interface Consultation {
  /** Empty after a fault, so that the round goes on as if the policy had asked for nothing. */
  readonly decision: Decision;
  readonly fault?: PolicyFault;
}

/** Asks the configured policy, one question at a time, and keeps its state. */
export class PolicySession {
  private readonly context: Context;
  private readonly inTurn = serialiser();
  private kept?: { readonly name: string; readonly state: unknown };
  private storedAtMs = -Infinity;

  constructor(context: Context) {
    const stored = context.state.single('policy');
    this.context = context;
    this.kept = stored && { name: stored.name, state: deserialize(Buffer.from(stored.state, 'base64')) as unknown };
  }

  decide(snapshot: SchedulingSnapshot): Promise<Consultation> {
    return this.inTurn(() => this.ask(snapshot, true));
  }

  /** What the policy would decide. It remembers nothing of having been asked. */
  whatIf(snapshot: SchedulingSnapshot): Promise<Consultation> {
    return this.inTurn(() => this.ask(snapshot, false));
  }

  /** Resolves once the questions so far have been answered. */
  whenIdle(): Promise<void> {
    return this.inTurn(async () => {});
  }

  store(): void {
    const { state, clock } = this.context;
    if (!state.isDurable || this.kept?.state === undefined) return;
    this.storedAtMs = clock.nowMs();
    const record = { name: this.kept.name, state: serialize(this.kept.state).toString('base64') };
    if (record.state !== state.single('policy')?.state) state.record(['singles', 'policy', record]);
  }

  private async ask(snapshot: SchedulingSnapshot, isReal: boolean): Promise<Consultation> {
    const policy = this.context.setup().policy!;
    const { name } = policy;
    try {
      const state = this.kept?.name === name ? this.kept.state : undefined;
      const timeoutSeconds = this.context.settings().policyTimeoutSeconds;
      const answer = await policy.ask({ snapshot, state: isReal ? state : structuredClone(state), timeoutSeconds });
      if (isReal) this.kept = { name, state: answer.state };
      if (this.context.clock.nowMs() >= this.storedAtMs + STORE_EVERY_MS) this.store();
      const flaw = validateDecision(answer.decision, snapshot);
      if (flaw === undefined) return { decision: answer.decision as Decision };
      return { decision: {}, fault: { kind: 'malformed', message: `policy ${name} returned a bad decision: ${flaw}` } };
    } catch (error) {
      return { decision: {}, fault: { kind: 'failed', message: `policy ${name} ${messageOf(error)}` } };
    }
  }
}
