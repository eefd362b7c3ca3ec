import { Random } from '../../src/core/random.ts';

export const GiB = 1024;

export const host = (name, memoryGiB, more = {}) => ({
  name,
  state: 'online',
  cpu: 64,
  memoryMiB: memoryGiB * GiB,
  ...more,
});

/** A VM with no host is waiting. */
export const vm = (name, memoryGiB, on?, more = {}) => ({
  name,
  state: on === undefined ? 'waiting' : 'running',
  host: on,
  vcpus: 1,
  cpu: 1,
  memoryMiB: memoryGiB * GiB,
  ...more,
});

/** Effort that never starts a solver, so that a test of the search is quick and repeatable. */
export const searchOnly = (iterations = 20_000) => ({ work: { iterations, solves: 0, failsPerSolve: 0 } });

/** Hosts about 90% full in both resources. Those with CPU to spare lack memory, so repair takes swaps and waits. */
export function crowdedCluster(hostCount, seed) {
  const random = new Random(seed);
  const hosts = Array.from({ length: hostCount }, (_, index) => host(`h${index}`, 64));
  const vms = [];
  for (const [index, { name }] of hosts.entries()) {
    const busy = index % 2 === 0;
    for (let free = busy ? 54 : 64; free >= 2;) {
      const size = random.pick([2, 4, 8].filter((each) => each <= free));
      vms.push(vm(`v${vms.length}`, size, name, { vcpus: 8, cpu: 1 + random.below(busy ? 8 : 4) }));
      free -= size;
    }
  }
  const cpu = Math.ceil(vms.reduce((sum, each) => sum + each.cpu, 0) / hostCount / 0.88);
  return { hosts: hosts.map((each) => ({ ...each, cpu })), vms };
}

export const moves = (plan) =>
  plan.actions.map(({ kind, vm, host, from, to }) => [kind, vm ?? host, from, to].filter(Boolean).join(' '));
