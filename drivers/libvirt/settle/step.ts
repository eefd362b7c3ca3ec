import type { Repair } from '../../../src/plugin/backend/index.ts';
import { UNDEFINE } from '../constants.ts';
import type { Notes } from '../documents/notes.ts';
import type { Copy } from '../hosts/host.ts';
import { rankOf } from '../monitor/vm-status.ts';
import type { Site } from '../site.ts';

export interface Scene {
  readonly site: Site;
  /** Remembered copies included. */
  readonly copies: readonly Copy[];
  readonly present: readonly Copy[];
  readonly answers: (host: string) => boolean;
  readonly silentHost?: string;
}

/** One change, after which the hosts are read again. Without `act`, it cannot be made yet. */
export interface Step {
  readonly report?: Omit<Repair, 'vm'>;
  readonly act?: () => Promise<unknown>;
  /** What it means if `act` fails. */
  readonly failure?: string;
}

export const finished = (message: string): Step['report'] => ({ result: 'finished', message });
export const undone = (message: string): Step['report'] => ({ result: 'undone', message });
export const pending = (message: string): Step => ({ report: { result: 'pending', message } });

export function undefine(copy: Copy): Promise<void> {
  return copy.host.ask('undefine', copy.uuid, UNDEFINE.keepNvram | (copy.emulatesTpm ? UNDEFINE.keepTpm : 0));
}

/** The note by which `copy`'s definition outranks every other, and makes that on `host` obsolete. */
export function superseding(copy: Copy, host: string, copies: readonly Copy[], lead = 1): Notes['supersedes'] {
  return {
    rank: Math.max(...copies.map(rankOf)) + lead,
    hosts: [...new Set([...(copy.notes.supersedes?.hosts ?? []), host])],
  };
}

export function withLitter(copy: Copy, host: string, paths: readonly string[]): Notes['litter'] {
  return [...(copy.notes.litter ?? []), ...paths.map((path) => ({ host, path }))];
}
