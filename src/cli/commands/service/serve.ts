import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import type { Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { type Logger, pino } from 'pino';
import { messageOf } from '../../../controller/clock.ts';
import { InputError } from '../../../core/input-error.ts';
import type { Setup } from '../../../controller/context.ts';
import { createServer, type ServerOptions } from '../../../service/http/server.ts';
import { readToken, tokenPath, Tokens } from '../../../service/http/tokens.ts';
import { plannerThread } from '../../../controller/decide/planner-thread.ts';
import { Service } from '../../../service/service.ts';
import { Webhook, type WebhookTarget } from '../../../service/webhook.ts';
import { EXIT } from '../../exit.ts';
import { openDemoMemory } from './demo-vms.ts';
import { demoCluster } from './demo.ts';
import { announce, besideConfig, stateDirectory } from './places.ts';
import {
  type Configuration,
  openSetup,
  openStore,
  readConfiguration,
  readNamed,
  readWebhook,
  type SetupFlags,
} from './setup.ts';

export interface ServeFlags extends SetupFlags {
  readonly port?: number;
  readonly hosts?: number;
  readonly speed?: number;
}

/** All that SIGHUP replaces. */
interface Loaded {
  readonly config: Configuration;
  readonly setup: Setup;
  readonly tokens: Tokens;
  readonly tls: ServerOptions['tls'];
  readonly webhook?: WebhookTarget;
}

const isLoopback = (host: string): boolean => /^(127\.|::1$|localhost$)/.test(host);
const fixedAtStart = ({ service: { listen, url, state, etcd, tls, limits } }: Configuration): unknown => [
  listen,
  url,
  state,
  etcd,
  !tls,
  limits.bodyKiB,
];

function readTls(flags: ServeFlags, { service: { tls } }: Configuration): ServerOptions['tls'] {
  if (!tls) return undefined;
  const pair = { cert: readNamed(flags, tls.cert), key: readNamed(flags, tls.key) };
  try {
    createSecureContext(pair);
  } catch (error) {
    throw new InputError(`${tls.cert} and ${tls.key} are not a certificate and its key: ${messageOf(error)}`);
  }
  return pair;
}

async function load(
  flags: ServeFlags,
  config: Configuration,
  directory: string,
  given: Partial<Setup>,
): Promise<Loaded> {
  const named = config.service.tokens.map((token) => ({ ...token, file: besideConfig(flags, token.file) }));
  const tokens = new Tokens(directory, named, process.env.VMSHIFT_TOKEN);
  return {
    config,
    tokens,
    webhook: readWebhook(flags, config),
    tls: readTls(flags, config),
    setup: await openSetup(flags, config, given),
  };
}

function greet(flags: ServeFlags, url: string, directory: string): void {
  const own = process.env.VMSHIFT_TOKEN ? undefined : tokenPath(directory, 'operator');
  // A demo's token is shown only if it dies with the demo.
  const token = flags.demo && own && flags.state === undefined ? readToken(own) : undefined;
  const lines = token
    ? [`Open ${url}/#token=${token}`, `For the commands: export VMSHIFT_URL=${url} VMSHIFT_TOKEN=${token}`]
    : [`The operator's token is in ${own ?? 'VMSHIFT_TOKEN'}`];
  process.stdout.write([`vmshift is serving at ${url}`, ...lines, ''].join('\n'));
}

export async function serve(flags: ServeFlags): Promise<void> {
  if (!flags.demo && flags.config === undefined) throw new InputError('serve needs --config FILE or --demo');
  const config = await readConfiguration(flags);
  const isThrowaway = flags.demo && (flags.state ?? config.service.state) === undefined;
  const directory = isThrowaway
    ? mkdtempSync(join(tmpdir(), 'vmshift-demo-'))
    : stateDirectory(flags, config.service.state);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const log = pino(
    {
      level: config.service.logLevel,
      base: undefined,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    process.stderr,
  );
  try {
    await run(flags, config, directory, log);
  } finally {
    if (isThrowaway) rmSync(directory, { recursive: true, force: true });
  }
}

async function run(flags: ServeFlags, config: Configuration, directory: string, log: Logger): Promise<void> {
  const store = await openStore(flags, config, directory);
  const giveUp = async (error: unknown): Promise<never> => {
    await store.close();
    throw error;
  };
  // Controllers that share a store each simulate a cluster of their own.
  const memory = flags.demo && !store.shared ? await openDemoMemory(store, directory).catch(giveUp) : undefined;
  const demo = flags.demo ? demoCluster(flags.hosts ?? 8, flags.speed ?? 1, memory) : undefined;
  let loaded = await load(flags, config, directory, demo ?? {}).catch(giveUp);
  const planner = plannerThread();
  const service = new Service({ store, setup: loaded.setup, planner: planner.plan, log });
  const webhook = new Webhook(() => loaded.webhook, service.clock, log);
  service.on('alarm', (change) => webhook.send(change));
  const app = await createServer(service, {
    log,
    tls: loaded.tls,
    bodyBytes: config.service.limits.bodyKiB * 1024,
    tokens: () => loaded.tokens,
    requestsPerSecond: () => loaded.config.service.limits.requestsPerSecond,
  });
  const stop = new AbortController();

  async function reload(): Promise<void> {
    try {
      const next = await readConfiguration(flags);
      const isSameCluster = next.cluster?.fingerprint === loaded.config.cluster?.fingerprint;
      const fresh = await load(
        flags,
        next,
        directory,
        demo ?? (isSameCluster ? { backend: loaded.setup.backend } : {}),
      );
      if (stop.signal.aborted) return await fresh.setup.policy?.close?.();
      loaded = fresh;
      if (fresh.tls && config.service.tls) (app.server as Server).setSecureContext(fresh.tls);
      service.reload(fresh.setup);
      service.setConfigProblem(undefined);
      log.info('the configuration was reloaded');
      log.level = next.service.logLevel;
      if (!isDeepStrictEqual(fixedAtStart(next), fixedAtStart(config))) {
        log.warn('changes to listen, url, state, etcd, bodyKiB and whether TLS is on need a restart');
      }
    } catch (error) {
      service.setConfigProblem(`the configuration was not reloaded: ${messageOf(error)}`);
      log.error({ reason: messageOf(error) }, 'the new configuration is refused, and the old one stays');
    }
  }
  let reloading = Promise.resolve();
  process.on('SIGHUP', () => void (reloading = reloading.then(reload)));
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    process.on(signal, () => {
      // The table of operations makes this safe.
      if (stop.signal.aborted) process.exit(EXIT.failed);
      log.info({ signal }, 'stopping once the actions under way have ended; a second signal stops at once');
      stop.abort();
    });
  }

  const { host, port } = config.service.listen;
  let url = '';
  let withdraw: (() => void) | undefined;
  let failure: Error | undefined;
  try {
    await app.listen({ host, port: flags.port ?? port });
    const name = ['0.0.0.0', '::'].includes(host) ? hostname() : host.includes(':') ? `[${host}]` : host;
    url =
      config.service.url ?? `${loaded.tls ? 'https' : 'http'}://${name}:${(app.server.address() as AddressInfo).port}`;
    webhook.source = url;
    if (!loaded.tls && !isLoopback(host))
      log.warn({ url }, 'without service.tls, tokens cross the network in the clear');
  } catch (error) {
    failure = new Error(`cannot listen on ${host}:${flags.port ?? port}: ${messageOf(error)}`);
    stop.abort();
  }
  const open = (): void => {
    try {
      withdraw = announce(flags, directory, url);
    } catch (error) {
      log.warn({ reason: messageOf(error) }, 'commands on this machine will need VMSHIFT_URL');
    }
    greet(flags, url, directory);
  };
  if (!store.shared) service.once('leading', open);
  else if (!failure) open();
  try {
    await service.run(url, stop.signal);
  } finally {
    withdraw?.();
    await Promise.all([app.close(), planner.close(), webhook.close()]);
  }
  if (failure) throw failure;
  log.info('stopped');
}
