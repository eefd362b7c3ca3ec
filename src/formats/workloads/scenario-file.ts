import type { Cluster, Host } from '../../core/cluster.ts';
import { range, sumOf } from '../../core/collections.ts';
import { leavesOf, withVms } from '../../core/groups.ts';
import { type Task, taskGraph } from '../../core/task-graphs.ts';
import { checkGroups } from '../../rules/implied/applications.ts';
import { compile } from '../../rules/compile.ts';
import { Fault, shown, under, unknown } from '../../rules/input/fault.ts';
import { trafficRulesOf } from '../../rules/input/job-traffic.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import { type Hardware, type Scenario, type ScenarioJob, vmsOf } from '../../rules/scenario.ts';
import { clusterOf, goalOf, sectionsOf } from '../cluster-file/read.ts';
import { toHost, toStore } from '../cluster-file/schema.ts';
import { parseWithRules } from '../custom-rules.ts';
import { inFile, parseData } from '../data-file.ts';
import { given } from '../loop-settings.ts';
import { readSource, type Source } from '../source.ts';
import { withMatrices } from '../traffic-matrix.ts';
import { validate } from '../validate.ts';
import { type ScenarioFile, scenarioSchema } from './scenario-schema.ts';

type WrittenJob = ScenarioFile['jobs'][number];

export interface ScenarioOptions {
  /** A trace will bring the workload, so the file may have none, and must have no jobs. */
  readonly forTrace?: boolean;
}

/** Reads a scenario in YAML or JSON, from a path or `-`. */
export async function readScenarioFile(path: string, options?: ScenarioOptions): Promise<Scenario> {
  const source = await readSource(path);
  return parseScenario(source, options, await parseWithRules(source));
}

export function parseScenario(source: Source, { forTrace = false }: ScenarioOptions = {}, data?: unknown): Scenario {
  return inFile(source, () => {
    const file = validate(scenarioSchema, withMatrices(sectionsOf(data ?? parseData(source)), source));
    checkSize(file);
    if (forTrace && file.jobs.length > 0) throw new Fault(['jobs'], 'the trace is the workload, so leave the jobs out');
    if (!forTrace && file.jobs.length + file.demand.length === 0 && file.duration === undefined)
      throw new Fault([], 'there is nothing to simulate: add "jobs", "demand" or "duration"');
    const { hosts, hardware } = hostsOf(file);
    const sections = { ...file, hosts, stores: file.stores.map(toStore), jobs: [] };
    const cluster = clusterOf(sections);
    const { vms, rules, preferences } = goalOf(sections);
    const copies = file.jobs.map((job, index) => under(['jobs', index], () => copiesOf(job, cluster)));
    const scenario: Scenario = given({
      cluster,
      hardware,
      goal: given({ vms: Object.keys(vms!).length > 0 ? vms : undefined, rules, preferences }),
      jobs: copies.flat(),
      demand: file.demand.map(({ vm, step, cpu }) => ({ vm, stepSeconds: step, cpu })),
      durationSeconds: file.duration,
      warmUpSeconds: file.warmUp,
      signals: file.signals,
      physics: file.physics,
      faults: file.faults,
      loop: file.loop,
      planner: file.planner,
      policies: file.policy,
    });
    checkNames(scenario, copies);
    return scenario;
  });
}

const namesOf = ({ name, count }: { name: string; count?: number }): string[] =>
  count === undefined ? [name] : range(count).map((index) => `${name}${index + 1}`);

const vmCountOf = ({ vms = [], groups }: WrittenJob): number =>
  sumOf([...vms, ...leavesOf(groups).map((leaf) => leaf.vms!)], ({ count }) => count);

function checkSize({ hosts, jobs }: ScenarioFile): void {
  const sizes = [
    ['hosts', 'hosts', sumOf(hosts, ({ count = 1 }) => count)],
    ['jobs', 'vms', sumOf(jobs, (job) => (job.count ?? 1) * vmCountOf(job))],
  ] as const;
  for (const [section, what, size] of sizes) {
    if (size > LIMITS[what]) throw new Fault([section], `they make ${size} ${what}, and the limit is ${LIMITS[what]}`);
  }
}

function hostsOf(file: ScenarioFile): { hosts: Host[]; hardware: Record<string, Hardware> } {
  const hosts = new Map<string, Host>();
  const hardware: [string, Hardware][] = [];
  file.hosts.forEach(({ count, lend, owner, diskBandwidth, ...written }, index) => {
    for (const name of namesOf({ name: written.name, count })) {
      if (hosts.has(name)) throw new Fault(['hosts', index, 'name'], `there are two hosts named ${shown(name)}`);
      hosts.set(name, { ...toHost({ ...written, name }), ...(lend && { lend }) });
      const spells = owner && { owner: { awaySeconds: owner.away, busySeconds: owner.busy } };
      if (owner ?? diskBandwidth) hardware.push([name, given({ ...spells, diskMbps: diskBandwidth })]);
    }
  });
  for (const { name, diskBandwidth } of file.stores)
    if (diskBandwidth) hardware.push([name, { diskMbps: diskBandwidth }]);
  return { hosts: [...hosts.values()], hardware: Object.fromEntries(hardware) };
}

