import { z } from 'zod';
import type { Service } from '../service.ts';
import type * as views from '../views/schemas.ts';

const count = z.coerce.number().int().min(0);
export const page = (
  limit: number,
): z.ZodObject<Record<'offset' | 'limit', z.ZodDefault<typeof count>>, z.core.$strict> =>
  z.strictObject({ offset: count.default(0), limit: count.default(limit) });
export const search = z.string().optional().describe('A part of a name, in any case');

export interface Call<Body = unknown, Query = unknown> {
  readonly service: Service;
  readonly who: views.Identity;
  /** The path's one parameter, if it has one. */
  readonly name: string;
  readonly body: Body;
  readonly query: Query;
  readonly idempotencyKey?: string;
  /** Aborted when the caller no longer waits for the answer. */
  readonly signal: AbortSignal;
  /** Makes the status 201. */
  readonly created: () => void;
}

export interface Route<Body = unknown, Query = unknown, Answer = unknown> {
  readonly method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  readonly path: string;
  /** The least role that may call it. */
  readonly role: views.Role;
  /** True if the guests of the job that the path names may call it too. */
  readonly forGuests?: boolean;
  readonly summary: string;
  readonly body?: z.ZodType<Body>;
  /** Replaces the configured limit on the body. */
  readonly bodyBytes?: number;
  readonly query?: z.ZodType<Query>;
  readonly answer: z.ZodType<Answer>;
  handle(call: Call<Body, Query>): NoInfer<Answer> | Promise<NoInfer<Answer>>;
}

export function route<Body, Query, Answer>(
  call: `${Route['method']} /${string}`,
  role: views.Role,
  summary: string,
  rest: Pick<Route<Body, Query, Answer>, 'forGuests' | 'body' | 'bodyBytes' | 'query' | 'answer' | 'handle'>,
): Route {
  const [method, path] = call.split(' ') as [Route['method'], string];
  return { method, path, role, summary, ...rest };
}
