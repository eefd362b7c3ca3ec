import { append } from '../core/collections.ts';
import type { Limit, MigrationLimit, PoweredLimit, Weights } from '../core/primitives.ts';
import { NOWHERE, type Resource } from '../core/problem.ts';
import { migrationMbps, pathBetween } from '../core/timing.ts';
import type { Audit } from './audit.ts';
import { describeAmount, describeMemory, describeNames } from './describe.ts';
import { emptyLedger, type Ledger } from './ledger.ts';
import type { Played, Replay } from './replay.ts';

/** What the VMs hold on a set of hosts as the plan goes on. */
function occupancy(replay: Replay, hosts: readonly number[], { now, next }: Weights, max: number): Ledger {
  const ledger = emptyLedger(max);
  const inside = new Set(hosts);
  for (const vm of replay.visitorsOf(hosts)) {
    const steps = replay.stepsOf(vm);
    let holds = 0;
    if (inside.has(replay.firstHost[vm])) holds = steps.length > 0 ? now[vm] : Math.min(now[vm], next[vm]);
    ledger.held += holds;
    for (const step of steps) {
      let after = inside.has(step.enters) ? next[vm] : 0;
      // A move inside the set is no arrival, so like a VM that stays, this one grows only at the end.
      if (inside.has(step.leaves)) after = Math.min(after, holds);
      if (after > holds) ledger.takes.push({ step, amount: after - holds });
      if (after < holds) ledger.frees.push({ step, amount: holds - after });
      holds = after;
    }
  }
  return ledger;
}

/** Steps that each hold an amount for as long as they last. */
function concurrency(steps: readonly Played[], max: number, amountOf: (step: Played) => number): Ledger {
  const entries = steps.map((step) => ({ step, amount: amountOf(step) }));
  return { max, held: 0, takes: entries, frees: entries };
}

/** What the running VMs need of a resource on each host, once the plan is done. */
export function finalLoads({ problem, lastHost }: Replay, { next }: Weights): Float64Array {
  const loads = new Float64Array(problem.cluster.hosts.length);
  for (let vm = 0; vm < lastHost.length; vm++) if (lastHost[vm] !== NOWHERE) loads[lastHost[vm]] += next[vm];
  return loads;
}

/** What no host can pass in any order of events: all that it holds at first, and all that arrives. */
function peakLoads({ problem, firstHost, steps }: Replay, { now, next }: Weights): Float64Array {
  const loads = new Float64Array(problem.cluster.hosts.length);
  for (let vm = 0; vm < firstHost.length; vm++) if (firstHost[vm] !== NOWHERE) loads[firstHost[vm]] += now[vm];
  for (const { vm, enters } of steps) if (enters !== NOWHERE) loads[enters] += next[vm];
  return loads;
}

export function checkResource(audit: Audit, resource: Resource): void {
  const { replay } = audit;
  const rule = `capacity(${resource.name})`;
  const excess = (host: number, load: number): string =>
    `${describeAmount(resource, load)}, over its ${describeAmount(resource, resource.capacity[host])}`;
  const loadsIfNoneLeft = peakLoads(replay, resource);
  for (const host of resource.endOnly ? [] : replay.arrivalsByHost.keys()) {
    if (loadsIfNoneLeft[host] <= resource.capacity[host]) continue;
    const ledger = occupancy(replay, [host], resource, resource.capacity[host]);
    audit.requireRoom(ledger, rule, (load) => `${replay.placeName(host)} to ${excess(host, load)}`);
  }
  const loads = finalLoads(replay, resource);
  for (let host = 0; host < loads.length; host++) {
    if (loads[host] <= Math.max(0, resource.capacity[host]) || replay.lastPower(host) !== 'online') continue;
    const vms = replay.visitorsOf([host]).filter((vm) => replay.lastHost[vm] === host && resource.next[vm] > 0);
    replay.report('end', rule, `${replay.placeName(host)} is left with ${excess(host, loads[host])}`, vms, [host]);
  }
}

