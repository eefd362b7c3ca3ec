/** A live command asks the controller if one is running, and otherwise runs the same engine in its own process. */
import { once } from 'node:events';
import { hostname, userInfo } from 'node:os';
import type { Config } from '../../../config/schema.ts';
import { NO_LOG, Refusal, type Setup } from '../../../controller/context.ts';
import { validate } from '../../../formats/validate.ts';
import { plan } from '../../../planner/plan.ts';
import type { Backend } from '../../../plugin/backend/backend.ts';
import { extend } from '../../../plugin/backend/extend.ts';
import type { Rule } from '../../../rules/catalogue.ts';
import { ROUTES } from '../../../service/http/routes.ts';
import { Service } from '../../../service/service.ts';
import { memoryStore } from '../../../service/store/memory.ts';
import type { RuleView, StatusView } from '../../../service/views/schemas.ts';
import { CommandFailure, EXIT } from '../../exit.ts';
import { at, type Caller, Client, Refused } from '../service/client.ts';
import type { SourceFlags } from './options.ts';
import { withCluster } from './sources.ts';

const LONGEST_SEARCH_MS = 10_000;

export interface Connection {
  readonly engine: Caller;
  /** The running controller, if there is one. It is `engine` too, unless it only observes and the command must act. */
  readonly controller?: { readonly client: Caller; readonly url?: string };
}

/** Answers the API's calls without HTTP. Bodies and answers are still JSON, so that nothing differs from a controller. */
function callerOf(service: Service): Caller {
  const who = { name: userInfo().username, role: 'operator' } as const;
  const asJson = <T>(value: unknown): T => (value === undefined ? value : JSON.parse(JSON.stringify(value))) as T;
  return {
    async call(method, path, { body, signal = new AbortController().signal } = {}) {
      const [pathname, search] = path.split('?');
      const [, collection, name = '', ...rest] = pathname.split('/');
      const paths = [pathname, ['', collection, ':name', ...rest].join('/')];
      const route = ROUTES.find((each) => each.method === method && paths.includes(each.path))!;
      const query = route.query && validate(route.query, Object.fromEntries(new URLSearchParams(search)));
      const call = { service, who, name: decodeURIComponent(name), query, signal, created() {} };
      try {
        return asJson(await route.handle({ ...call, body: route.body && validate(route.body, asJson(body)) }));
      } catch (error) {
        throw error instanceof Refusal ? new Refused(error.message, error.statusCode) : error;
      }
    },
  };
}

async function withOwnEngine(
  command: string,
  backend: Backend,
  rules: readonly Rule[],
  acts: boolean,
  work: (engine: Caller) => Promise<void>,
): Promise<void> {
  const setup: Setup = {
    backend,
    // A command is too short for averages, so each reading stands by itself.
    loop: { smoothingSeconds: 0 },
    mode: acts ? 'recommend' : 'observe',
    rules,
    templates: new Map(),
    limits: { jobs: 0, vmsPerJob: 0, history: 1000 },
    timeLimitMs: LONGEST_SEARCH_MS,
    planLifetimeMs: 7 * 86_400_000,
  };
  const holder = `vmshift ${command} (${userInfo().username}@${hostname()}, process ${process.pid})`;
  const service = new Service({
    store: memoryStore(),
    setup: { ...setup, backend: extend(backend, { async close() {} }) },
    planner: plan,
    log: NO_LOG,
    holder,
  });
  const stop = new AbortController();
  const running = service.run('', stop.signal);
  try {
    await Promise.race([once(service, 'leading'), running]);
    await work(callerOf(service));
  } finally {
    stop.abort();
    await running;
  }
}

/** Without `acts`, the command only looks, and takes no claim on the hosts. */
export async function withEngine(
  command: string,
  flags: SourceFlags,
  acts: boolean,
  work: (connection: Connection) => Promise<void>,
): Promise<void> {
  // Hosts given as flags may be another cluster's. If they are not, the controller's claim keeps the command off.
  const client =
    (flags.libvirt ?? flags.xen ?? flags.ganglia ?? flags.prometheus) ? undefined : await Client.find(flags);
  const status = await client?.call<StatusView>('GET', '/status');
  const controller = client && { client, url: status!.leader };
  if (client && (!acts || status!.mode !== 'observe')) return work({ engine: client, controller });
  if (client && flags.config === undefined)
    throw new CommandFailure(
      `the controller is in observe mode. Change that, or give --config to ${command} without it.`,
    );

  const added = (await client?.call<RuleView[]>('GET', '/rules')) ?? [];
  const from = (source: RuleView['source']): Rule[] =>
    added.filter((each) => each.source === source && each.fault === undefined).map(({ rule }) => rule as Rule);
  return withCluster(flags, (backend, config: Config) => {
    if (acts && config.driver === undefined)
      throw new CommandFailure(
        `metrics only show a cluster. To ${command}, add a driver. To see the plan, add --dry-run.`,
        EXIT.badInput,
      );
    return withOwnEngine(command, backend, [...config.rules, ...from('api')], acts, async (engine) => {
      if (added.length > 0) await engine.call('GET', '/cluster');
      for (const rule of from('maintenance'))
        if ('drain' in rule) await engine.call('POST', at`/hosts/${rule.drain as string}/drain`);
      await work({ engine, controller });
    });
  });
}
