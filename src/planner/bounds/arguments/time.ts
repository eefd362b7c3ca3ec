/** Arguments about order and time. */
import { append } from '../../../core/collections.ts';
import { earliestEnd, earliestStartsOf } from '../earliest.ts';
import { obligationsOf } from '../obligations.ts';
import { leastSpan, slotsOf } from '../queues.ts';
import { firstOf, hostName, vmName, vmNames, type Argument } from './argument.ts';

export const circularOrder: Argument = (problem) => {
  const vms = [...earliestStartsOf(problem)].filter(([, start]) => start === Infinity).map(([vm]) => vm);
  return vms.length > 0 ? { summary: `the actions on ${vmNames(problem, vms)} wait for each other`, vms } : undefined;
};

/** An action, or a host's queue of them, cannot start or end in time. */
export const tooSlow: Argument = (problem) =>
  firstOf(problem.primitives, (window) => {
    if (window.kind !== 'timeWindow') return undefined;
    const { rule, vms, latestStart = Infinity, latestEnd = Infinity } = window;
    const queues = new Map<number, number[]>();
    for (const vm of vms) {
      const [start, end] = [earliestStartsOf(problem).get(vm) ?? 0, earliestEnd(problem, vm)];
      if (start > latestStart || end > latestEnd) {
        const fault = start > 0 ? `cannot start before ${start} s` : `takes ${end} s`;
        return { summary: `${rule} cannot hold: the action on ${vmName(problem, vm)} ${fault}`, vms: [vm] };
      }
      if (obligationsOf(problem).evacuees.has(vm)) append(queues, problem.origin[vm], vm);
    }
    const slots = slotsOf(problem);
    return firstOf(queues, ([host, leaving]) => {
      const seconds = leastSpan(
        leaving.map((vm) => problem.seconds.migrate[vm]),
        slots,
      );
      if (seconds <= latestEnd && (latestStart > 0 || leaving.length <= slots)) return undefined;
      const queue = `${leaving.length} VMs must leave ${hostName(problem, host)}, ${slots} at a time`;
      return { summary: `${rule} cannot hold: ${queue}, which takes at least ${seconds} s`, vms: leaving };
    });
  });
