/** One PlanetLab day with memory counted and every host left on: `balance` against `repair`. */
import { type Cluster, policies, readPlanetLab, type Round, simulate } from '../../src/index.ts';
import { mean, printTable, readArgument } from './figures.ts';
import { unevennessOf } from './unevenness.ts';

/** The day's VMs fill four fifths of the memory of so many hosts. */
const HOSTS = 400;
const SAMPLE_MS = 300_000;

/** Deals the VMs round the hosts by memory alone, as an operator who has not seen their load would. */
function dealt({ hosts: all, vms }: Cluster): Cluster {
  const hosts = all.slice(0, HOSTS).map((host) => ({ ...host, state: 'online' as const, powerControl: false }));
  const freeMiB = hosts.map(({ memoryMiB }) => memoryMiB);
  let turn = 0;
  const largestFirst = vms.toSorted((a, b) => b.memoryMiB - a.memoryMiB);
  return {
    hosts,
    vms: largestFirst.map((vm) => {
      const at = hosts.map((_, step) => (turn + step) % HOSTS).find((host) => freeMiB[host] >= vm.memoryMiB);
      if (at === undefined) throw new Error(`the day's VMs do not fit in the memory of ${HOSTS} hosts`);
      freeMiB[at] -= vm.memoryMiB;
      turn = at + 1;
      return { ...vm, host: hosts[at].name };
    }),
  };
}

const day = await readArgument('vmshift experiment planetlab-balance FOLDER_OR_ARCHIVE', readPlanetLab);
const scenario = { ...day, cluster: dealt(day.cluster), planner: { iterations: 2000, solves: 0 } };

const rows = [];
for (const policy of [policies.repair, policies.balance]) {
  // The first reading of each five minutes shows the new demand, before the policy has answered it.
  const samples = new Map<number, { memory: number; cpu: number }>();
  const onRound = ({ startedAtMs, observed }: Round): void => {
    const step = Math.floor(startedAtMs / SAMPLE_MS);
    if (observed && !samples.has(step)) samples.set(step, unevennessOf(observed));
  };
  const result = await simulate(scenario, { policy, onRound });
  if (result.policyFault) throw new Error(result.policyFault.message);
  console.error(`Ran ${result.policy}.`);
  const meanOf = (key: 'memory' | 'cpu'): number => mean(Array.from(samples.values(), (sample) => sample[key]));
  rows.push({
    Policy: result.policy,
    'Overload (host-s)': Math.round(result.overloadedHostSeconds),
    'Unserved (core-s)': Math.round(result.unservedCoreSeconds),
    'Memory unevenness': meanOf('memory').toFixed(2),
    'CPU unevenness': meanOf('cpu').toFixed(2),
    Migrations: result.actionsByKind.migrate,
  });
}
console.log(`${day.cluster.vms.length} VMs on ${HOSTS} hosts.\n`);
printTable(rows);