export function checkLimit(audit: Audit, { rule, hosts, weights, max, continuous }: Limit): void {
  const { replay } = audit;
  const excess = (load: number): string => {
    const resource = replay.problem.resources.find(({ next }) => next === weights.next);
    const show = (amount: number): string => (resource ? describeAmount(resource, amount) : `${amount}`);
    return `${show(load)}, over the limit of ${show(max)}`;
  };
  const names = (): string => describeNames(hosts.map((host) => replay.placeName(host)));
  if (continuous && hosts.some((host) => replay.arrivalsByHost.has(host))) {
    audit.requireRoom(occupancy(replay, hosts, weights, max), rule, (load) => `${names()} to ${excess(load)}`);
  }
  const inside = hosts.length > 1 ? new Set(hosts) : undefined;
  const endsInside = (vm: number): boolean => inside?.has(replay.lastHost[vm]) ?? replay.lastHost[vm] === hosts[0];
  const vms = replay.visitorsOf(hosts).filter((vm) => weights.next[vm] > 0 && endsInside(vm));
  const load = vms.reduce((sum, vm) => sum + weights.next[vm], 0);
  if (load <= max) return;
  replay.report('end', rule, `${names()} ${inside ? 'are' : 'is'} left with ${excess(load)}`, vms, hosts);
}

export function checkImageStores(audit: Audit): void {
  const { replay } = audit;
  const { cluster, origin, imageCapacity } = replay.problem;
  const ledgers = new Map<number, Ledger>();
  for (const step of replay.steps) {
    if (step.kind !== 'suspend' || cluster.vms[step.vm].memoryMiB === 0) continue;
    if (!ledgers.has(step.to)) ledgers.set(step.to, emptyLedger(imageCapacity[step.to]));
    ledgers.get(step.to)!.takes.push({ step, amount: cluster.vms[step.vm].memoryMiB });
  }
  if (ledgers.size === 0) return;
  cluster.vms.forEach(({ state, memoryMiB }, vm) => {
    const ledger = state === 'sleeping' && memoryMiB > 0 && ledgers.get(origin[vm]);
    if (!ledger) return;
    ledger.held += memoryMiB;
    const step = replay.stepsOf(vm).at(0);
    if (step) ledger.frees.push({ step, amount: memoryMiB });
  });
  for (const [place, ledger] of ledgers) {
    const name = replay.placeName(place);
    const describe = (load: number): string =>
      `the images on ${name} to ${describeMemory(load)}, over its ${describeMemory(ledger.max)}`;
    audit.requireRoom(ledger, 'capacity(images)', describe);
  }
}

export function checkLinks(audit: Audit): void {
  const { network, cluster } = audit.replay.problem;
  if (network.linkMbps.length === 0) return;
  const crossings = new Map<number, Played[]>();
  for (const step of audit.replay.steps) {
    if (step.kind !== 'migrate') continue;
    for (const link of pathBetween(network, step.from, step.to)) append(crossings, link, step);
  }
  for (const [link, steps] of crossings) {
    const name = cluster.links?.[link].name ?? link;
    const ledger = concurrency(steps, network.linkMbps[link], ({ from, to }) => migrationMbps(network, from, to));
    audit.requireRoom(ledger, `link(${name})`, (load) => `link ${name} to ${load} Mbit/s, over its ${ledger.max}`);
  }
}

export function checkMigrationLimit(audit: Audit, { rule, vms, per, max }: MigrationLimit): void {
  const { replay } = audit;
  const sharing = new Map<number, Played[]>();
  for (const step of vms === 'all' ? replay.steps : vms.flatMap((vm) => replay.stepsOf(vm))) {
    if (step.kind !== 'migrate') continue;
    for (const host of per === 'host' ? [step.from, step.to] : [NOWHERE]) append(sharing, host, step);
  }
  for (const [host, steps] of sharing) {
    if (steps.length <= max) continue;
    const where = host === NOWHERE ? 'the cluster' : replay.placeName(host);
    const ledger = concurrency(steps, max, () => 1);
    audit.requireRoom(ledger, rule, (load) => `${where} to ${load} migrations at once, over the limit of ${max}`);
  }
}

export function checkPoweredLimit(audit: Audit, { rule, hosts, max, continuous }: PoweredLimit): void {
  const { replay } = audit;
  const excess = (count: number): string => `${count}, over the limit of ${max}`;
  if (continuous) {
    const ledger = emptyLedger(max);
    for (const host of hosts) {
      if (replay.problem.cluster.hosts[host].state !== 'offline') ledger.held++;
      const step = replay.powerSteps.get(host);
      if (step) (step.kind === 'powerOn' ? ledger.takes : ledger.frees).push({ step, amount: 1 });
    }
    audit.requireRoom(ledger, rule, (load) => `the powered hosts to ${excess(load)}`);
  }
  const powered = hosts.filter((host) => replay.lastPower(host) !== 'offline');
  if (powered.length > max)
    replay.report('end', rule, `the hosts left powered number ${excess(powered.length)}`, [], powered);
}
