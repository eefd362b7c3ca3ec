import type { Backend, Claim } from '../plugin/backend/backend.ts';
import { coalesce, messageOf } from './clock.ts';
import type { Context } from './context.ts';

export interface AuthorityOptions {
  /** What anyone else who tries to claim the hosts is told, such as `vmshift drain (root@ctl1, process 7)`. */
  readonly holder: string;
  /** Throws unless this controller still leads. */
  readonly checkLeading?: () => void;
  /** True when the store chooses among several controllers. */
  readonly shared?: boolean;
}

/** The right to act: leading the store, a mode that acts, and the claim on the hosts that keeps other tools off. */
export class Authority {
  /** Why the hosts could not be claimed, if they could not. */
  problem?: string;
  /** Takes or gives up the claim, as the mode asks. */
  readonly update: () => Promise<void> = coalesce(() => this.reconsider());
  private readonly context: Context;
  private readonly options: AuthorityOptions;
  private readonly work: { isUnderWay(): boolean; onClaimLost(): void };
  private held?: {
    readonly backend: Backend;
    readonly claim?: Extract<Claim, { ok: true }>;
    readonly inherited?: boolean;
  };

  constructor(context: Context, options: AuthorityOptions, work: Authority['work']) {
    this.context = context;
    this.options = options;
    this.work = work;
  }

  /** Why no operation may be sent now, if none may. */
  get obstacle(): string | undefined {
    try {
      this.options.checkLeading?.();
    } catch (error) {
      return messageOf(error);
    }
    const isHeld = this.held?.backend === this.context.setup().backend && !this.held.claim?.lost.aborted;
    return isHeld ? undefined : (this.problem ?? 'this controller does not hold the claim on the hosts');
  }

  get mayAct(): boolean {
    return this.obstacle === undefined;
  }

  /** Throws unless an operation may be sent now. */
  readonly guard = (): void => {
    const { obstacle } = this;
    if (obstacle !== undefined) throw new Error(obstacle);
  };

  async release(): Promise<void> {
    const claim = this.held?.claim;
    this.held = undefined;
    await claim?.release();
  }

  private async reconsider(): Promise<void> {
    // A job that is half paused when the mode becomes observe must still be unpaused.
    const wanted = this.context.mode() !== 'observe' || (this.held !== undefined && this.work.isUnderWay());
    if (this.held && (!wanted || !this.mayAct)) await this.release();
    if (!wanted) this.problem = undefined;
    else if (!this.held || this.held.inherited) await this.claim();
    this.context.alarms.set('claim', this.problem);
  }

  private async claim(): Promise<void> {
    const { backend } = this.context.setup();
    const identity = this.context.state.single('identity');
    const group = `state ${identity}`;
    const claim = await backend.claim?.(identity ? `${this.options.holder} (${group})` : this.options.holder);
    this.problem = undefined;
    if (!claim || claim.ok) {
      this.held = { backend, claim };
      claim?.lost.addEventListener('abort', () => {
        if (this.held?.claim === claim) this.work.onClaimLost();
      });
    } else if (this.options.shared && claim.message.includes(group)) {
      // A frozen predecessor keeps its claim, which still keeps others off. The store stops that one from acting.
      this.held = { backend, inherited: true };
    } else {
      this.held = undefined;
      this.problem = claim.message;
    }
  }
}
