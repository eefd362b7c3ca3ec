// The process that holds libvirt's client library. It decides nothing, so it can be killed at any moment.
import { LibvirtError, type ErrorDetail } from '../errors.ts';
import type { Link, Request } from './link.ts';

export type Question = { id: number; uri: string; name: string; parameters: unknown[] } | { id: number; cancel: true };
export type Answer = { id: number } & (
  | { value: unknown }
  | { progress: number }
  | { alive: true }
  | { error: { message: string; code: number; detail?: ErrorDetail } }
);

// A signal meant for the parent must not end its operations. When the parent goes, so does this process group,
// ssh included, and by SIGKILL because an exit would wait for threads that are stuck in libvirt.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
const die = (): void => void process.kill(-process.pid, 'SIGKILL');
process.on('disconnect', () => void leave()).on('uncaughtException', die);
if (!process.connected) die();

const SIGN_OF_LIFE_MS = 500;
const LAST_WORDS_MS = 500;
const requests = new Map<number, Request>();
const answer = (message: Answer): void => void process.send!(message, () => {});
const loading = Promise.all([import('./link.ts'), import('./calls.ts'), import('./lease-calls.ts')]).catch(
  (error: Error) => {
    const remedy = 'install it with "apt install libvirt0" or "dnf install libvirt-libs"';
    return new LibvirtError(`libvirt's client library did not load (${error.message}); ${remedy}`);
  },
);

// The first message tells the parent that calls are being served.
void loading.then(() => answer({ id: -1, value: undefined }));

async function leave(): Promise<void> {
  setTimeout(die, LAST_WORDS_MS);
  for (const request of requests.values()) request.cancelled = true;
  const loaded = await loading;
  if (!(loaded instanceof Error)) await loaded[2].dropAllLeases();
  die();
}

async function serve({ id, uri, name, parameters }: Extract<Question, { uri: string }>): Promise<void> {
  let toldAtMs = performance.now();
  const onExchange = () => {
    if (performance.now() - toldAtMs < SIGN_OF_LIFE_MS) return;
    toldAtMs = performance.now();
    answer({ id, alive: true });
  };
  const request = { cancelled: false, onExchange, onProgress: (progress: number) => answer({ id, progress }) };
  requests.set(id, request);
  try {
    const loaded = await loading;
    if (loaded instanceof Error) throw loaded;
    const [links, calls] = loaded;
    const call = calls[name as keyof typeof calls] as (link: Link, ...rest: unknown[]) => Promise<unknown>;
    answer({ id, value: await links.Link.use(uri, request, (link) => call(link, ...parameters)) });
  } catch (error) {
    const { message, code, detail } =
      error instanceof LibvirtError ? error : new LibvirtError((error as Error).message);
    answer({ id, error: { message, code, detail } });
  } finally {
    requests.delete(id);
  }
}

process.on('message', (question: Question) => {
  if ('uri' in question) void serve(question);
  else if (requests.has(question.id)) requests.get(question.id)!.cancelled = true;
});
