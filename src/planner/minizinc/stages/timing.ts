import type { HostPower } from '../../../core/primitives.ts';
import type { Problem, Step } from '../../../core/problem.ts';
import { Candidate, routesOf } from '../../search/candidate.ts';

/** The stricter problem in which the hosts that some steps switch must end that way. */
export function withPowerOf(problem: Problem, steps: readonly Step[]): Problem {
  const switches = steps
    .filter(({ vm }) => vm < 0)
    .map(({ kind, to }): HostPower => ({ kind: 'hostPower', rule: 'power', hosts: [to], online: kind === 'powerOn' }));
  return switches.length === 0 ? problem : { ...problem, primitives: [...problem.primitives, ...switches] };
}

/**
 * Ways to give times to the actions that lead to an end state. Each starts as soon as it can, in the order of their
 * expected starts and then smallest first. No destination changes, so there is none if they deadlock.
 */
export function timed(problem: Problem, steps: readonly Step[]): Step[][] {
  const plan = new Candidate(withPowerOf(problem, steps), false);
  const routes = routesOf(steps, true);
  // Migrations make room for others, so the first way lets them go before every start and resume.
  return ['migrations first', 'in order', 'on time'].flatMap((way) => {
    const ranked = routes.map((route) => {
      const start = way === 'migrations first' && plan.space.action[route.vm] !== 'migrate' ? 1 : route.start;
      return { ...route, rank: start + problem.seconds.migrate[route.vm] / 1024 };
    });
    plan.adopt(ranked, way !== 'on time');
    const timing = plan.steps();
    return timing ? [timing] : [];
  });
}
