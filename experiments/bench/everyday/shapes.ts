/** Clusters that are 19% full and whose plan is obvious, each with one kind of rule or job in bulk. */
import { indexes } from '../generate.ts';
import { emptyHosts, runOn, toClusterFile, type ClusterFile, type Draft } from './families.ts';

const VMS_PER_HOST = 6;

function addJob({ vms, jobs }: Draft, job: string, size: number, after?: string): void {
  for (const index of indexes(size)) vms.push({ name: `${job}-${index}`, job, vcpus: 1, gib: 2 });
  jobs.push({ name: job, want: 'running', ...(after && { after: [after] }) });
}

/** As many jobs as hosts, in chains of `length`. */
function addChains(draft: Draft, length: number): void {
  for (const job of draft.hosts.keys()) addJob(draft, `j${job}`, 2, job % length > 0 ? `j${job - 1}` : undefined);
}

const SHAPES = {
  /** One VM on every tenth host wants a host to itself. */
  lonely({ hosts, rules }: Draft): void {
    for (const { vms } of hosts.filter((_, index) => index % 10 === 0)) rules.push({ lonely: [vms[0].name] });
  },
  stages: (draft: Draft): void => addChains(draft, 5),
  chain: (draft: Draft): void => addChains(draft, Infinity),
  /** One large job follows another. */
  pair(draft: Draft): void {
    addJob(draft, 'a', draft.hosts.length);
    addJob(draft, 'b', draft.hosts.length, 'a');
  },
  /** A tenth of the hosts are drained, one VM at a time. */
  serial({ hosts, rules }: Draft): void {
    const drained = hosts.slice(0, Math.ceil(hosts.length / 10));
    rules.push(
      { drain: drained.map(({ name }) => name) },
      { serialize: drained.flatMap(({ vms }) => vms.map(({ name }) => name)) },
    );
  },
};

export type Shape = keyof typeof SHAPES;
export const SHAPE_NAMES = Object.keys(SHAPES) as Shape[];

export function shapedCluster(shape: Shape, hostCount: number): ClusterFile {
  const draft = emptyHosts(hostCount, () => [32, 128]);
  for (const index of indexes(hostCount * VMS_PER_HOST)) {
    runOn(draft, draft.hosts[Math.floor(index / VMS_PER_HOST)], { name: `v${index}`, vcpus: 1, gib: 4 });
  }
  SHAPES[shape](draft);
  return toClusterFile(draft);
}
