/** Why a guest is no longer running. A job ends on `guest` or `operator`, so those are said only on evidence. */
import type { Vm } from '../../src/plugin/backend/index.ts';
import { vmOfFile } from './layout.ts';

export interface Ending {
  readonly vm: string;
  readonly atSeconds: number;
  /** `destroyed` is what `xl destroy` leaves, and also what a migration or a save may leave on the source. */
  readonly cause: 'guest' | 'operator' | 'crash' | 'reboot' | 'suspended' | 'destroyed' | 'unknown';
}

/** The lines of an `xl` log that `endingsOf` reads. */
export const LOG_LINES = 'reason code|has been destroyed|Waiting for domain';

/** By Xen's shutdown code. Any other is a failure. */
const CAUSES: Readonly<Record<string, Ending['cause']>> = { 0: 'guest', 1: 'reboot', 2: 'suspended', 5: 'reboot' };

/** The two logs of one migration are written within this time of each other, on the hosts' own clocks. */
const HANDOVER_SECONDS = 60;

/**
 * Each domain has an `xl` process that logs how it ended. A log without an ending is of a host that crashed.
 * A host that shuts down asks its guests to power off, so an ending counts only if it is `trusted`.
 */
export function endingsOf(times: string, lines: string, trusted: (atSeconds: number) => boolean): Ending[] {
  const causes = new Map<string, Ending['cause']>();
  for (const [, path, code, again] of lines.matchAll(
    /^(.+\.log):.*?(?:reason code (\d+)|has been destroyed|(Waiting for domain))/gm,
  )) {
    // The process has booted the guest again, as after a reboot.
    if (again) causes.delete(path);
    else if (code !== undefined) causes.set(path, CAUSES[code] ?? 'crash');
    // A domain that has shut down is destroyed next, which says nothing new.
    else if (!causes.has(path)) causes.set(path, 'destroyed');
  }
  return [...times.matchAll(/^(\d+) (.+)$/gm)].map(([, seconds, path]): Ending => {
    const logged = /\/xl-([^/]+?)(?:--incoming)?\.log$/.exec(path)?.[1];
    const cause = logged === undefined ? 'operator' : (causes.get(path) ?? 'crash');
    return {
      vm: logged ?? vmOfFile(path) ?? '',
      // Our own stop is also logged as the guest's, within the same second.
      atSeconds: Number(seconds) + (logged === undefined ? 0.5 : 0),
      cause: cause === 'crash' || cause === 'suspended' || trusted(Number(seconds)) ? cause : 'unknown',
    };
  });
}

export type HostEnding = Ending & { readonly host: string };

const newest = (endings: readonly HostEnding[]): HostEnding | undefined =>
  endings.toSorted((a, b) => b.atSeconds - a.atSeconds).at(0);

/** The end of a VM's last run, among all that the hosts have logged of it. */
export function lastEnding(endings: readonly HostEnding[], ranOn?: string): HostEnding | undefined {
  const own = newest(endings.filter(({ host }) => host === (ranOn ?? host)));
  if (own?.cause !== 'destroyed') return own;
  const arrivals = endings.filter(
    ({ host, cause, atSeconds }) =>
      host !== own.host && cause !== 'suspended' && atSeconds >= own.atSeconds - HANDOVER_SECONDS,
  );
  return newest(arrivals) ?? own;
}

export const STOPPED_BY: Readonly<Partial<Record<Ending['cause'], Vm['stoppedBy']>>> = {
  guest: 'guest',
  operator: 'operator',
  destroyed: 'operator',
  crash: 'crash',
  reboot: 'crash',
};
