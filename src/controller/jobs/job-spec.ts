/** What a submitter asks for. Durations are in seconds. */
import type { Labels } from '../../core/cluster.ts';
import type { Scope, Tree } from '../../core/groups.ts';
import type { Family } from '../../rules/input/job-traffic.ts';

export interface TemplatedVms {
  readonly count: number;
  readonly template: string;
  readonly userData?: string;
}

export type GroupSpec = Tree<TemplatedVms & { readonly min?: number; readonly max?: number }>;

interface CommonSpec extends Scope {
  readonly name: string;
  readonly priority?: number;
  readonly wallTime?: number;
  readonly estimate?: number;
  readonly after?: readonly string[];
  readonly spread?: boolean;
  readonly retries?: number;
  readonly checkpoint?: number;
}

export interface JobSpec extends CommonSpec {
  /** A list names existing domains. */
  readonly vms?: TemplatedVms | string[];
  readonly groups?: readonly GroupSpec[];
  readonly held?: boolean;
  readonly traffic?: readonly Family[];
}

export interface ArraySpec extends CommonSpec {
  readonly vms: TemplatedVms;
  readonly tasks: number | readonly Labels[];
  readonly atOnce: number;
}
