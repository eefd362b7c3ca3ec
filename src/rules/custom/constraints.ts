/** The primitives as the author of a rule writes them: with VMs and hosts, or their names, in place of indexes. */
import type { Host, Vm } from '../../core/cluster.ts';
import type { Partition, Primitive, Weights } from '../../core/primitives.ts';
import type { Draft } from '../compiler/draft.ts';
import { softened, weightOf } from '../compiler/soft.ts';
import { expected, Fault, shown, under } from '../input/fault.ts';
import { LIMITS } from '../input/limits.ts';
import { asChoice, asFlag, asList, asMapping, asName, asWhole, isMapping } from '../input/values.ts';

type Vms = readonly (Vm | string)[];
type Hosts = readonly (Host | string)[];

interface Placing {
  /** True, or the weight of each breach, makes it a cost and not a demand. */
  readonly soft?: boolean | number;
}

interface Lasting extends Placing {
  /** True to hold at each arrival, and not only at the end. */
  readonly continuous?: boolean;
}

export type Constraint =
  /** The VMs arrive and end only on the hosts or, with `exclude`, on none of them. */
  | (Placing & {
      readonly kind: 'allowedHosts';
      readonly vms: Vms | 'all';
      readonly hosts: Hosts;
      readonly exclude?: boolean;
      /** True when a VM that is on a forbidden host may stay there. */
      readonly arrivalsOnly?: boolean;
    })
  /** The VMs do not migrate. */
  | (Placing & { readonly kind: 'pinned'; readonly vms: Vms })
  /** The VMs share one host or, with `by`, one group: of a label's values, or of those listed. */
  | (Lasting & { readonly kind: 'sameGroup'; readonly vms: Vms; readonly by?: string | readonly Hosts[] })
  /** No host, or group, has VMs of two sets. With `againstOthers`, and no `by`, all other VMs form one more set. */
  | (Lasting & {
      readonly kind: 'disjoint';
      readonly sets: readonly Vms[];
      readonly by?: string | readonly Hosts[];
      readonly againstOthers?: boolean;
    })
  /** The VMs on the hosts, together or `perHost`, weigh at most `max`. Weights are whole, and 1 by default. */
  | (Lasting & {
      readonly kind: 'limit';
      readonly hosts: Hosts;
      readonly max: number;
      readonly weigh?: (vm: Vm) => number;
      readonly perHost?: boolean;
    })
  /** The actions of each stage end before those of the next start. */
  | { readonly kind: 'order'; readonly stages: readonly Vms[]; readonly actions: 'migrations' | 'stateChanges' }
  /** At most `max` of the VMs migrate at once. */
  | {
      readonly kind: 'migrationLimit';
      readonly vms: Vms | 'all';
      readonly per: 'cluster' | 'host';
      readonly max: number;
    }
  /** Every action of the VMs starts, and ends, within so many seconds of the plan's start. */
  | { readonly kind: 'timeWindow'; readonly vms: Vms; readonly latestStart?: number; readonly latestEnd?: number };

const KEYS: Readonly<Record<Constraint['kind'], readonly string[]>> = {
  allowedHosts: ['vms', 'hosts', 'exclude', 'arrivalsOnly', 'soft'],
  pinned: ['vms', 'soft'],
  sameGroup: ['vms', 'by', 'continuous', 'soft'],
  disjoint: ['sets', 'by', 'againstOthers', 'continuous', 'soft'],
  limit: ['hosts', 'max', 'weigh', 'perHost', 'continuous', 'soft'],
  order: ['stages', 'actions'],
  migrationLimit: ['vms', 'per', 'max'],
  timeWindow: ['vms', 'latestStart', 'latestEnd'],
};

const namesIn = (items: unknown): string[] => asList(items, (item) => asName(isMapping(item) ? item.name : item));
const asAmount = (value: unknown): number => asWhole(value, 0, LIMITS.amount);

