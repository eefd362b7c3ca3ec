import { afterEach, describe, expect, it, vi } from 'vitest';
import { Provisioning } from '../../src/controller/jobs/provisioning.ts';
import { Protection } from '../../src/controller/maintenance/protection.ts';
import { HostHealth } from '../../src/controller/observe/host-health.ts';
import { VmHistory } from '../../src/controller/observe/vm-history.ts';
import { expectCleanRuns, randomRun } from './random-run.ts';

it('random faults, hands and commands do no harm, and the cluster comes to rest after them', () =>
  expectCleanRuns(1, 60));

describe('the random runs find it out if the engine', () => {
  afterEach(() => void vi.restoreAllMocks());
  /** Puts `replacement` in a method's place. It gets the method itself, bound, before the arguments. */
  const replace = ({ prototype }: any, name: string, replacement: (...args: any[]) => unknown) => {
    const original = prototype[name];
    vi.spyOn(prototype, name).mockImplementation(function (this: unknown, ...args) {
      return replacement.call(this, original.bind(this), ...args);
    });
  };
  /** `firstSeed` is one that finds it at present. After a change to the engine, a later one may have to. */
  async function expectFound(harm: RegExp, firstSeed: number) {
    let tries = 0;
    while (tries < 100 && !harm.test((await randomRun(firstSeed + tries)).harm.join('\n'))) tries++;
    expect(tries).toBeLessThan(100);
  }

  it('takes a stop of unknown cause for a deliberate one', () => {
    replace(VmHistory, 'describe', (describe, name, vm, known) =>
      describe(name, vm && { ...vm, stoppedBy: vm.stoppedBy ?? 'operator' }, known),
    );
    return expectFound(/though its work is not done/, 2);
  });

  it('forgets what a dead host held', () => {
    replace(HostHealth, 'brief', () => {});
    replace(VmHistory, 'recall', () => []);
    replace(VmHistory, 'set', (set, name, known) => set(name, { ...known, ran: undefined }));
    return expectFound(/is made anew/, 5);
  });

  it('restarts a protected VM that was stopped by hand', () => {
    replace(Protection, 'noteChange', (noteChange, change, seen) =>
      noteChange(change.kind === 'finished' ? { ...change, kind: 'lost' } : change, seen),
    );
    return expectFound(/was stopped on purpose, and gets a start/, 17);
  });

  it("keeps a protected VM's place only in memory", () => {
    replace(VmHistory, 'update', function (this: any, update, ...args) {
      if (!this.hasLooked) this.known.delete('web-1');
      return update(...args);
    });
    return expectFound(/web-1 is protected, and stays down/, 4);
  });

  it('adds up separate silences', () => {
    replace(HostHealth, 'update', function (this: any, update, ...args) {
      this.silentSinceMs.delete = () => {};
      return update(...args);
    });
    return expectFound(/is fenced too soon/, 19);
  });

  it('stops a sleeping domain in a way that drivers refuse', () => {
    replace(Provisioning, 'execute', (execute, operation, context) =>
      execute(operation.vm?.startsWith('old') ? { ...operation, leaves: 'waiting' } : operation, context),
    );
    return expectFound(/has not ended.*cannot stop/, 24);
  });
});

it.each([741, 931, 1545, 4431])('seed %i, which once went wrong, is clean', (seed) => expectCleanRuns(seed, 1));
