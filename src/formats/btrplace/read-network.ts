import type { Link } from '../../core/cluster.ts';
import { append, sumOf } from '../../core/collections.ts';
import { MEGABITS_PER_GIB } from '../../core/durations.ts';
import { Fault, shown } from '../../rules/input/fault.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import { asChoice, asList, asMapping, asName, asNumber, asWhole } from '../../rules/input/values.ts';
import { asAmount, type Elements, field, type Json, optionalField } from './elements.ts';

/** Each link lists the nodes behind it, so the memory that they take grows with the depth. */
const MAX_HOPS = 64;

interface Cable {
  readonly id: number;
  readonly mbps: number;
  readonly ends: readonly [string, string];
}

function unsupported(what: string): Fault {
  return new Fault([], `the view "net" is supported for a tree with default routing, and this one ${what}`);
}

export interface Network {
  readonly links: Link[];
  /** What a switch of limited capacity carries at once. */
  readonly mostMigrations?: number;
}

export function readNetwork(view: Json, nodes: Elements): Network {
  if (!view.routing || !view.links || !view.switches) throw unsupported('lacks its routing, links or switches');
  const routing = field(view, 'routing', (value) => field(asMapping(value), 'type', asName));
  if (routing !== 'default') throw unsupported(`has ${shown(routing)} routing`);
  const cablesAt = new Map<string, Cable[]>();
  for (const cable of field(view, 'links', (links) => asList(links, (link) => readCable(asMapping(link), nodes)))) {
    for (const end of cable.ends) append(cablesAt, end, cable);
  }
  const [blocking] = field(view, 'switches', (switches) =>
    asList(switches, (value) => blockingSwitch(asMapping(value), cablesAt, nodes)).flat(),
  );
  if (nodes.ids.length < 2) return { links: [] };

  const links: Link[] = [];
  const reached = new Set<string>();
  const nodesBehind = (place: string, via: Cable | undefined, hops: number): string[] => {
    if (reached.has(place)) throw unsupported(`has a cycle through ${place}`);
    if (hops > MAX_HOPS) throw unsupported(`is more than ${MAX_HOPS} links deep`);
    reached.add(place);
    const cables = cablesAt.get(place) ?? [];
    if (place.startsWith('node')) {
      if (cables.length > 1) throw unsupported(`has several links at ${place}`);
      return [nodes.nameOf(Number(place.slice('node '.length)))];
    }
    return cables.flatMap((cable) => {
      if (cable === via) return [];
      const hosts = nodesBehind(cable.ends[cable.ends[0] === place ? 1 : 0], cable, hops + 1);
      if (hosts.length > 0) links.push({ name: `link#${cable.id}`, hosts, bandwidthMbps: cable.mbps });
      return hosts;
    });
  };
  const root = cablesAt.get(`node ${nodes.ids[0]}`)?.[0].ends[0];
  if (root !== undefined) nodesBehind(root, undefined, 0);
  const apart = nodes.ids.find((id) => !reached.has(`node ${id}`));
  if (apart !== undefined) throw unsupported(`does not connect node ${apart} to the others`);
  if (!blocking) return { links };
  const mbps = Math.min(blocking.linkMbps, blocking.capacity);
  return {
    links: links.map((link) => ({ ...link, bandwidthMbps: mbps })),
    mostMigrations: Math.floor(blocking.capacity / mbps),
  };
}

/** BtrPlace takes a capacity that is not positive for no limit. */
function asCapacity(value: unknown): number {
  return typeof value === 'number' && value <= 0 ? LIMITS.amount : asWhole(value, 1, LIMITS.amount);
}

function readCable(link: Json, nodes: Elements): Cable {
  const far = field(link, 'physicalElement', (value) => {
    const element = asMapping(value);
    const type = field(element, 'type', (name) => asChoice(name, 'type', ['node', 'switch']));
    return `${type} ${field(element, 'id', (id) => (type === 'node' ? nodes.ids[nodes.indexOf(id)] : asAmount(id)))}`;
  });
  return {
    id: field(link, 'id', asAmount),
    mbps: field(link, 'capacity', asCapacity),
    ends: [`switch ${field(link, 'switch', asAmount)}`, far],
  };
}

/**
 * Every migration through a switch takes two of its links, so half their sum is the most that it ever carries.
 * A lower capacity is a limit on the number of migrations, if all of them pass the switch at one speed.
 */
function blockingSwitch(
  json: Json,
  cablesAt: ReadonlyMap<string, Cable[]>,
  nodes: Elements,
): { capacity: number; linkMbps: number }[] {
  const name = `switch ${field(json, 'id', asAmount)}`;
  const capacity = field(json, 'capacity', asCapacity);
  const cables = cablesAt.get(name) ?? [];
  if (capacity >= Math.min(sumOf(cables, ({ mbps }) => mbps) / 2, LIMITS.amount)) return [];
  const toNodes = cables.filter(({ ends }) => ends[1].startsWith('node'));
  if (toNodes.length < nodes.ids.length || toNodes.some(({ mbps }) => mbps !== toNodes[0].mbps))
    throw unsupported(`limits the capacity of ${name}, which does not join all the nodes at one speed`);
  return [{ capacity, linkMbps: toNodes[0]?.mbps ?? capacity }];
}

/**
 * The memory whose plain copy over the VM's own link takes as long as BtrPlace's pre-copy model gives there.
 * That model moves a megabyte in nine megabits, and copies again the pages that the VM dirties meanwhile.
 */
export function transferMiB(attributes: Json, linkMbps: number): number {
  const read = (key: string, least: number): number | undefined =>
    optionalField(attributes, key, (value) => asNumber(value, least, LIMITS.amount));
  const used = read('memUsed', 0);
  if (used === undefined) throw new Fault([], 'the view "net" needs the attribute "memUsed" of every VM that runs');
  const hotSize = read('hotDirtySize', 0) ?? 5;
  const hotSeconds = read('hotDirtyDuration', 0.001) ?? 2;
  const coldRate = read('coldDirtyRate', 0) ?? 0;
  const hotRate = hotSize / hotSeconds;
  const rate = linkMbps / 9;
  if (rate <= Math.max(hotRate, coldRate))
    throw new Fault([], 'the VM dirties its memory faster than its link can copy it');
  const firstCopy = used / rate;
  const recopy =
    firstCopy > hotSeconds
      ? (hotSize + (firstCopy - hotSeconds) * coldRate) / (rate - coldRate) +
        ((hotSize / rate) * hotRate) / (rate - hotRate)
      : (hotRate * firstCopy) / (rate - hotRate);
  const seconds = Math.max(1, Math.round(firstCopy + recopy));
  if (seconds > LIMITS.actionSeconds)
    throw new Fault([], `the VM's migration passes the limit of ${LIMITS.actionSeconds}s`);
  // Just under, so that rounding the estimate up gives these seconds back.
  return ((seconds - 1e-6) * linkMbps * 1024) / MEGABITS_PER_GIB;
}