/** Each different set of weights costs the search a dimension, so equal ones are made one. */
function weightsOf(draft: Draft, weigh: unknown): Weights {
  if (weigh === undefined) return draft.ones;
  if (typeof weigh !== 'function') throw expected('a function of a VM', weigh);
  const now = Float64Array.from(draft.cluster.vms, (vm) => {
    const weight: unknown = (weigh as (vm: Vm) => unknown)(vm);
    return under([shown(vm.name)], () => asAmount(weight));
  });
  const known = draft.shared('custom weights', (): Weights[] => []);
  const same = known.find((other) => other.now.every((weight, vm) => weight === now[vm]));
  if (!same && known.length === LIMITS.resources)
    throw new Fault([], `rules weigh VMs in at most ${LIMITS.resources} different ways`);
  return same ?? known[known.push({ now, next: now }) - 1];
}

function demandsOf(draft: Draft, rule: string, kind: Constraint['kind'], body: Record<string, unknown>): Primitive[] {
  const { names } = draft;
  const read = <T>(key: string, as: (value: unknown) => T): T => under([key], () => as(body[key]));
  const optional = <T>(key: string, as: (value: unknown) => T): T | undefined =>
    body[key] === undefined ? undefined : read(key, as);
  const flag = (key: string): boolean => optional(key, asFlag) ?? false;
  const asVms = (value: unknown): readonly number[] => names.vms.select(namesIn(value));
  const asVmsOrAll = (value: unknown): readonly number[] | 'all' => (value === 'all' ? value : asVms(value));
  const asHosts = (value: unknown): readonly number[] => names.hosts.select(namesIn(value));
  const asSets = (value: unknown): (readonly number[])[] => names.selectVmSets(asList(value, namesIn));
  const asGroups = (value: unknown): Partition =>
    names.partition(typeof value === 'string' ? value : asList(value, namesIn));
  const continuous = flag('continuous');

  switch (kind) {
    case 'allowedHosts': {
      const [vms, hosts] = [read('vms', asVmsOrAll), read('hosts', asHosts)];
      return [{ kind, rule, vms, hosts, exclude: flag('exclude'), arrivalsOnly: flag('arrivalsOnly') }];
    }
    case 'pinned':
      return [{ kind, rule, vms: read('vms', asVms), frozen: false }];
    case 'sameGroup':
      return [{ kind, rule, vms: read('vms', asVms), groups: optional('by', asGroups), continuous }];
    case 'disjoint': {
      const [by, againstOthers] = [optional('by', asGroups), flag('againstOthers')];
      if (by && againstOthers) throw new Fault(['by'], 'it does not go with "againstOthers"');
      return [{ kind, rule, sets: read('sets', asSets), groups: by && names.completed(by), againstOthers, continuous }];
    }
    case 'limit': {
      const [hosts, max] = [read('hosts', asHosts), read('max', asAmount)];
      const weights = read('weigh', (weigh) => weightsOf(draft, weigh));
      const pools = flag('perHost') ? hosts.map((host) => [host]) : [hosts].filter(({ length }) => length > 0);
      return pools.map((pool) => ({ kind, rule, hosts: pool, weights, max, continuous }));
    }
    case 'order': {
      const actions = read('actions', (value) => asChoice(value, 'value', ['migrations', 'stateChanges']));
      return [{ kind, rule, stages: read('stages', asSets), actions }];
    }
    case 'migrationLimit': {
      const per = read('per', (value) => asChoice(value, 'value', ['cluster', 'host']));
      return [
        { kind, rule, vms: read('vms', asVmsOrAll), per, max: read('max', (max) => asWhole(max, 1, LIMITS.amount)) },
      ];
    }
    case 'timeWindow': {
      const [latestStart, latestEnd] = [optional('latestStart', asAmount), optional('latestEnd', asAmount)];
      return [{ kind, rule, vms: read('vms', asVms), latestStart, latestEnd }];
    }
  }
}

/** Checks a constraint, since no compiler may have, and gives its primitives. */
export function primitivesOf(draft: Draft, rule: string, constraint: unknown): Primitive[] {
  const kinds = Object.keys(KEYS) as Constraint['kind'][];
  const kind = under(['kind'], () => asChoice(asMapping(constraint).kind, 'kind', kinds));
  const body = asMapping(constraint, ['kind', ...KEYS[kind]]);
  const demands = demandsOf(draft, rule, kind, body);
  const weight = under(['soft'], () => weightOf(body));
  return weight === undefined ? demands : softened(draft, rule, demands, weight);
}
