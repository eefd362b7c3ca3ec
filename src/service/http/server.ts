import rateLimit from '@fastify/rate-limit';
import Fastify, { type FastifyError, type FastifyInstance, type FastifyRequest } from 'fastify';
import { isJobToken } from '../../controller/jobs/job-tokens.ts';
import { InputError } from '../../core/input-error.ts';
import { validate } from '../../formats/validate.ts';
import { type Log, Refusal } from '../../controller/context.ts';
import type { Service } from '../service.ts';
import { StoreFull } from '../store/store.ts';
import { type Identity, type Role, ROLES } from '../views/schemas.ts';
import { EventStream } from './events.ts';
import { metricsOf } from './metrics.ts';
import { API_ROOT, openApiDocument } from './openapi.ts';
import { servePage } from './page.ts';
import type { Route } from './route.ts';
import { ROUTES } from './routes.ts';
import { bearerOf, type Tokens } from './tokens.ts';

const LONGEST_KEY = 200;

export interface ServerOptions {
  readonly log: Log;
  readonly tls?: { readonly cert: Buffer; readonly key: Buffer };
  readonly bodyBytes: number;
  /** These two are read for each request, so that a reload changes them. */
  readonly tokens: () => Tokens;
  readonly requestsPerSecond: () => number;
}

function statusOf(error: FastifyError): number {
  if (error instanceof InputError) return 400;
  return error instanceof StoreFull ? 507 : (error.statusCode ?? 500);
}

/** The API, not yet listening. */
export async function createServer(service: Service, options: ServerOptions): Promise<FastifyInstance> {
  const { log, tls, bodyBytes } = options;
  const app = Fastify({
    ...(tls && { https: tls }),
    bodyLimit: bodyBytes,
    requestTimeout: 30_000,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 4096 },
  }) as unknown as FastifyInstance;
  const events = new EventStream(service);
  const metrics = metricsOf(service);
  const identify = ({ headers }: FastifyRequest): Identity | undefined => {
    const known = options.tokens().identify(headers.authorization);
    const token = bearerOf(headers.authorization) ?? '';
    const job = known || !isJobToken(token) ? undefined : service.engine.jobs.ofToken(token)?.spec.name;
    return job === undefined ? known : { name: `job ${job}`, role: 'reader', job };
  };

  // Callers without a token have a budget of their own, so they cannot use up that of anyone who has one.
  await app.register(rateLimit, {
    global: false,
    timeWindow: 1000,
    max: () => options.requestsPerSecond(),
    keyGenerator: (request) => {
      const who = identify(request);
      return who ? `token ${who.name}` : request.ip;
    },
    errorResponseBuilder: (_, { max }) => new Refusal(429, `the limit is ${max} requests a second`),
  });
  app.addHook('onRequest', app.rateLimit());

  /** It runs before the body is read. */
  const needs = (role: Role, forGuests = false) => ({
    async onRequest(request: FastifyRequest): Promise<void> {
      const who = identify(request);
      if (!who)
        throw new Refusal(401, request.headers.authorization ? 'the token is not valid' : 'a bearer token is needed');
      if (who.job !== undefined) {
        if (forGuests && (request.params as { name?: string }).name === who.job) return;
        throw new Refusal(403, `this token can only inspect, resize, signal and report on job ${who.job}`);
      }
      if (ROLES.indexOf(who.role) < ROLES.indexOf(role))
        throw new Refusal(403, `this needs the ${role} role, and the token's is ${who.role}`);
    },
  });

  // Many clients name a type even when they send no body.
  const parseJson = app.getDefaultJsonParser('error', 'error');
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'string' }, (request, body: string, done) =>
    body === '' ? done(null, undefined) : void parseJson(request, body, done),
  );
  app.addHook('onResponse', async ({ method, routeOptions: { url: route } }, reply) => {
    if (route) metrics.requests.observe({ method, route, status: reply.statusCode }, reply.elapsedTime / 1000);
  });
  app.addHook('preClose', async () => events.close());
  app.setNotFoundHandler((_, reply) => reply.code(404).send({ error: `no such path; see ${API_ROOT}/openapi.json` }));
  app.setErrorHandler((error: FastifyError, { method, url, routeOptions }, reply) => {
    const status = statusOf(error);
    if (status === 500) log.error({ err: error, method, url }, 'a request failed');
    if (status === 401) reply.header('www-authenticate', 'Bearer');
    const message =
      status === 413
        ? `the body is larger than ${routeOptions.bodyLimit} bytes`
        : status === 507
          ? `${error.message}; nothing was changed`
          : error.message;
    return reply
      .code(status)
      .send({ error: message, leader: status === 503 ? service.store.standing().leader : undefined });
  });

  const serve = (route: Route): void =>
    void app.route({
      method: route.method,
      url: API_ROOT + route.path,
      bodyLimit: route.bodyBytes,
      ...needs(route.role, route.forGuests),
      async handler(request, reply) {
        const who = identify(request);
        if (!who) throw new Refusal(401, 'the token is not valid');
        const idempotencyKey = request.headers['idempotency-key']?.toString();
        if ((idempotencyKey?.length ?? 0) > LONGEST_KEY)
          throw new Refusal(400, `a key has at most ${LONGEST_KEY} characters`);
        const { name = '' } = request.params as { name?: string };
        const body = route.body && validate(route.body, request.body);
        const query = route.query && validate(route.query, { ...(request.query as object) });
        const gone = new AbortController();
        reply.raw.once('close', () => reply.raw.writableEnded || gone.abort());
        const answer = await route.handle({
          get signal() {
            return gone.signal;
          },
          service,
          who,
          name,
          body,
          query,
          idempotencyKey,
          created: () => void reply.code(201),
        });
        if (route.method !== 'GET') {
          log.info(
            {
              by: who.name,
              call: `${route.method} ${route.path}`,
              name: name || (body as { name?: string } | undefined)?.name,
            },
            'request',
          );
        }
        return reply.headers({ 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' }).send(answer);
      },
    });
  ROUTES.forEach(serve);
  servePage(app);

  app.get(`${API_ROOT}/events`, { exposeHeadRoute: false, ...needs('reader') }, (request, reply) => {
    const who = identify(request)!;
    events.checkRoom(who);
    events.add(reply.hijack().raw, who.name, () => identify(request) !== undefined);
  });
  app.get(`${API_ROOT}/openapi.json`, needs('reader'), openApiDocument);
  app.get('/metrics', needs('reader'), async (_, reply) =>
    reply.type(metrics.contentType).send(await metrics.render()),
  );
  app.get('/healthz', () => ({ ok: true }));
  app.get('/readyz', (_, reply) => {
    const { role, activity, alarms } = service.status();
    const ok = role === 'leader' && activity !== 'recovering' && !alarms.some(({ kind }) => kind === 'store');
    return reply.code(ok ? 200 : 503).send({ ok, role });
  });
  return app;
}
