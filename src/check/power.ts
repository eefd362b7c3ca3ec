import { append } from '../core/collections.ts';
import type { HostPower } from '../core/primitives.ts';
import { NOWHERE } from '../core/problem.ts';
import type { Audit } from './audit.ts';
import { describeNames } from './describe.ts';
import type { Replay } from './replay.ts';

/** Every host that an action touches is online throughout it, and a host is empty when it is powered off. */
export function checkPower(audit: Audit): void {
  const { replay } = audit;
  const { hosts, vms } = replay.problem.cluster;
  for (const step of replay.steps) {
    if (step.vm < 0) continue;
    for (const host of step.from === step.to ? [step.to] : [step.from, step.to]) {
      if (host === NOWHERE || host >= hosts.length) continue;
      const power = replay.powerSteps.get(host);
      if (power?.kind === 'powerOn') audit.requireOrder(power, step, 'power');
      else if (power) audit.requireOrder(step, power, 'power');
      else if (hosts[host].state !== 'online') {
        replay.blame(step, 'power', `needs ${hosts[host].name}, which is ${hosts[host].state}`);
      }
    }
  }
  const offs = [...replay.powerSteps.values()].filter((step) => step.kind === 'powerOff');
  if (offs.length === 0) return;
  const offByName = new Map(offs.map((step) => [hosts[step.to].name, step.to]));
  const stranded = new Map<number, number[]>();
  vms.forEach(({ migratingTo }, vm) => {
    if (replay.powerSteps.has(replay.lastPlace[vm])) append(stranded, replay.lastPlace[vm], vm);
    if (migratingTo !== undefined && offByName.has(migratingTo)) append(stranded, offByName.get(migratingTo)!, vm);
  });
  for (const step of offs) {
    const left = stranded.get(step.to);
    if (left) replay.blame(step, 'power', `strands ${describeNames(left.map((vm) => replay.vmName(vm)))}`, left);
  }
}

export function checkHostPower(replay: Replay, { rule, hosts, online }: HostPower): void {
  const wanted = online ? 'online' : 'offline';
  for (const host of hosts) {
    const state = replay.lastPower(host);
    if (state === wanted) continue;
    const step = replay.powerSteps.get(host);
    if (step) replay.blame(step, rule, `switches a host that must stay ${wanted}`);
    else replay.report('end', rule, `${replay.placeName(host)} is left ${state}, but must be ${wanted}`, [], [host]);
  }
}
