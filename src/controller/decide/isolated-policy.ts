import { setImmediate as nextTurn } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { InputError } from '../../core/input-error.ts';
import { siblingModule } from '../../core/sibling-module.ts';
import { describeThrown, type PluginModule } from '../../plugin/load.ts';
import { loadRuleModules, type RuleModule, ruleModules } from '../../plugin/rule/load.ts';
import { type Answer, type PolicyRunner, tooSlow } from './policy-runner.ts';

export interface PolicyModule extends PluginModule {
  readonly options?: Readonly<Record<string, unknown>>;
}

export interface PolicySource {
  /** They are combined in this order. */
  readonly modules: readonly PolicyModule[];
}

export interface PolicyThreadData extends PolicySource {
  readonly rules: readonly RuleModule[];
}

/** The thread's first reply. `rules` now include those that the policies bring. */
export interface Loaded {
  readonly name: string;
  readonly rules: readonly RuleModule[];
}

export type Reply = { readonly value: unknown } | { readonly error: string };

const LOAD_SECONDS = 30;

/** One thread, which is ended as soon as it is late or fails. */
class PolicyThread {
  alive = true;
  private readonly worker: Worker;
  private settle?: (reply: Reply) => void;

  constructor(source: PolicySource) {
    const workerData: PolicyThreadData = { ...source, rules: ruleModules() };
    this.worker = new Worker(siblingModule(import.meta.url, 'policy-worker'), { workerData, stdout: true });
    // Standard output is for results, so what a policy prints goes with the progress and the errors.
    this.worker.stdout.on('data', (chunk: Buffer) => process.stderr.write(chunk));
    this.worker.on('message', (reply: Reply) => this.settle?.(reply));
    this.worker.on('error', (error) => this.die(`threw ${describeThrown(error)}`));
    this.worker.on('exit', (status) => this.die(`exited with status ${status}`));
  }

  /** Sends the message, if there is one, and waits for the next reply. */
  exchange(message: unknown, timeoutSeconds: number, lateness: string): Promise<Reply> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.die(lateness), timeoutSeconds * 1000);
      this.settle = (reply) => {
        clearTimeout(timer);
        resolve(reply);
      };
      if (message) this.worker.postMessage(message);
    });
  }

  async close(): Promise<void> {
    this.alive = false;
    await this.worker.terminate();
  }

  private die(error: string): void {
    this.settle?.({ error });
    void this.close();
  }
}

/**
 * Loads a policy in a thread of its own, so that even an endless loop costs only one round: the thread is then ended,
 * and the next question loads the policy again. Throws an InputError if it cannot be loaded. Close it after use.
 */
export async function isolatePolicy(source: PolicySource): Promise<PolicyRunner> {
  let thread: PolicyThread;
  const load = async (): Promise<string> => {
    thread = new PolicyThread(source);
    const reply = await thread.exchange(undefined, LOAD_SECONDS, `did not load within ${LOAD_SECONDS} s`);
    if ('value' in reply) {
      const { name, rules } = reply.value as Loaded;
      await loadRuleModules(rules).catch(async (error: unknown) => {
        await thread.close();
        throw error;
      });
      return name;
    }
    const labels = source.modules.map(({ label }) => label).join('+');
    const message = thread.alive ? reply.error : `policy ${labels} ${reply.error}`;
    await thread.close();
    throw new InputError(message);
  };
  return {
    name: await load(),
    async ask(question) {
      if (!thread.alive) await load();
      // Copying a long queue takes as long as building it did, and requests are served between the two.
      await nextTurn();
      const reply = await thread.exchange(question, question.timeoutSeconds, tooSlow(question.timeoutSeconds).message);
      if ('error' in reply) throw new Error(reply.error);
      return reply.value as Answer;
    },
    close: () => thread.close(),
  };
}
