import { createReadStream, existsSync } from 'node:fs';
import { connect } from 'node:net';
import { addAbortSignal, type Readable } from 'node:stream';
import { deadline, InputError, rootMessage } from '../../src/plugin/backend/index.ts';
import { bounded, type MetricsSource, type Reading } from '../metrics/source.ts';
import { hypervisorsOf, isWanted } from './conventions.ts';
import { readTree } from './xml.ts';

export interface GangliaOptions {
  /** `HOST:PORT` of a gmond (8649) or of gmetad's XML port (8651), or the path of a saved dump. */
  readonly source: string;
  /** For the whole read. Default: 30 s. */
  readonly timeoutMs?: number;
  /** Default: 512 MiB. */
  readonly limitMiB?: number;
}

const NO_HYPERVISOR =
  "no machine in it is a hypervisor: none has Entropy's container.vms or Host sFlow's vnode_* and VM.vcpu_* metrics";
const ONLY_SUMMARIES = 'it holds only summaries of other grids: ask the gmetad that polls the cluster itself';

export function gangliaSource({ source, timeoutMs = 30_000, limitMiB = 512 }: GangliaOptions): MetricsSource {
  const address = existsSync(source) ? undefined : addressOf(source);
  const open = (): Readable => (address ? connect(address) : createReadStream(source));
  return {
    name: address ? `Ganglia at ${source}` : source,
    async read(signal?: AbortSignal): Promise<Reading> {
      try {
        const stream = addAbortSignal(deadline(timeoutMs, signal), open());
        const tree = await readTree(bounded(stream, limitMiB), isWanted);
        const hosts = hypervisorsOf(tree.machines);
        if (hosts.length) return { ok: true, hosts };
        return { ok: false, message: tree.hasSummaries ? ONLY_SUMMARIES : NO_HYPERVISOR, badInput: true };
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === 'ENOENT') {
          return {
            ok: false,
            message: 'no such file. For a daemon, give HOST:PORT, such as mon:8651.',
            badInput: true,
          };
        }
        return { ok: false, message: rootMessage(error), badInput: !address };
      }
    },
  };
}

function addressOf(source: string): { host: string; port: number } | undefined {
  const match = /^(?:\[([\da-f:.]+)\]|([^\s/:]+)):(\d+)$/i.exec(source);
  if (!match) return undefined;
  const port = Number(match[3]);
  if (port < 1 || port > 65_535) throw new InputError(`${source}: a port is a number from 1 to 65535.`);
  return { host: match[1] ?? match[2], port };
}
