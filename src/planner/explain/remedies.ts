import { describeAmount } from '../../check/describe.ts';
import { gcd, range, sumOf } from '../../core/collections.ts';
import type { Problem, Resource } from '../../core/problem.ts';
import { domainsOf } from '../problem/domains.ts';
import { dimensionsOf } from '../problem/loads.ts';
import { narrowed, vmsNamedBy, withoutVms, withResources } from '../problem/variants.ts';
import { withDemands } from './demands.ts';
import type { Oracle } from './oracle.ts';

/** How many hosts, VMs or rules are tried for each kind of change. */
const MOST_TRIED = 4;

export interface Conflict {
  readonly rules: readonly string[];
  readonly vms: readonly number[];
}

/** Whether a variant is known to have a plan. */
type Works = (variant: () => Problem) => Promise<boolean>;

/** Names the one VM that a rule need let go, if one is enough, or else the whole rule. */
async function relaxation(
  problem: Problem,
  rule: string,
  vms: readonly number[],
  works: Works,
): Promise<string | undefined> {
  if (!(await works(() => withDemands(problem, (demand) => demand !== rule)))) return undefined;
  const named = new Set(problem.primitives.filter((each) => each.rule === rule).flatMap(vmsNamedBy));
  for (const vm of named.size > 1 ? vms.filter((each) => named.has(each)).slice(0, MOST_TRIED) : []) {
    const primitives = problem.primitives.map((each) =>
      each.rule === rule ? narrowed(each, (other) => other !== vm) : each,
    );
    if (await works(() => ({ ...problem, primitives }))) return `exempt ${problem.cluster.vms[vm].name} from ${rule}`;
  }
  return new Set(problem.wantedBy.values()).has(rule) ? `drop the wish that ${rule}` : `drop ${rule}`;
}

/** The least that one host would need to gain, among those with the most to spare. */
async function enlargement(problem: Problem, resource: Resource, works: Works): Promise<string | undefined> {
  const { endLoad } = dimensionsOf(problem).find(({ weights }) => weights === resource) ?? {};
  if (!endLoad) return undefined;
  const spare = (host: number): number => resource.capacity[host] - endLoad[host];
  const byRoom = range(resource.capacity.length)
    .filter((host) => domainsOf(problem).mayHoldVms(host))
    .sort((a, b) => spare(b) - spare(a));
  const hosts = new Set([...byRoom.slice(0, MOST_TRIED), ...byRoom.slice(-1)]);
  // No finer step can matter, and trying thousandths of a core uses up the time before the least is found.
  const step =
    [resource.now, resource.next, resource.capacity].reduce((common, each) => each.reduce(gcd, common), 0) || 1;
  const suffices = (host: number, steps: number): Promise<boolean> => {
    const capacity = resource.capacity.with(host, resource.capacity[host] + steps * step);
    return works(() => withResources(problem, (each) => (each === resource ? { ...each, capacity } : each)));
  };
  let [best, least] = [-1, sumOf(resource.next, Number) / step + 1];
  for (const host of hosts) {
    if (least <= 1 || !(await suffices(host, least - 1))) continue;
    [best, least] = [host, least - 1];
    for (let tooLittle = 0; least - tooLittle > 1;) {
      // From below, since too little is often refuted at once, while enough takes a plan to show.
      const middle = Math.min(Math.floor((least + tooLittle) / 2), Math.max(1, 2 * tooLittle));
      if (await suffices(host, middle)) least = middle;
      else tooLittle = middle;
    }
  }
  return best < 0 ? undefined : `add ${describeAmount(resource, least * step)} to ${problem.cluster.hosts[best].name}`;
}

async function shutdown(problem: Problem, vms: readonly number[], works: Works): Promise<string | undefined> {
  const { vms: all } = problem.cluster;
  const smallestFirst = vms
    .filter((vm) => all[vm].state === 'running')
    .sort((a, b) => all[a].memoryMiB - all[b].memoryMiB);
  for (const vm of smallestFirst.slice(0, MOST_TRIED)) {
    if (await works(() => withoutVms(problem, new Set([vm])))) return `shut down ${all[vm].name}`;
  }
  return undefined;
}

/** Single changes with which `problem` is seen to have a plan, the least intrusive kinds first. */
export async function remediesFor(problem: Problem, { rules, vms }: Conflict, oracle: Oracle): Promise<string[]> {
  const works: Works = async (variant) => (await oracle.decide(variant, 'quick')) === 'feasible';
  const remedies: (string | undefined)[] = [];
  for (const rule of rules.filter((each) => !each.startsWith('capacity(')).slice(0, 2 * MOST_TRIED)) {
    remedies.push(await relaxation(problem, rule, vms, works));
  }
  for (const resource of problem.resources) {
    if (rules.includes(`capacity(${resource.name})`)) remedies.push(await enlargement(problem, resource, works));
  }
  remedies.push(await shutdown(problem, vms, works));
  const rank = (remedy: string): number => Number(!remedy.startsWith('exempt '));
  return remedies.filter((remedy) => remedy !== undefined).sort((a, b) => rank(a) - rank(b));
}
