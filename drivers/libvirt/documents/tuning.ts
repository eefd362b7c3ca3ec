// What a domain's XML asks of a host's processors and memory pages.
import { getOrCreate } from '../../../src/plugin/backend/index.ts';
import { all, one, textOf, type Element } from './xml.ts';

export interface Tuning {
  /** The memory that huge pages hold. Without `pageKiB`, they are of the host's usual size. */
  readonly hugePages: readonly { readonly pageKiB?: number; readonly memoryMiB: number }[];
  /** The host CPUs and NUMA nodes that it names, in rising order. */
  readonly hostCpus: readonly number[];
  readonly hostNodes: readonly number[];
  /** The host CPUs that its vCPUs would fill, as opposed to a larger set that it shares with others. */
  readonly dedicatedCpus: readonly number[];
}

/** Reads a set such as `0-3,^2,8`. */
function parseSet(text = ''): number[] {
  const members = new Set<number>();
  for (const [, without, first, last = first] of text.matchAll(/(\^?)(\d+)(?:-(\d+))?/g)) {
    for (let id = Number(first); id <= Number(last); id++) members[without ? 'delete' : 'add'](id);
  }
  return [...members].sort((a, b) => a - b);
}

function hugePagesOf(domain: Element): Tuning['hugePages'] {
  const backing = one(domain, 'memoryBacking/hugepages');
  if (!backing) return [];
  const pages = all(backing, 'page').map(({ attributes }) => attributes);
  const cells = all(domain, 'cpu/numa/cell').map(({ attributes }) => attributes);
  const parts = cells.length > 0 ? cells : [{ id: '0', memory: textOf(one(domain, 'memory')) }];
  return parts.flatMap(({ id, memory }) => {
    const page =
      pages.find(({ nodeset }) => parseSet(nodeset).includes(Number(id))) ?? pages.find(({ nodeset }) => !nodeset);
    if (!page && pages.length > 0) return [];
    return [{ pageKiB: page && Number(page.size), memoryMiB: Math.ceil(Number(memory) / 1024) }];
  });
}

function dedicatedCpusOf(domain: Element, vcpus: number): number[] {
  const pins = new Map(all(domain, 'cputune/vcpupin').map(({ attributes }) => [attributes.vcpu, attributes.cpuset]));
  const common = one(domain, 'vcpu')?.attributes.cpuset;
  const confined = new Map<string | undefined, { vcpus: number }>();
  for (let vcpu = 0; vcpu < vcpus; vcpu++)
    getOrCreate(confined, pins.get(String(vcpu)) ?? common, () => ({ vcpus: 0 })).vcpus++;
  return [...confined].flatMap(([set, count]) => (parseSet(set).length <= count.vcpus ? parseSet(set) : []));
}

export function tuningOf(domain: Element, vcpus: number): Tuning {
  const union = (attribute: string, ...paths: string[]) => {
    const members = paths.flatMap((path) => all(domain, path)).flatMap((node) => parseSet(node.attributes[attribute]));
    return [...new Set(members)].sort((a, b) => a - b);
  };
  return {
    hugePages: hugePagesOf(domain),
    hostCpus: union('cpuset', 'vcpu', 'cputune/vcpupin', 'cputune/emulatorpin', 'cputune/iothreadpin'),
    hostNodes: union('nodeset', 'numatune/memory', 'numatune/memnode'),
    dedicatedCpus: [...new Set(dedicatedCpusOf(domain, vcpus))],
  };
}
