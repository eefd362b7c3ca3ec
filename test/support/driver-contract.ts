import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import type { Driver, Operation } from '../../src/plugin/backend/driver.ts';
import type { Monitor } from '../../src/plugin/backend/monitor.ts';

export interface ContractBed {
  driver: Driver;
  monitor: Monitor;
  /** Online hosts that can each run both VMs. With one host, nothing moves between hosts. */
  hosts: [string] | [string, string];
  /** Two waiting VMs that stop when they are asked to. */
  vms: [string, string];
  /** Awaits a call. A bed on a virtual clock advances it here. */
  settle?<T>(call: Promise<T>): Promise<T>;
  /** Throws unless the running guest has been alive, with its memory intact, since it was started. */
  expectUnbroken?(vm: string): Promise<void>;
  close?(): Promise<void>;
}

/**
 * What the executor relies on in every driver and its monitor. The tests are one story and run in order.
 * `migration: false` is for a bed whose hypervisor cannot migrate; `remoteResume: false` for one whose images stay put.
 */
export function driverContract(
  title: string,
  setUp: () => ContractBed | Promise<ContractBed>,
  { migration = true, remoteResume = true } = {},
) {
  describe(`driver contract: ${title}`, () => {
    let bed: ContractBed;
    let vm: string, other: string, first: string, second: string;
    /** The host that `vm` is on. */
    let at: string;

    const settle = <T>(call: Promise<T>) => bed.settle?.(call) ?? call;
    const attempt = (operation: Operation, signal = new AbortController().signal) =>
      settle(bed.driver.execute(operation, { signal }));
    const succeed = async (operation: Operation) => expect(await attempt(operation)).toEqual({ ok: true });
    const refuse = async (operation: Operation, signal?: AbortSignal) =>
      expect(await attempt(operation, signal)).toMatchObject({ ok: false, message: expect.stringMatching(/\S/) });
    const observe = () => settle(bed.monitor.observe());
    async function see(name: string) {
      const found = (await observe()).vms.filter((candidate) => candidate.name === name);
      expect(found).toHaveLength(1);
      return { ...found[0], paused: found[0].paused ?? false };
    }
    const expectRunning = async (name: string, host: string, paused = false) =>
      expect(await see(name)).toMatchObject({ state: 'running', host, paused });

    beforeAll(async () => {
      bed = await setUp();
      [vm, other] = bed.vms;
      [first, second = first] = bed.hosts;
      at = first;
    });
    afterAll(() => bed?.close?.());

    it('reports its hosts online and its VMs waiting, as plain data', async () => {
      const cluster = await observe();
      expect(structuredClone(cluster)).toEqual(cluster);
      for (const name of bed.hosts) {
        const host = cluster.hosts.find((candidate) => candidate.name === name);
        expect(host?.state).toBe('online');
        expect(host?.cpu).toBeGreaterThan(0);
        expect(host?.memoryMiB).toBeGreaterThan(0);
      }
      for (const name of bed.vms) expect((await see(name)).state).toBe('waiting');
    });

    it('refuses an unknown VM or host with a message, and does not throw', async () => {
      await refuse({ kind: 'start', vm: 'no-such-vm', to: first });
      await refuse({ kind: 'pause', vm: 'no-such-vm', host: first });
      await refuse({ kind: 'start', vm, to: 'no-such-host' });
      expect((await see(vm)).state).toBe('waiting');
    });

    it('starts nothing once its signal is aborted', async () => {
      await refuse({ kind: 'start', vm, to: first }, AbortSignal.abort());
      expect((await see(vm)).state).toBe('waiting');
    });

    it('refuses to suspend or resume a VM that is waiting', async () => {
      await refuse({ kind: 'suspend', vm, from: first, to: first });
      await refuse({ kind: 'resume', vm, from: first, to: first });
      expect((await see(vm)).state).toBe('waiting');
    });

    it('starts two VMs at once', async () => {
      const { signal } = new AbortController();
      const outcomes = await settle(
        Promise.all([
          bed.driver.execute({ kind: 'start', vm, to: first }, { signal }),
          bed.driver.execute({ kind: 'start', vm: other, to: second }, { signal }),
        ]),
      );
      expect(outcomes).toEqual([{ ok: true }, { ok: true }]);
      await expectRunning(other, second);
      const seen = await see(vm);
      expect(seen).toMatchObject({ state: 'running', host: first, paused: false });
      expect(seen.memoryMiB).toBeGreaterThan(0);
      expect(seen.vcpus).toBeGreaterThan(0);
      expect(seen.cpu).toBeGreaterThanOrEqual(0);
      await bed.expectUnbroken?.(vm);
    });

    it('never starts a running VM a second time', async () => {
      await refuse({ kind: 'start', vm, to: second });
      await expectRunning(vm, first);
    });

    it('pauses and unpauses, idempotently', async () => {
      await succeed({ kind: 'pause', vm, host: at });
      await succeed({ kind: 'pause', vm, host: at });
      await expectRunning(vm, at, true);
      await succeed({ kind: 'unpause', vm, host: at });
      await succeed({ kind: 'unpause', vm, host: at });
      await expectRunning(vm, at);
    });

    it.runIf(migration)('migrates, and reports progress between 0 and 1', async () => {
      const progress: number[] = [];
      const context = { signal: new AbortController().signal, onProgress: (share: number) => progress.push(share) };
      const outcome = await settle(bed.driver.execute({ kind: 'migrate', vm, from: first, to: second }, context));
      expect(outcome).toEqual({ ok: true });
      at = second;
      expect(progress.filter((share) => !(share >= 0 && share <= 1))).toEqual([]);
      await expectRunning(vm, second);
      await bed.expectUnbroken?.(vm);
    });

    it.runIf(migration)('refuses to act on a VM where it no longer is', async () => {
      await refuse({ kind: 'suspend', vm, from: first, to: first });
      await refuse({ kind: 'stop', vm, from: first, leaves: 'waiting' });
      await expectRunning(vm, second);
    });

    it('suspends a paused VM', async () => {
      await succeed({ kind: 'pause', vm, host: at });
      await succeed({ kind: 'suspend', vm, from: at, to: at });
      expect(await see(vm)).toMatchObject({ state: 'sleeping', host: at });
    });

    it('does not boot a sleeping VM', async () => {
      await refuse({ kind: 'start', vm, to: at });
      expect((await see(vm)).state).toBe('sleeping');
    });

    it('resumes paused, and goes on from where it was when unpaused', async () => {
      const to = remoteResume ? (at === first ? second : first) : at;
      await succeed({ kind: 'resume', vm, from: at, to });
      const from = at;
      at = to;
      await expectRunning(vm, at, true);
      await succeed({ kind: 'unpause', vm, host: at });
      await expectRunning(vm, at);
      await bed.expectUnbroken?.(vm);
      // The image is spent.
      await refuse({ kind: 'resume', vm, from, to: from });
      await expectRunning(vm, at);
    });

    it('suspends a running VM, and discards its image when it is terminated', async () => {
      await succeed({ kind: 'suspend', vm: other, from: second, to: second });
      expect(await see(other)).toMatchObject({ state: 'sleeping', host: second });
      await succeed({ kind: 'stop', vm: other, from: second, leaves: 'terminated' });
      await refuse({ kind: 'resume', vm: other, from: second, to: second });
      // A hypervisor keeps the definition, which then reads as waiting.
      const left = (await observe()).vms.find((candidate) => candidate.name === other);
      expect(['waiting', 'terminated', undefined]).toContain(left?.state);
    });

    it('stops a VM, which can then start again', async () => {
      await succeed({ kind: 'stop', vm, from: at, leaves: 'waiting' });
      expect((await see(vm)).state).toBe('waiting');
      await succeed({ kind: 'start', vm, to: second });
      await expectRunning(vm, second);
    });
  });
}
