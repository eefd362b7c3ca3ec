import { text } from 'node:stream/consumers';
import { z } from 'zod';
import { deadline, InputError, rootMessage } from '../../src/plugin/backend/index.ts';
import { bounded, type HostReading, type MetricsSource, type Reading, type VmReading } from '../metrics/source.ts';
import { buildQuery, FIELD, type Field } from './query.ts';

export interface PrometheusOptions {
  /** The server's base, such as `http://mon:9090`. A user and password in it are sent as basic authentication. */
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** The label that names the host. A port at the end of its value is dropped. Default: `instance`. */
  readonly hostLabel?: string;
  /** Labels that every series must have, to pick one cluster out of several. */
  readonly match?: Readonly<Record<string, string>>;
  /** CPU demand is the mean over this time, which must span two scrapes. Default: 300. */
  readonly windowSeconds?: number;
  /** Default: 180. */
  readonly staleAfterSeconds?: number;
  /** Default: 30 s. */
  readonly timeoutMs?: number;
  /** Default: 128 MiB. */
  readonly limitMiB?: number;
}

const Sample = z.object({ metric: z.record(z.string(), z.string()), value: z.tuple([z.number(), z.string()]) });
const Answer = z.union([
  z.object({ status: z.literal('success'), data: z.object({ result: z.array(Sample) }) }),
  z.object({ status: z.literal('error'), error: z.string() }),
]);

type Figures = Partial<Record<Field, number>>;

/** libvirt's numbers for a domain's state. */
const STATE = { paused: 3, shutOff: 5, crashed: 6, suspendedByGuest: 7 };

export function prometheusSource(options: PrometheusOptions): MetricsSource {
  const { hostLabel = 'instance', match = {}, windowSeconds = 300, staleAfterSeconds = 180 } = options;
  const badLabel = [hostLabel, ...Object.keys(match)].find((label) => !/^[a-z_]\w*$/i.test(label));
  if (badLabel !== undefined) throw new InputError(`"${badLabel}" is not a Prometheus label name.`);
  if (!Number.isInteger(windowSeconds) || windowSeconds < 1) {
    throw new InputError('The Prometheus window must be a whole number of seconds, at least 1.');
  }
  const url = URL.canParse(options.url) ? new URL(options.url) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw new InputError('A Prometheus URL begins with http:// or https://.');
  const base = url.origin + url.pathname.replace(/\/+$/, '');
  const headers = new Headers(options.headers);
  if (url.username) {
    const login = `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
    headers.set('authorization', `Basic ${Buffer.from(login).toString('base64')}`);
  }
  const query = buildQuery({ hostLabel, match, windowSeconds });

  async function ask(signal: AbortSignal): Promise<Reading> {
    const body = new URLSearchParams({ query });
    const response = await fetch(`${base}/api/v1/query`, { method: 'POST', headers, body, signal, redirect: 'manual' });
    const content = response.body ? await text(bounded(response.body, options.limitMiB ?? 128)) : '';
    const isJson = response.headers.get('content-type')?.includes('json');
    const answer = Answer.safeParse(isJson ? JSON.parse(content) : undefined).data;
    if (!answer) return { ok: false, message: `HTTP ${response.status}, and not an answer of the query API` };
    if (answer.status === 'error') return { ok: false, message: answer.error };
    const hosts = hostsOf(answer.data.result, hostLabel, staleAfterSeconds);
    if (hosts.length) return { ok: true, hosts };
    return { ok: false, message: `it has no libvirt_up series with the label ${hostLabel}`, badInput: true };
  }

  return {
    name: `Prometheus at ${base}`,
    read: (signal) =>
      ask(deadline(options.timeoutMs ?? 30_000, signal)).catch((error: unknown) => ({
        ok: false,
        message: rootMessage(error),
      })),
  };
}

function hostsOf(
  samples: readonly z.infer<typeof Sample>[],
  hostLabel: string,
  staleAfterSeconds: number,
): HostReading[] {
  const hosts = new Map<string, { own: Figures; vms: Map<string, Figures>; exporters: number }>();
  for (const { metric, value } of samples) {
    const figure = Number(value[1]);
    if (!Object.hasOwn(metric, hostLabel) || !Number.isFinite(figure)) continue;
    const name = metric[hostLabel].replace(/^([^:]+|\[.+\]):\d+$/, '$1');
    const host = hosts.get(name) ?? { own: {}, vms: new Map<string, Figures>(), exporters: 0 };
    hosts.set(name, host);
    const field = metric[FIELD] as Field;
    if (field === 'up') host.exporters++;
    if (metric.domain) host.vms.set(metric.domain, { ...host.vms.get(metric.domain), [field]: figure });
    else host.own[field] = figure;
  }
  return [...hosts]
    .filter(([, { own }]) => own.known !== undefined)
    .map(([name, { own, vms, exporters }]) => ({
      name,
      cores: own.cores,
      memoryMiB: own.hostBytes && own.hostBytes / 2 ** 20,
      problem:
        exporters > 1
          ? `${exporters} exporters share its name: choose another host label`
          : problemOf(own, staleAfterSeconds),
      incomplete: gapIn(own, [...vms.values()]),
      vms: [...vms].flatMap(([vm, figures]) => vmOf(vm, figures)),
    }));
}

function problemOf({ up, ageSeconds = 0 }: Figures, staleAfterSeconds: number): string | undefined {
  if (up === undefined) return 'its exporter is not being scraped successfully';
  if (up !== 1) return 'its exporter cannot reach libvirt';
  return ageSeconds > staleAfterSeconds ? `it was last scraped ${Math.round(ageSeconds)} s ago` : undefined;
}

/** Some exporters say that libvirt is up before they list its domains, which can then fail. The count comes after that. */
function gapIn({ counted, everCounted }: Figures, vms: readonly Figures[]): string | undefined {
  if (counted === undefined) return everCounted === undefined ? undefined : 'its exporter could not list the domains';
  const listed = vms.filter(({ state, vcpus, bytes }) => (state ?? vcpus ?? bytes) !== undefined).length;
  return listed < counted ? `its exporter describes only ${listed} of ${counted} domains` : undefined;
}

function vmOf(name: string, { vcpus, bytes, state, highestState = 0, used, waited = 0 }: Figures): VmReading[] {
  // A rate outlives its VM by the length of the window.
  if ((vcpus ?? bytes) === undefined || state === STATE.shutOff || state === STATE.crashed) return [];
  const paused = state === STATE.paused || state === STATE.suspendedByGuest;
  // A VM is paused on its destination for as long as it migrates, which says nothing about its demand now.
  const cpu = used === undefined || (!paused && highestState >= STATE.paused) ? undefined : used + waited;
  return [{ name, state: 'running', paused, vcpus, memoryMiB: bytes && bytes / 2 ** 20, cpu }];
}
