import type { VmState } from '../../core/cluster.ts';
import type { Decision, PolicyContext, PolicyJob } from './policy.ts';

/** Past this many waiting jobs, `otherReason` stands for the rest. */
const MOST_REASONS = 20;

/** The `jobs` of a decision that wants all these jobs in one state. */
export function want(state: VmState, jobs: readonly PolicyJob[]): Record<string, VmState> {
  return Object.fromEntries(jobs.map((job) => [job.name, state]));
}

/** The `reasons` of a decision that gives all these jobs one reason. */
export function because(reason: string, jobs: readonly PolicyJob[]): Record<string, string> {
  return Object.fromEntries(jobs.map((job) => [job.name, reason]));
}

/** The cores that the job's VMs take with one for each vCPU, beyond those that run already. */
export function vcpusToStart({ vms }: PolicyJob): number {
  let vcpus = 0;
  for (const vm of vms) if (vm.state !== 'running') vcpus += vm.vcpus;
  return vcpus;
}

/** By the submitter's estimate: zero once that is overrun, and Infinity without one. */
export function remainingSeconds(job: PolicyJob): number {
  return Math.max(0, (job.estimateSeconds ?? Infinity) - job.ranSeconds);
}

/**
 * Goes through `order`, and runs each job that fits beside those already chosen. A running job that is not chosen is
 * suspended. It gives up on jobs that are not running after `lookahead` of them have not fitted, or a round's worth
 * of questions.
 */
export function runInOrder(
  { fits, hasAskedEnough }: Pick<PolicyContext, 'fits' | 'hasAskedEnough'>,
  order: readonly PolicyJob[],
  { reserve, lookahead = 200 }: Pick<Decision, 'reserve'> & { lookahead?: number } = {},
): Decision {
  const candidates = order.filter((job) => !job.frozen);
  let jobs = want(
    'sleeping',
    candidates.filter((job) => job.state === 'running'),
  );
  if (!fits({ jobs, reserve })) {
    return { reserve, reasons: because('the cluster cannot be made viable, even with every job suspended', order) };
  }
  let misses = 0;
  // Whole stretches of the order are tried at once, so that a thousand jobs that fit take one question.
  const admit = (stretch: readonly PolicyJob[]): void => {
    if (misses >= lookahead || hasAskedEnough()) stretch = stretch.filter((job) => job.state === 'running');
    if (stretch.length === 0) return;
    const trial = { ...jobs, ...want('running', stretch) };
    if (fits({ jobs: trial, reserve })) jobs = trial;
    else if (stretch.length === 1) misses++;
    else {
      admit(stretch.slice(0, stretch.length >> 1));
      admit(stretch.slice(stretch.length >> 1));
    }
  };
  admit(candidates);
  const otherReason = 'it does not fit beside the jobs ahead of it';
  const left = candidates.filter((job) => jobs[job.name] !== 'running').slice(0, MOST_REASONS);
  return { jobs, reserve, reasons: because(otherReason, left), otherReason };
}

export interface QueueHead {
  /** The jobs that start now, in order. */
  readonly starting: PolicyJob[];
  /** The first job that has to wait for running jobs to end, if there is one. */
  readonly head?: PolicyJob;
  readonly behind: PolicyJob[];
  readonly reasons: Record<string, string>;
  readonly otherReason?: string;
}

/**
 * Starts jobs, oldest first and with a core for each vCPU, until one has to wait. A job that would not fit even if all
 * the others ended, while a host is down for example, is passed over so that it holds up nobody.
 */
export function startUntilBlocked({
  jobs,
  fits,
  hasAskedEnough,
}: Pick<PolicyContext, 'jobs' | 'fits' | 'hasAskedEnough'>): QueueHead {
  const queue = jobs.filter((job) => job.state !== 'running' && !job.frozen);
  const starting: PolicyJob[] = [];
  const passedOver: PolicyJob[] = [];
  let index = 0;
  for (; index < queue.length; index++) {
    if (hasAskedEnough()) break;
    const job = queue[index];
    if (fits({ jobs: want('running', [...starting, job]), reserve: 'vcpus' })) {
      starting.push(job);
      continue;
    }
    const running = jobs.filter((other) => other.state === 'running' && !other.frozen);
    if (fits({ jobs: { ...want('terminated', running), [job.name]: 'running' }, reserve: 'vcpus' })) break;
    passedOver.push(job);
  }
  const [head, behind] = [queue.at(index), queue.slice(index + 1)];
  const otherReason = head && `it is in line behind ${head.name}`;
  const reasons = {
    ...because('it could not start now even if every other job ended', passedOver),
    ...(head && { [head.name]: 'it is first in line, and waits for room' }),
    ...(head && because(otherReason!, behind.slice(0, MOST_REASONS))),
  };
  return { starting, head, behind, reasons, otherReason };
}
