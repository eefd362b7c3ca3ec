/** Turns what a rule demands into what it charges for each breach. */
import { append, getOrCreate } from '../../core/collections.ts';
import type { AllowedHosts, Ceilings, Limit, Primitive, Weights } from '../../core/primitives.ts';
import type { Draft } from './draft.ts';
import { expected, Fault } from '../input/fault.ts';
import { hasOnlyNamedResources } from './resources.ts';

/** The weight of `soft: true`. It is more than a day of migrating, so a rule is mended whenever it can be. */
export const FIRM_WEIGHT = 100_000;
const MOST_WEIGHT = 1_000_000;
const MIB_PER_GIB = 1024;

export function asSoftness(value: unknown): boolean | number {
  if (typeof value === 'boolean' || (typeof value === 'number' && value > 0 && value <= MOST_WEIGHT)) return value;
  throw expected(`true, false, or a weight above 0 and up to ${MOST_WEIGHT}`, value);
}

/** Nothing for a hard rule. */
export function weightOf({ soft = false, continuous }: Readonly<Record<string, unknown>>): number | undefined {
  const softness = asSoftness(soft);
  if (softness === false) return undefined;
  if (continuous === true) throw new Fault([], 'a soft rule is judged at the end, so it cannot be continuous');
  return softness === true ? FIRM_WEIGHT : Math.ceil(softness);
}

/** The VMs that run, by their hosts. */
function byHost({ cluster, origin }: Draft, vms: readonly number[]): Map<number, number[]> {
  const guests = new Map<number, number[]>();
  for (const vm of vms) if (cluster.vms[vm].state === 'running') append(guests, origin[vm], vm);
  return guests;
}

type Choice = Pick<AllowedHosts, 'hosts' | 'exclude'> & { readonly vms: readonly number[] };

/** Where only arrivals are forbidden, a VM that is on a forbidden host already has that host as its exception. */
function choicesOf(draft: Draft, { vms: chosen, hosts, exclude, arrivalsOnly }: AllowedHosts): Choice[] {
  const vms = chosen === 'all' ? [...draft.cluster.vms.keys()] : chosen;
  if (!arrivalsOnly) return [{ vms, hosts, exclude }];
  const listed = new Set(hosts);
  const exceptions = [...byHost(draft, vms)].filter(([host]) => listed.has(host) === exclude);
  const excepted = new Set(exceptions.flatMap(([, guests]) => guests));
  return [
    { vms: vms.filter((vm) => !excepted.has(vm)), hosts, exclude },
    ...exceptions.map(([home, guests]) => ({
      vms: guests,
      hosts: exclude ? hosts.filter((host) => host !== home) : [...hosts, home],
      exclude,
    })),
  ];
}

/** A breach is one core, one GiB, or one of whatever else is counted. */
function unitOf({ cluster, resources }: Draft, weights: Weights): number {
  const resource = resources.find((each) => each === weights);
  return resource?.name === 'memory' && !hasOnlyNamedResources(cluster) ? MIB_PER_GIB : (resource?.scale ?? 1);
}

/** Limits on single hosts are joined, so that a search need not ask each of them about every move. */
function ceilingsOf(draft: Draft, limits: readonly Limit[]): Ceilings[] {
  const runs: { weights: Weights; pools: Limit[]; covered: Set<number> }[] = [];
  const latest = new Map<Weights, (typeof runs)[number]>();
  for (const limit of limits) {
    const { weights, hosts } = limit;
    if (hosts.some((host) => latest.get(weights)?.covered.has(host))) latest.delete(weights);
    const run = getOrCreate(latest, weights, () => runs[runs.push({ weights, pools: [], covered: new Set() }) - 1]);
    run.pools.push(limit);
    for (const host of hosts) run.covered.add(host);
  }
  return runs.map(({ weights, pools }) => ({
    kind: 'ceilings',
    weights,
    unit: unitOf(draft, weights),
    pools: pools.map(({ hosts, max }) => ({ hosts, max })),
  }));
}

/** The soft form of one rule's primitives. */
export function softened(draft: Draft, rule: string, primitives: readonly Primitive[], penalty: number): Primitive[] {
  const preferring = (choices: Choice[]): Primitive[] =>
    choices.map((choice) => ({ kind: 'preference', rule, ...choice, penalty, isRule: true }));
  const others = primitives.flatMap((primitive): Primitive | Primitive[] => {
    switch (primitive.kind) {
      case 'allowedHosts':
        return preferring(choicesOf(draft, primitive));
      case 'pinned':
        return preferring(
          Array.from(byHost(draft, primitive.vms), ([home, vms]) => ({ vms, hosts: [home], exclude: false })),
        );
      case 'disjoint':
      case 'sameGroup':
        return { kind: 'bendable', rule, wish: { ...primitive, continuous: false }, penalty };
      case 'preference':
      case 'bendable':
        return primitive;
      // A drain keeps its hosts powered for the sake of the work on them, and a soft one promises no such work.
      case 'hostPower':
      case 'limit':
        return [];
      default:
        throw new Fault([], 'only a rule about where VMs run can be soft');
    }
  });
  const limits = primitives.filter((each) => each.kind === 'limit');
  return [
    ...others,
    ...ceilingsOf(draft, limits).map((wish): Primitive => ({ kind: 'bendable', rule, wish, penalty })),
  ];
}
