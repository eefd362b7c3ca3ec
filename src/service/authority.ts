import { hostname } from 'node:os';
import type { Backend, Claim } from '../plugin/backend/backend.ts';
import type { Context } from './context.ts';
import type { Term } from './store/store.ts';

export interface AuthorityOptions {
  readonly term: Term;
  readonly url: string;
  /** True when the store chooses among several controllers. */
  readonly shared: boolean;
  readonly onLost: (why: string) => void;
}

/** The right to act: leading the store, a mode that acts, and the claim on the hosts that keeps other tools off. */
export class Authority {
  /** Why the hosts could not be claimed, if they could not. */
  problem?: string;
  private readonly context: Context;
  private readonly options: AuthorityOptions;
  private held?: {
    readonly backend: Backend;
    readonly claim?: Extract<Claim, { ok: true }>;
    readonly inherited?: boolean;
  };

  constructor(context: Context, options: AuthorityOptions) {
    this.context = context;
    this.options = options;
  }

  get mayAct(): boolean {
    return this.held !== undefined && !this.held.claim?.lost.aborted;
  }

  /** Throws unless an operation may be sent now. */
  readonly guard = (): void => {
    this.options.term.check();
    if (!this.mayAct) throw new Error('this controller does not hold the claim on the hosts');
  };

  /** Takes or gives up the claim, as the mode asks. Call it between rounds. */
  async update(): Promise<void> {
    const backend = this.context.backend();
    const wanted = this.context.mode() !== 'observe';
    if (!wanted || !this.mayAct || this.held?.backend !== backend) await this.release();
    if (!wanted) this.problem = undefined;
    if (!wanted || (this.held && !this.held.inherited)) return;

    const group = `state ${this.context.state.single('identity')}`;
    const claim = await backend.claim?.(`vmshift serve at ${this.options.url} on ${hostname()} (${group})`);
    this.problem = undefined;
    if (!claim || claim.ok) {
      this.held = { backend, claim };
      claim?.lost.addEventListener('abort', () => {
        if (this.held?.claim === claim) this.options.onLost('the claim on the hosts was lost');
      });
    } else if (this.options.shared && claim.message.includes(group)) {
      // A frozen predecessor keeps its claim, which still keeps others off. The store stops that one from acting.
      this.held = { backend, inherited: true };
    } else {
      this.held = undefined;
      this.problem = claim.message;
    }
  }

  async release(): Promise<void> {
    const claim = this.held?.claim;
    this.held = undefined;
    await claim?.release();
  }
}
