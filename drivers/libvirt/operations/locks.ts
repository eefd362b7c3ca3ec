import { type Failure, VmLocks } from '../../../src/plugin/backend/index.ts';

/** Repairs give way to operations: one skips a VM that is being worked on, and an operation waits for it to end. */
export class RepairLocks extends VmLocks {
  readonly #repairs = new Map<string, Promise<unknown>>();

  override async holding<T>(vm: string, work: () => Promise<T>): Promise<T | Failure> {
    while (this.#repairs.has(vm)) await this.#repairs.get(vm);
    return super.holding(vm, work);
  }

  /** Undefined if the VM is being worked on. */
  async repairing<T>(vm: string, work: () => Promise<T>): Promise<T | undefined> {
    while (this.#repairs.has(vm)) await this.#repairs.get(vm);
    let result: T | undefined;
    const repair = super.holding(vm, async () => (result = await work())).finally(() => this.#repairs.delete(vm));
    this.#repairs.set(vm, Promise.allSettled([repair]));
    await repair;
    return result;
  }
}
