import type { Host, Vm } from '../../src/core/cluster.ts';
import { range } from '../../src/core/collections.ts';
import type { Scenario, ScenarioJob } from '../../src/rules/scenario.ts';

/** Hosts `n1`, `n2` and so on. */
export const hosts = (count: number, more: Partial<Host> = {}): Host[] =>
  range(count).map((index) => ({ name: `n${index + 1}`, state: 'online', cpu: 2, memoryMiB: 4096, ...more }));

/** Running if it has a host, and else waiting. */
export const vm = (name: string, host?: string, more: Partial<Vm> = {}): Vm => ({
  name,
  state: host ? 'running' : 'waiting',
  host,
  vcpus: 1,
  cpu: 1,
  memoryMiB: 1024,
  ...more,
});

/** A job of `count` single-CPU VMs. */
export const job = (
  name: string,
  count: number,
  work: ScenarioJob['work'],
  more: Partial<ScenarioJob> = {},
): ScenarioJob => ({
  name,
  submitSeconds: 0,
  vms: [{ count, vcpus: 1, memoryMiB: 1024 }],
  work,
  ...more,
});

/** A scenario that starts no solver, so that it runs in milliseconds. */
export const scenario = (on: Host[], { vms = [], ...more }: Partial<Scenario> & { vms?: Vm[] } = {}): Scenario => ({
  cluster: { hosts: on, vms },
  planner: { iterations: 2000, solves: 0 },
  ...more,
});
