/** What the engine relies on in every driver and its monitor, as tests for any test runner. */
import assert from 'node:assert/strict';
import type { Cluster, Vm } from '../../core/cluster.ts';
import type { Backend } from './backend.ts';
import type { Operation, OperationContext, Outcome } from './driver.ts';

export interface ContractBed extends Pick<Backend, 'driver' | 'monitor' | 'hostRecords'> {
  /** Online hosts that can each run both VMs. With one host, nothing moves between hosts. */
  readonly hosts: readonly [string] | readonly [string, string];
  /** Two waiting VMs that stop when they are asked to. */
  readonly vms: readonly [string, string];
  /** Awaits a call. A bed on a virtual clock advances it here. */
  settle?<T>(call: Promise<T>): Promise<T>;
  /** Throws unless the running guest has been alive, with its memory intact, since it was started. */
  expectUnbroken?(vm: string): Promise<void>;
}

export interface ContractOptions {
  /** False for a hypervisor that cannot migrate. */
  readonly migration?: boolean;
  /** False where an image can be resumed only on the host that holds it. */
  readonly remoteResume?: boolean;
}

export interface ContractTest {
  readonly title: string;
  /** Rejects with an `AssertionError` if the back end breaks the contract. */
  readonly run: () => Promise<void>;
}

/** The bed, and what the tests before have done to it. */
class Story {
  readonly bed: ContractBed;
  readonly vm: string;
  readonly other: string;
  readonly first: string;
  readonly second: string;
  /** The host that `vm` is on. */
  at: string;

  constructor(bed: ContractBed) {
    this.bed = bed;
    [this.vm, this.other] = bed.vms;
    this.at = this.first = bed.hosts[0];
    this.second = bed.hosts[1] ?? this.first;
  }

  settle<T>(call: Promise<T>): Promise<T> {
    return this.bed.settle?.(call) ?? call;
  }

  begin(operation: Operation, context?: Partial<OperationContext>): Promise<Outcome> {
    return this.bed.driver.execute(operation, { signal: new AbortController().signal, ...context });
  }

  async succeed(operation: Operation, context?: Partial<OperationContext>): Promise<void> {
    const outcome = await this.settle(this.begin(operation, context));
    assert.ok(outcome.ok, `${JSON.stringify(operation)} must succeed, and gave ${JSON.stringify(outcome)}`);
  }

  async refuse(operation: Operation, context?: Partial<OperationContext>): Promise<void> {
    const outcome = await this.settle(this.begin(operation, context));
    assert.ok(!outcome.ok && outcome.message.trim(), `${JSON.stringify(operation)} must be refused with a message`);
  }

  observe(): Promise<Cluster> {
    return this.settle(this.bed.monitor.observe());
  }

  async expect(name: string, wanted: Partial<Vm>): Promise<Vm> {
    const found = (await this.observe()).vms.filter((vm) => vm.name === name);
    assert.equal(found.length, 1, `${name} must be listed once, and is listed ${found.length} times`);
    const vm = { ...found[0], paused: found[0].paused ?? false };
    const seen = Object.fromEntries(Object.keys(wanted).map((key) => [key, vm[key as keyof Vm]]));
    assert.deepEqual({ name, ...seen }, { name, ...wanted });
    return vm;
  }

  expectRunning(name: string, host: string, paused = false): Promise<Vm> {
    return this.expect(name, { state: 'running', host, paused });
  }
}

type Steps = Record<string, (story: Story) => Promise<void>>;

const STARTING: Steps = {
  async 'reports its hosts online and its VMs waiting, as plain data'(story) {
    const cluster = await story.observe();
    assert.deepEqual(structuredClone(cluster), cluster);
    for (const name of story.bed.hosts) {
      const host = cluster.hosts.find((candidate) => candidate.name === name);
      const isUsable = host?.state === 'online' && host.cpu > 0 && host.memoryMiB > 0;
      assert.ok(isUsable, `${name} must be online with CPU and memory, and is ${JSON.stringify(host)}`);
    }
    for (const name of story.bed.vms) await story.expect(name, { state: 'waiting' });
  },

  async 'keeps any host records as plain JSON, and as the same objects while nothing changes'(story) {
    const { hostRecords, hosts } = story.bed;
    if (!hostRecords) return;
    const before = new Map(hostRecords.read());
    await story.observe();
    for (const host of hosts) {
      assert.ok(before.has(host), `${host} has answered, so it must have a record`);
      assert.deepEqual(JSON.parse(JSON.stringify(before.get(host))), before.get(host));
      assert.equal(hostRecords.read().get(host), before.get(host));
    }
  },

  async 'refuses an unknown VM or host with a message, and does not throw'(story) {
    const { vm, first } = story;
    await story.refuse({ kind: 'start', vm: 'no-such-vm', to: first });
    await story.refuse({ kind: 'pause', vm: 'no-such-vm', host: first });
    await story.refuse({ kind: 'start', vm, to: 'no-such-host' });
    await story.expect(vm, { state: 'waiting' });
  },

  async 'starts nothing once its signal is aborted'(story) {
    await story.refuse({ kind: 'start', vm: story.vm, to: story.first }, { signal: AbortSignal.abort() });
    await story.expect(story.vm, { state: 'waiting' });
  },

  async 'refuses to suspend or resume a VM that is waiting'(story) {
    const { vm, first } = story;
    await story.refuse({ kind: 'suspend', vm, from: first, to: first });
    await story.refuse({ kind: 'resume', vm, from: first, to: first });
    await story.expect(vm, { state: 'waiting' });
  },

  async 'starts two VMs at once'(story) {
    const { vm, other, first, second } = story;
    const starts = [
      story.begin({ kind: 'start', vm, to: first }),
      story.begin({ kind: 'start', vm: other, to: second }),
    ];
    assert.deepEqual(await story.settle(Promise.all(starts)), [{ ok: true }, { ok: true }]);
    await story.expectRunning(other, second);
    const seen = await story.expectRunning(vm, first);
    const isSized = seen.memoryMiB > 0 && seen.vcpus > 0 && seen.cpu >= 0;
    assert.ok(isSized, `${vm} must have memory, vCPUs and a CPU demand, and is ${JSON.stringify(seen)}`);
    await story.bed.expectUnbroken?.(vm);
  },

  async 'never starts a running VM a second time'(story) {
    await story.refuse({ kind: 'start', vm: story.vm, to: story.second });
    await story.expectRunning(story.vm, story.first);
  },

  async 'pauses and unpauses, idempotently'(story) {
    const { vm, at: host } = story;
    for (const kind of ['pause', 'pause', 'unpause', 'unpause'] as const) {
      await story.succeed({ kind, vm, host });
      await story.expectRunning(vm, host, kind === 'pause');
    }
  },
};

