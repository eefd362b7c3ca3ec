import type { Cluster, VmState } from '../../core/cluster.ts';
import { getOrCreate } from '../../core/collections.ts';
import type { Problem } from '../../core/problem.ts';
import { compile } from '../../rules/compile.ts';
import { withDefaultRules } from '../../rules/defaults.ts';
import { Fault, type Path, shown, unknown } from '../../rules/input/fault.ts';
import type { Goal } from '../../rules/goal.ts';
import { trafficRulesOf } from '../../rules/input/job-traffic.ts';
import { checkCount } from '../../rules/input/limits.ts';
import { isList, isMapping } from '../../rules/input/values.ts';
import { inFile } from '../data-file.ts';
import { withProtection } from '../protection.ts';
import type { Source } from '../source.ts';
import { withMatrices } from '../traffic-matrix.ts';
import { validate } from '../validate.ts';
import { linksOf } from './network.ts';
import { type ClusterFile, clusterFileSchema } from './schema.ts';

export function clusterOf(file: Pick<ClusterFile, 'hosts'> & Partial<ClusterFile>): Cluster {
  const { hosts, vms = [], jobs = [], stores = [], network, durations, ha } = file;
  return {
    hosts,
    vms: withProtection(
      vms.map(({ vm }) => vm),
      ha,
    ),
    ...(jobs.length > 0 && { jobs: jobs.map(({ want: _want, traffic: _traffic, ...job }) => job) }),
    ...(stores.length > 0 && { stores }),
    ...(network && { links: linksOf(network, hosts) }),
    ...(durations && { durations }),
  };
}

/** The goal includes the default limit on migrations. */
export function goalOf(file: Partial<ClusterFile>): Goal {
  const { vms = [], jobs = [], rules = [], preferences = [], balance, example } = file;
  const wish = (name: string, want?: VmState): [string, VmState][] => (want ? [[name, want]] : []);
  return {
    jobs: Object.fromEntries(jobs.flatMap(({ name, want }) => wish(name, want))),
    vms: Object.fromEntries(vms.flatMap(({ vm, want }) => wish(vm.name, want))),
    rules: withDefaultRules([...rules, ...jobs.flatMap(({ name, traffic }) => trafficRulesOf(name, traffic))]),
    ...(preferences.length > 0 && { preferences }),
    ...(balance && { balance }),
    ...(example && { example }),
  };
}

export function readClusterFile(source: Source, data: unknown): { cluster: Cluster; goal: Goal; problem: Problem } {
  return inFile(source, () => {
    const file = validate(clusterFileSchema, withMatrices(sectionsOf(data), source));
    const cluster = clusterOf(file);
    const goal = goalOf(file);
    checkJobsHaveVms(cluster);
    checkSpellings(cluster);
    try {
      return { cluster, goal, problem: compile(cluster, goal) };
    } catch (error) {
      throw error instanceof Fault ? atWant(cluster, atTraffic(file, error)) : error;
    }
  });
}

/** Keys that start with `x-` are the user's own, a place for YAML anchors. */
export function sectionsOf(data: unknown): unknown {
  if (!isMapping(data)) return data;
  for (const section of ['hosts', 'vms'] as const) if (isList(data[section])) checkCount(section, data[section]);
  return Object.fromEntries(Object.entries(data).filter(([key]) => !key.startsWith('x-')));
}

/** A listed job that no VM names is a misspelling, on one side or the other. */
function checkJobsHaveVms({ jobs = [], vms }: Cluster): void {
  const named = new Set(vms.map((vm) => vm.job).filter((job) => job !== undefined));
  const empty = jobs.findIndex(({ name }) => !named.has(name));
  if (empty >= 0)
    throw new Fault(['jobs', empty, 'name'], `no VM is in this job: ${unknown('job', jobs[empty].name, named)}`);
}

/** Jobs and label values are declared by use, so a slip in case or spacing would quietly split a job or a rack. */
function checkSpellings({ hosts, vms }: Cluster): void {
  const spellings = new Map<string, string>();
  const check = (kind: string, name: string, path: Path): void => {
    const folded = `${kind}\n${name.normalize('NFKC').trim().toLowerCase()}`;
    const first = getOrCreate(spellings, folded, () => name);
    if (first !== name)
      throw new Fault(
        path,
        `${kind} ${shown(name)} is spelt ${shown(first)} above; use one spelling, or distinct names`,
      );
  };
  hosts.forEach(({ labels = {} }, host) => {
    for (const [label, value] of Object.entries(labels)) {
      check('label', label, ['hosts', host, 'labels', label]);
      check(`${label} value`, value, ['hosts', host, 'labels', label]);
    }
  });
  vms.forEach(({ job }, vm) => job !== undefined && check('job', job, ['vms', vm, 'job']));
}

/** A job's traffic becomes rules after the file's own. */
function atTraffic({ rules, jobs }: ClusterFile, fault: Fault): Fault {
  const [section, index] = fault.path;
  const owners = jobs.flatMap(({ traffic = [] }, job) => traffic.map(() => job));
  const job = section === 'rules' ? owners[(index as number) - rules.length] : undefined;
  return job === undefined ? fault : new Fault(['jobs', job, 'traffic'], fault.reason);
}

/** A goal keys wanted states by name, where the file has them in its lists. */
function atWant(cluster: Cluster, fault: Fault): Fault {
  const [section, name] = fault.path;
  if ((section !== 'jobs' && section !== 'vms') || typeof name !== 'string') return fault;
  return new Fault([section, cluster[section]!.findIndex((item) => item.name === name), 'want'], fault.reason);
}
