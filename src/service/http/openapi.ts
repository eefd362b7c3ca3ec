import { createRequire } from 'node:module';
import type { z } from 'zod';
import { jsonSchemaOf, type Shape } from '../../formats/json-schema.ts';
import { errorView } from '../views.ts';
import { type Route, ROUTES } from './routes.ts';

export const API_ROOT = '/api/v1';

function schemaOf(schema: z.ZodType, io: 'input' | 'output'): Shape {
  const { $schema: _dialect, ...rest } = jsonSchemaOf(schema, io);
  return rest;
}

const json = (schema: z.ZodType, io: 'input' | 'output' = 'output'): object => ({
  'application/json': { schema: schemaOf(schema, io) },
});

function operationOf({ method, path, role, summary, body, query, answer, forGuests }: Route): object {
  const parameters: object[] = Object.entries((query && schemaOf(query, 'input').properties) ?? {}).map(
    ([name, schema]) => ({ name, in: 'query', schema }),
  );
  if (path.includes(':name')) parameters.push({ name: 'name', in: 'path', required: true, schema: { type: 'string' } });
  const submits = method === 'POST' && ['/jobs', '/arrays'].includes(path);
  if (submits) parameters.push({ name: 'Idempotency-Key', in: 'header', schema: { type: 'string', maxLength: 200 } });
  return {
    operationId: method.toLowerCase() + path.replaceAll(/\/:?(\w)/g, (_, letter: string) => letter.toUpperCase()),
    summary,
    description: `Needs at least the ${role} role${forGuests ? ", or the job's own token" : ''}.`,
    parameters,
    requestBody: body && { required: true, content: json(body, 'input') },
    responses: {
      200: { description: 'Done', content: json(answer) },
      ...(submits && { 201: { description: 'Created', content: json(answer) } }),
      default: { $ref: '#/components/responses/Refused' },
    },
  };
}

const textual = (summary: string, type: string, open = false): object => ({
  get: { summary, ...(open && { security: [] }), responses: { 200: { description: 'Done', content: { [type]: {} } } } },
});

export function openApiDocument(): object {
  const { version } = createRequire(import.meta.url)('vmshift/package.json') as { version: string };
  const paths: Record<string, object> = {};
  for (const route of ROUTES) {
    const path = API_ROOT + route.path.replace(':name', '{name}');
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) };
  }
  return {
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
      '/readyz': textual('200 while this controller leads and can store, and 503 otherwise', 'application/json', true),
    },
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      responses: { Refused: { description: 'Refused or failed', content: json(errorView) } },
    },
  };
}