function copiesOf(written: WrittenJob, { stores }: Cluster): ScenarioJob[] {
  const {
    count: _count,
    submit,
    every,
    estimate,
    wallTime,
    traffic,
    vms = [],
    readyAfter,
    resizes,
    checkpoint,
    ...job
  } = written;
  if (checkpoint !== undefined && !stores)
    throw new Fault(['checkpoint'], 'checkpoints need a shared store; add "stores"');
  const leaves = leavesOf(job.groups).map(({ name }) => name);
  resizes?.forEach(({ group }, at) => {
    if (!leaves.includes(group)) throw new Fault(['resizes', at, 'group'], unknown('group of VMs', group, leaves));
  });
  const times = {
    estimateSeconds: estimate,
    wallTimeSeconds: wallTime,
    readySeconds: readyAfter,
    checkpointSeconds: checkpoint,
    resizes: resizes?.map(({ after, ...size }) => ({ ...size, afterSeconds: after })),
  };
  const work = workOf(written);
  return namesOf(written).map((name, copy) => {
    const rules = traffic ? [...(job.rules ?? []), ...trafficRulesOf(name, traffic)] : job.rules;
    return given({ ...job, ...times, name, vms, work, rules, submitSeconds: submit + copy * every });
  });
}

function workOf(job: WrittenJob): ScenarioJob['work'] {
  const { work, groups } = job;
  const vmCount = vmCountOf(job);
  if (typeof work === 'number') return work;
  if (groups) throw new Fault(['work'], "an application's work is a duration");
  if (!Array.isArray(work)) return taskGraph(work.graph, vmCount, work.task);
  const earlier = new Map<string, number>();
  return work.map(({ name, vm, time, cpu, after = [] }, index): Task => {
    if (vm > vmCount) throw new Fault(['work', index, 'vm'], `the job's VMs are numbered from 1 to ${vmCount}`);
    const stranger = after.find((task) => !earlier.has(task));
    if (stranger !== undefined)
      throw new Fault(['work', index, 'after'], unknown('earlier task', stranger, earlier.keys()));
    const needs = [...new Set(after)].map((task) => earlier.get(task)!);
    if (name !== undefined) {
      if (earlier.has(name)) throw new Fault(['work', index, 'name'], `there are two tasks named ${shown(name)}`);
      earlier.set(name, index);
    }
    return { vm: vm - 1, seconds: time, cpu, after: needs };
  });
}

/** The loop forgives a rule that names nothing, because a live cluster changes. In a file it is a misspelling. */
function checkNames({ cluster, goal = {}, demand = [], faults }: Scenario, copies: readonly ScenarioJob[][]): void {
  const standing = new Set(cluster.vms.map(({ name }) => name));
  const [vmNames, jobNames] = [new Set(standing), new Set<string>()];
  const writtenAt: number[] = [];
  const vms = [...cluster.vms];
  const jobs = copies.flatMap((each, index) =>
    each.map((job) => {
      const path = ['jobs', index, 'name'];
      if (jobNames.has(job.name)) throw new Fault(path, `there are two jobs named ${shown(job.name)}`);
      jobNames.add(job.name);
      if (job.groups) under(['jobs', index], () => checkGroups(job.groups!));
      for (const vm of vmsOf(job)) {
        if (vmNames.has(vm.name)) throw new Fault(path, `its VM ${shown(vm.name)} has the name of another VM`);
        vmNames.add(vm.name);
        vms.push(vm);
      }
      writtenAt.push(index);
      const { name, within, hostLabels, after } = job;
      const membersOf = (leaf: string): string[] =>
        vmsOf({ name, vms: [], groups: leavesOf(job.groups).filter((group) => group.name === leaf) }).map(
          (vm) => vm.name,
        );
      return { name, within, hostLabels, after, groups: job.groups && withVms(job.groups, membersOf) };
    }),
  );
  const inJob = cluster.vms.findIndex(({ job }) => job !== undefined && jobNames.has(job));
  if (inJob >= 0) throw new Fault(['vms', inJob, 'job'], 'a submitted job brings its own VMs; list them in the job');

  const everything: Cluster = { ...cluster, vms, jobs };
  const own = copies.flatMap(([{ rules = [] }], job) =>
    rules.map((rule, at) => ({ rule, path: ['jobs', job, 'rules', at] })),
  );
  const operator = goal.rules ?? [];
  try {
    compile(everything, { ...goal, rules: [...operator, ...own.map(({ rule }) => rule)] });
  } catch (error) {
    if (!(error instanceof Fault) || typeof error.path[1] !== 'number') throw error;
    const [section, index, ...rest] = error.path as [string, number];
    if (section === 'jobs') throw new Fault([section, writtenAt[index], ...rest], error.reason);
    if (section !== 'rules' || index < operator.length) throw error;
    throw new Fault([...own[index - operator.length].path, ...rest], error.reason);
  }

  const traced = new Set<string>();
  demand.forEach(({ vm }, index) => {
    if (!standing.has(vm)) throw new Fault(['demand', index, 'vm'], unknown('VM', vm, standing));
    if (traced.has(vm)) throw new Fault(['demand', index, 'vm'], `${shown(vm)} has a demand trace already`);
    traced.add(vm);
  });
  const hostNames = new Set(cluster.hosts.map(({ name }) => name));
  faults?.outages?.forEach(({ host }, index) => {
    if (!hostNames.has(host)) throw new Fault(['faults', 'outages', index, 'host'], unknown('host', host, hostNames));
  });
}
