import { createRequire } from 'node:module';
import { z } from 'zod';
import type { ZodOpenApiOperationObject, ZodOpenApiPathItemObject, ZodOpenApiPathsObject } from 'zod-openapi';
import { describeWritten } from '../../formats/json-schema.ts';
import { errorView } from '../views/schemas.ts';
import type { Route } from './route.ts';
import { ROUTES } from './routes.ts';

export const API_ROOT = '/api/v1';

const json = (schema: z.ZodType) => ({ 'application/json': { schema } });

const REFUSED = { id: 'Refused', description: 'Refused or failed', content: json(errorView) };

function operationOf({
  method,
  path,
  role,
  summary,
  body,
  query,
  answer,
  forGuests,
}: Route): ZodOpenApiOperationObject {
  const submits = method === 'POST' && ['/jobs', '/arrays'].includes(path);
  return {
    operationId: method.toLowerCase() + path.replaceAll(/\/:?(\w)/g, (_, letter: string) => letter.toUpperCase()),
    summary,
    description: `Needs at least the ${role} role${forGuests ? ", or the job's own token" : ''}.`,
    requestParams: {
      ...(query && { query: query as z.ZodObject }),
      ...(path.includes(':name') && { path: z.object({ name: z.string() }) }),
      ...(submits && { header: z.object({ 'Idempotency-Key': z.string().max(200).optional() }) }),
    },
    requestBody: body && { required: true, content: json(body) },
    responses: {
      200: { description: 'Done', content: json(answer) },
      ...(submits && { 201: { description: 'Created', content: json(answer) } }),
      default: REFUSED,
    },
  };
}

const textual = (summary: string, type: string, open = false): ZodOpenApiPathItemObject => ({
  get: { summary, ...(open && { security: [] }), responses: { 200: { description: 'Done', content: { [type]: {} } } } },
});

export async function openApiDocument(): Promise<object> {
  const { createDocument } = await import('zod-openapi');
  const { version } = createRequire(import.meta.url)('vmshift/package.json') as { version: string };
  const paths: ZodOpenApiPathsObject = {};
  for (const route of ROUTES) {
    const path = API_ROOT + route.path.replace(':name', '{name}');
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) };
  }
  return createDocument(
    {
      openapi: '3.1.0',
      info: { title: 'vmshift', version },
      security: [{ token: [] }],
      paths: {
        ...paths,
        [`${API_ROOT}/events`]: textual(
          'Server-sent events: status, hosts, jobs, job, plan and action',
          'text/event-stream',
        ),
        '/metrics': textual('Prometheus metrics', 'text/plain'),
        '/healthz': textual('200 while the process answers', 'application/json', true),
        '/readyz': textual(
          '200 while this controller leads and can store, and 503 otherwise',
          'application/json',
          true,
        ),
      },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
    },
    {
      allowEmptySchema: { transform: true, pipe: true, custom: true },
      override: ({ io, zodSchema, jsonSchema }) => io === 'input' && describeWritten(zodSchema, jsonSchema),
    },
  );
}
