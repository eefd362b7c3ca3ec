import type { Hardware } from '../../src/plugin/backend/index.ts';

/** A figure that is absent was not reported, or is too old to use. */
export interface VmReading {
  readonly name: string;
  readonly state: 'running' | 'sleeping';
  readonly paused?: boolean;
  readonly vcpus?: number;
  readonly memoryMiB?: number;
  /** Cores in demand. */
  readonly cpu?: number;
}

export interface HostReading extends Hardware {
  readonly name: string;
  /** Why nothing that is said about this host can be trusted. */
  readonly problem?: string;
  /** Why `vms` may lack some. That matters only where no driver lists them. */
  readonly incomplete?: string;
  readonly vms: readonly VmReading[];
}

export type Reading =
  | { readonly ok: true; readonly hosts: readonly HostReading[] }
  /** `badInput`: the user named something that is not such a source, and trying again is pointless. */
  | { readonly ok: false; readonly message: string; readonly badInput?: boolean };

/** A monitoring system. It may be the only view of a cluster, or add CPU demand to a driver's. */
export interface MetricsSource {
  /** For messages, such as "Ganglia at mon:8651". */
  readonly name: string;
  /** Bounded in time and size. */
  read(signal?: AbortSignal): Promise<Reading>;
}

/** Passes a stream on, and fails once it has been longer than `limitMiB`. */
export async function* bounded(chunks: AsyncIterable<Uint8Array>, limitMiB: number): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > limitMiB * 2 ** 20) throw new Error(`it is larger than the limit of ${limitMiB} MiB`);
    yield chunk;
  }
}
