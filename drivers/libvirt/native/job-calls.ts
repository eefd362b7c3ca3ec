// What libvirt is doing with a domain, and how far it has come.
import { ERROR, PAUSED, STATE } from '../constants.ts';
import { attempt, hasCode, orElse } from '../errors.ts';
import * as c from './bindings.ts';
import type { Pointer } from './bindings.ts';
import type { Link } from './link.ts';

/** `stuck`: its hypervisor process does not answer. */
export type Activity = 'starting' | 'arriving' | 'leaving' | 'saving' | 'other' | 'stuck';

/** Of a migration or a save. Amounts are in bytes. */
export interface JobCounters {
  readonly diskTotal: number;
  readonly diskRemaining: number;
  readonly memoryTotal: number;
  readonly memoryRemaining: number;
  readonly memorySent: number;
  /** The number of the pass over the memory, from 1. */
  readonly pass: number;
  /** The percentage by which QEMU slows the guest. */
  readonly throttle: number;
}

const JOB_OPERATIONS: Record<number, Activity> = {
  1: 'starting',
  2: 'saving',
  3: 'starting',
  4: 'arriving',
  5: 'leaving',
};
const CONTROL_ERROR = 3;
const STUCK_AFTER_MS = 3000n;

async function jobStats(link: Link, domain: Pointer): Promise<Map<string, number> | undefined> {
  const [type, count] = [[0], [0]];
  const parameters: [Pointer | null] = [null];
  await link.call('virDomainGetJobStats', domain, type, parameters, count, 0);
  const stats = c.readNumbers(parameters[0], count[0]);
  c.local.virTypedParamsFree(parameters[0], count[0]);
  return type[0] === 0 ? undefined : stats;
}

export async function jobCounters(link: Link, uuid: string): Promise<JobCounters | undefined> {
  const stats = await jobStats(link, await link.domain(uuid));
  const read = (name: string) => stats?.get(name) ?? 0;
  return (
    stats && {
      diskTotal: read('disk_total'),
      diskRemaining: read('disk_remaining'),
      memoryTotal: read('memory_total'),
      memoryRemaining: read('memory_remaining'),
      memorySent: read('memory_processed'),
      pass: read('memory_iteration'),
      throttle: read('auto_converge_throttle'),
    }
  );
}

/** Of the domain's whole process. Unlike a job's figures, this can be read while the domain starts. */
export async function cpuSeconds(link: Link, uuid: string): Promise<number> {
  const info = Buffer.alloc(64);
  await link.call('virDomainGetInfo', await link.domain(uuid), info);
  return c.readCpuNs(info) / 1e9;
}

export async function activityOf(
  link: Link,
  domain: Pointer,
  state: number,
  reason: number,
): Promise<Activity | undefined> {
  // Asking about a job waits for a domain that is starting or stuck, which would make its whole host look hung.
  if (state === STATE.paused && reason === PAUSED.startingUp) return 'starting';
  const control = Buffer.alloc(16);
  await orElse(link.call('virDomainGetControlInfo', domain, control, 0), 0);
  const [controlState] = new Uint32Array(control.buffer, control.byteOffset, 1);
  const [busyMs] = new BigUint64Array(control.buffer, control.byteOffset + 8, 1);
  if (controlState === CONTROL_ERROR || busyMs > STUCK_AFTER_MS) return 'stuck';

  const stats = await attempt(jobStats(link, domain));
  if (!(stats instanceof Error)) return stats && (JOB_OPERATIONS[stats.get('operation') ?? 0] ?? 'other');
  if (hasCode(stats, ERROR.noSupport)) return undefined;
  // Only the source of a migration has its statistics.
  return hasCode(stats, ERROR.operationUnsupported) ? 'arriving' : 'other';
}
