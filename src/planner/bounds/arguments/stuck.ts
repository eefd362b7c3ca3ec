/** Arguments about one VM or one host that cannot do what it must. */
import { domainsOf } from '../../problem/domains.ts';
import { changesState, nativesOf } from '../../problem/loads.ts';
import { movePrice, obligationsOf } from '../obligations.ts';
import { firstOf, hostName, possibleHosts, vmName, vmNames, type Argument, type Refutation } from './argument.ts';

export const heldVm: Argument = (problem) => {
  const { stateChanges, evacuees } = obligationsOf(problem);
  const domains = domainsOf(problem);
  const frozen = stateChanges.find((vm) => domains.pin(vm)?.frozen);
  if (frozen !== undefined) {
    const summary = `${problem.wantedBy.get(frozen)}, but ${domains.pin(frozen)!.rule} forbids that`;
    return { summary, vms: [frozen] };
  }
  return firstOf(evacuees, ([vm, rule]) => {
    const pin = domains.pin(vm);
    const mustLeave = `${vmName(problem, vm)} must leave ${hostName(problem, problem.origin[vm])} for ${rule}`;
    return pin && { summary: `${mustLeave}, but ${pin.rule} keeps it there`, vms: [vm] };
  });
};

export const impossiblePower: Argument = (problem) => {
  const { wantedOn, wantedOff } = domainsOf(problem);
  return firstOf([...wantedOn, ...wantedOff], ([host, rule]) => {
    const { name, state, powerControl } = problem.cluster.hosts[host];
    const refuse = (why: string, vms: number[] = []): Refutation => ({ summary: `${rule} cannot hold: ${why}`, vms });
    if (wantedOn.has(host) && wantedOff.has(host)) return refuse(`${wantedOff.get(host)} wants ${name} off`);
    if (state === (wantedOn.has(host) ? 'online' : 'offline')) return undefined;
    if (state === 'unreachable') return refuse(`${name} is unreachable`);
    if (powerControl === false) return refuse(`${name} has no power control`);
    const asleep = nativesOf(problem)[host].find(
      (vm) => problem.wanted[vm] === 'sleeping' && !changesState(problem, vm),
    );
    if (asleep === undefined || wantedOn.has(host)) return undefined;
    return refuse(`${name} holds the image of ${vmName(problem, asleep)}`, [asleep]);
  });
};

export const homelessVm: Argument = (problem) => {
  const { stateChanges, evacuees } = obligationsOf(problem);
  const vms = [...stateChanges, ...evacuees.keys()].filter((vm) => problem.wanted[vm] === 'running');
  const vm = vms.find((each) => possibleHosts(problem, each).next().done);
  return vm === undefined ? undefined : { summary: `no host can take ${vmName(problem, vm)}`, vms: [vm] };
};

export const incurableFault: Argument = (problem) =>
  firstOf(obligationsOf(problem).faults, ({ rules, host, vms, cure }) => {
    const where = host === undefined ? '' : ` on ${hostName(problem, host)}`;
    const held = vms.filter((vm) => domainsOf(problem).pin(vm));
    const names = vmNames(problem, held);
    if (!cure(movePrice(problem))) {
      return { summary: `${rules.join(' and ')} cannot hold${where}, since ${names} cannot move`, vms: held };
    }
    const fitsNowhere = (vm: number): boolean => possibleHosts(problem, vm).next().done === true;
    const vm = host === undefined ? undefined : vms.find(fitsNowhere);
    return vm === undefined ? undefined : { summary: `no host can take ${vmName(problem, vm)}`, vms: [vm] };
  });
