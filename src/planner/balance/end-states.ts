import type { HostPower } from '../../core/primitives.ts';
import { NOWHERE, type Problem, type Step } from '../../core/problem.ts';
import { routesOf } from '../search/candidate.ts';
import type { Balancer } from './balancer.ts';

/**
 * The problem in which every host ends powered as `switched` leaves it. Balancing works within it, since a host that
 * could be switched on to hide load, or off to hide idleness, would make any cluster look even.
 */
export function withPowerSettled(problem: Problem, switched: readonly number[]): Problem {
  const { hosts } = problem.cluster;
  const flips = new Set(switched);
  const ending = (online: boolean): HostPower => ({
    kind: 'hostPower',
    rule: 'balance',
    hosts: [...hosts.keys()].filter(
      (host) =>
        hosts[host].state !== 'unreachable' && ((hosts[host].state === 'online') !== flips.has(host)) === online,
    ),
    online,
  });
  return { ...problem, primitives: [...problem.primitives, ending(true), ending(false)] };
}

export function hostsSwitchedBy(steps: readonly Step[]): number[] {
  return steps.filter(({ vm }) => vm < 0).map(({ to }) => to);
}

/** A plan that takes each VM straight to its entry of `hosts`, and suspends as `base` does. None if it deadlocks. */
export function stepsTo({ candidate }: Balancer, base: readonly Step[], hosts: Int32Array): Step[] | undefined {
  const { choosers, keepsRunning, problem } = candidate.space;
  const suspends = routesOf(base, false).filter(({ vm }) => hosts[vm] < 0);
  const arrivals = choosers
    .filter((vm) => hosts[vm] >= 0 && !(keepsRunning[vm] && hosts[vm] === problem.origin[vm]))
    .map((vm) => ({ vm, to: hosts[vm], via: NOWHERE, rank: problem.seconds.migrate[vm], start: 0 }));
  const { exact } = candidate;
  candidate.adopt([...suspends, ...arrivals], true);
  const steps = candidate.steps();
  candidate.exact = exact;
  return steps;
}
