/** The Standard Workload Format of the Parallel Workloads Archive: a job on each line, in 18 numbers. */
import type { Host } from '../../core/cluster.ts';
import { range } from '../../core/collections.ts';
import { InputError } from '../../core/input-error.ts';
import { shown } from '../../rules/input/fault.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import type { Scenario, ScenarioJob } from '../../rules/scenario.ts';
import { readSource, type Source } from '../source.ts';

const FIELDS = 18;
const FIELD = { number: 0, submit: 1, run: 3, allocated: 4, requested: 7, requestedTime: 8, status: 10, user: 11 };
/** A job that was checkpointed has a line for each part, besides the one for the whole. */
const PART_STATUSES = [2, 3, 4];
const NUMBER = /^[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?$/i;

/** A host has memory for two VMs, so that the one CPU is what limits it. */
const VM_MIB = 1024;

export interface SwfOptions {
  /** Default: the header's MaxProcs, or else its MaxNodes. */
  readonly hosts?: number;
  /** Its cluster and settings are used in place of single-CPU hosts. */
  readonly on?: Scenario;
  /** Makes each requested time a wall time. */
  readonly wallTimes?: boolean;
}

/** Reads a trace, plain or gzipped, as single-CPU hosts and jobs with one single-CPU VM for each processor. */
export async function readSwf(path: string, options: SwfOptions = {}): Promise<Scenario> {
  return parseSwf(await readSource(path), options);
}

export function parseSwf({ name: file, text }: Source, options: SwfOptions = {}): Scenario {
  const header = (key: string): number | undefined =>
    Number(new RegExp(`^\\s*;\\s*${key}:\\s*(\\d+)`, 'im').exec(text)?.[1]) || undefined;
  const hostCount = options.hosts ?? header('MaxProcs') ?? header('MaxNodes');
  const jobs: ScenarioJob[] = [];
  const uses = new Map<number, number>();
  let unusableRecords = 0;

  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    const record = line.split(';', 1)[0].trim();
    if (record === '') continue;
    const fields = fieldsOf(record, `${file}:${index + 1}`);
    if (PART_STATUSES.includes(fields[FIELD.status])) continue;
    const count = Math.ceil(fields[FIELD.allocated] > 0 ? fields[FIELD.allocated] : fields[FIELD.requested]);
    const [number, submitSeconds, work] = [fields[FIELD.number], fields[FIELD.submit], fields[FIELD.run]];
    if (count <= 0 || count > LIMITS.hosts || work < 0 || submitSeconds < 0) {
      unusableRecords++;
      continue;
    }
    const use = (uses.get(number) ?? 0) + 1;
    uses.set(number, use);
    const requested = fields[FIELD.requestedTime] > 0 ? fields[FIELD.requestedTime] : undefined;
    jobs.push({
      name: use === 1 ? `j${number}` : `j${number}#${use}`,
      submitSeconds,
      vms: [{ count, vcpus: 1, memoryMiB: VM_MIB }],
      work,
      // As in a batch system, a job holds its processors until it has been removed.
      idleCpu: 1,
      estimateSeconds: requested ?? work,
      ...(options.wallTimes && { wallTimeSeconds: requested }),
      owner: fields[FIELD.user] >= 0 ? `u${fields[FIELD.user]}` : undefined,
    });
  }
  if (jobs.length + unusableRecords === 0) throw new InputError(`${file}: it holds no job`);
  if (options.on) return { ...withJobs(options.on, jobs, file), unusableRecords };
  if (hostCount === undefined) throw new InputError(`${file}: its header has no MaxProcs, so give the number of hosts`);
  if (hostCount > LIMITS.hosts)
    throw new InputError(`${file}: ${hostCount} hosts are over the limit of ${LIMITS.hosts}`);

  const hosts = range(hostCount).map((at): Host => ({
    name: `n${at + 1}`,
    state: 'online',
    cpu: 1,
    memoryMiB: 2 * VM_MIB,
  }));
  return { ...withJobs({ cluster: { hosts, vms: [] } }, jobs, file), unusableRecords };
}

function withJobs(scenario: Scenario, jobs: readonly ScenarioJob[], file: string): Scenario {
  const { cluster, demand, faults, loop } = scenario;
  const names = new Set<string | undefined>(jobs.map(({ name }) => name));
  const clash = cluster.vms.find(({ name, job }) => names.has(job) || names.has(/^(.*)-\d+$/.exec(name)?.[1]));
  if (clash)
    throw new InputError(`${file}: one of its jobs needs a name that the scenario's VM ${shown(clash.name)} has`);
  // Otherwise nothing changes between submissions and ends, and those wake the loop.
  const needsWatching = Boolean(demand?.length || faults) || cluster.hosts.some(({ lend }) => lend);
  return { ...scenario, jobs, loop: needsWatching ? loop : { intervalSeconds: Infinity, ...loop } };
}

function fieldsOf(record: string, place: string): number[] {
  const words = record.split(/\s+/);
  const odd = words.findIndex((word) => !NUMBER.test(word));
  if (odd >= 0) throw new InputError(`${place}: field ${odd + 1} is ${shown(words[odd])}, which is not a number`);
  if (words.length < FIELDS) throw new InputError(`${place}: expected ${FIELDS} fields, found ${words.length}`);
  const fields = words.map(Number);
  const huge = [FIELD.submit, FIELD.run].find((field) => fields[field] > LIMITS.amount);
  if (huge !== undefined) throw new InputError(`${place}: field ${huge + 1} is over the limit of ${LIMITS.amount} s`);
  return fields;
}