const MIGRATING: Steps = {
  async 'migrates, and reports any progress between 0 and 1'(story) {
    const { vm, first, second } = story;
    const progress: number[] = [];
    await story.succeed(
      { kind: 'migrate', vm, from: first, to: second },
      { onProgress: (share) => progress.push(share) },
    );
    story.at = second;
    assert.deepEqual(
      progress.filter((share) => !(share >= 0 && share <= 1)),
      [],
    );
    await story.expectRunning(vm, second);
    await story.bed.expectUnbroken?.(vm);
  },

  async 'refuses to act on a VM where it no longer is'(story) {
    const { vm, first, second } = story;
    await story.refuse({ kind: 'suspend', vm, from: first, to: first });
    await story.refuse({ kind: 'stop', vm, from: first, leaves: 'waiting' });
    await story.expectRunning(vm, second);
  },
};

const ending = (remoteResume: boolean): Steps => ({
  async 'suspends a paused VM'(story) {
    const { vm, at } = story;
    await story.succeed({ kind: 'pause', vm, host: at });
    await story.succeed({ kind: 'suspend', vm, from: at, to: at });
    await story.expect(vm, { state: 'sleeping', host: at });
  },

  async 'does not boot a sleeping VM'(story) {
    await story.refuse({ kind: 'start', vm: story.vm, to: story.at });
    await story.expect(story.vm, { state: 'sleeping' });
  },

  async 'resumes paused, and goes on from where it was when unpaused'(story) {
    const { vm, first, second, at: from } = story;
    const to = remoteResume ? (from === first ? second : first) : from;
    await story.succeed({ kind: 'resume', vm, from, to });
    story.at = to;
    await story.expectRunning(vm, to, true);
    await story.succeed({ kind: 'unpause', vm, host: to });
    await story.expectRunning(vm, to);
    await story.bed.expectUnbroken?.(vm);
    // The image is spent.
    await story.refuse({ kind: 'resume', vm, from, to: from });
    await story.expectRunning(vm, to);
  },

  async 'suspends a running VM, and discards its image when it is terminated'(story) {
    const { other: vm, second: host } = story;
    await story.succeed({ kind: 'suspend', vm, from: host, to: host });
    await story.expect(vm, { state: 'sleeping', host });
    await story.succeed({ kind: 'stop', vm, from: host, leaves: 'terminated' });
    await story.refuse({ kind: 'resume', vm, from: host, to: host });
    // A hypervisor keeps the definition, which then reads as waiting.
    const left = (await story.observe()).vms.find(({ name }) => name === vm)?.state;
    assert.ok(left !== 'running' && left !== 'sleeping', `${vm} was stopped, and is ${left}`);
  },

  async 'stops a VM, which can then start again'(story) {
    const { vm, second } = story;
    await story.succeed({ kind: 'stop', vm, from: story.at, leaves: 'waiting' });
    await story.expect(vm, { state: 'waiting' });
    await story.succeed({ kind: 'start', vm, to: second });
    await story.expectRunning(vm, second);
  },
});

/** The tests are one story: run them in order, one at a time. The first calls `setUp`. They leave one VM running. */
export function backendContract(
  setUp: () => ContractBed | Promise<ContractBed>,
  { migration = true, remoteResume = true }: ContractOptions = {},
): ContractTest[] {
  let story: Story | undefined;
  return Object.entries({ ...STARTING, ...(migration && MIGRATING), ...ending(remoteResume) }).map(([title, step]) => ({
    title,
    run: async () => step((story ??= new Story(await setUp()))),
  }));
}
