/** Every call of the API that answers with JSON. The server and the OpenAPI description are both made from this. */
import { z } from 'zod';
import { nameSchema, plainNameSchema, ruleSchema } from '../../formats/schemas.ts';
import { validate } from '../../formats/validate.ts';
import { resize, signalReady } from '../applications.ts';
import { hostDetailOf, hostListOf, hostOf } from '../cluster-views.ts';
import { Refusal } from '../context.ts';
import { arraySpecSchema, jobSpecSchema, prioritySchema } from '../job-spec.ts';
import { jobDetailOf, jobListOf, jobViewOf } from '../job-views.ts';
import { summaryOf } from '../plans.ts';
import type { Service } from '../service.ts';
import { backUp } from '../store/backup.ts';
import * as views from '../views.ts';

export interface Call<Body = unknown, Query = unknown> {
  readonly service: Service;
  readonly who: views.Identity;
  /** The path's one parameter, if it has one. */
  readonly name: string;
  readonly body: Body;
  readonly query: Query;
  readonly idempotencyKey?: string;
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
  readonly query?: z.ZodType<Query>;
  readonly answer: z.ZodType<Answer>;
  handle(call: Call<Body, Query>): NoInfer<Answer> | Promise<NoInfer<Answer>>;
}

function route<Body, Query, Answer>(
  call: `${Route['method']} /${string}`,
  role: views.Role,
  summary: string,
  rest: Pick<Route<Body, Query, Answer>, 'forGuests' | 'body' | 'query' | 'answer' | 'handle'>,
): Route {
  const [method, path] = call.split(' ') as [Route['method'], string];
  return { method, path, role, summary, ...rest };
}

const count = z.coerce.number().int().min(0);
const page = (limit: number) => z.strictObject({ offset: count.default(0), limit: count.default(limit) });
const search = z.string().optional().describe('A part of a name, in any case');

function planId(written: string): number {
  if (!/^\d{1,15}$/.test(written)) throw new Refusal(404, 'a plan is named by its number');
  return Number(written);
}

function checkPriority(priority: number | undefined, who: views.Identity): void {
  if (who.role !== 'operator' && (priority ?? 0) > 0)
    throw new Refusal(403, 'only an operator may give a priority above 0');
}

const setHeld = (verb: string, held: boolean, summary: string): Route =>
  route(`POST /jobs/:name/${verb}`, 'submitter', summary, {
    answer: views.jobView,
    handle: async ({ service: { leader }, name, who }) =>
      jobViewOf(leader, await leader.book.amend(name, who, { held })),
  });

const decide = (verb: 'approve' | 'reject', summary: string): Route =>
  route(`POST /plans/:name/${verb}`, 'operator', summary, {
    answer: views.planView,
    async handle({ service: { leader }, name, who }) {
      await leader.approval[verb](planId(name), who);
      return summaryOf(leader.plans.get(planId(name)));
    },
  });

const JOB_ROUTES = [
  route('GET /jobs', 'reader', 'The jobs: present ones oldest first, then ended ones newest first', {
    query: page(1000).extend({
      search,
      state: z
        .string()
        .transform((list) => list.split(','))
        .pipe(z.array(views.jobStateSchema))
        .optional()
        .describe('States, separated by commas'),
    }),
    answer: views.jobListView,
    handle: ({ service, query }) => jobListOf(service.leader, query, query.state),
  }),
  route('POST /jobs', 'submitter', 'Submit a job. 201 is a new job, and 200 the repeat of an earlier submission', {
    body: jobSpecSchema,
    answer: views.jobView,
    async handle({ service: { leader }, body, who, idempotencyKey, created }) {
      checkPriority(body.priority, who);
      const submission = await leader.book.submit(body, who, idempotencyKey);
      if (submission.created) created();
      return jobViewOf(leader, submission.job);
    },
  }),
  route('GET /jobs/:name', 'reader', 'A job and its VMs', {
    forGuests: true,
    answer: views.jobDetailView,
    handle: ({ service: { leader }, name }) => jobDetailOf(leader, leader.book.get(name)),
  }),
  setHeld('hold', true, 'Keep a job waiting, or suspend it'),
  setHeld('release', false, 'Give a held job back to the policy, with its retries renewed'),
  route('POST /jobs/:name/cancel', 'submitter', 'End a job', {
    answer: views.jobView,
    handle: async ({ service: { leader }, name, who }) => jobViewOf(leader, await leader.cancel(name, who)),
  }),
  route('PUT /jobs/:name/priority', 'submitter', "Change a job's priority", {
    body: z.strictObject({ priority: prioritySchema }),
    answer: views.jobView,
    async handle({ service: { leader }, name, who, body }) {
      checkPriority(body.priority, who);
      return jobViewOf(leader, await leader.book.amend(name, who, body));
    },
  }),
  route('GET /templates', 'reader', 'The templates that jobs can name', {
    answer: z.array(views.templateView),
    handle: ({ service }) =>
      [...service.leader.context.setup().templates].map(([name, { vcpus, memoryMiB }]) => ({ name, vcpus, memoryMiB })),
  }),
];

const APPLICATION_ROUTES = [
  route('POST /jobs/:name/resize', 'submitter', "Set the size of an application's group", {
    forGuests: true,
    body: z.strictObject({ group: nameSchema, count: z.int().min(0) }),
    answer: views.jobDetailView,
    handle: async ({ service: { leader }, name, who, body }) =>
      jobDetailOf(leader, await resize(leader, name, who, body.group, body.count)),
  }),
  route('POST /jobs/:name/ready', 'submitter', "Signal that an application's group is ready", {
    forGuests: true,
    body: z.strictObject({ group: nameSchema }),
    answer: views.jobDetailView,
    handle: async ({ service: { leader }, name, who, body }) =>
      jobDetailOf(leader, await signalReady(leader, name, who, body.group)),
  }),
];

const ARRAY_ROUTES = [
  route('GET /arrays', 'reader', 'The arrays, with how many of their tasks are in each state', {
    answer: z.array(views.arrayView),
    handle: ({ service }) => service.leader.arrays.list(),
  }),
  route('POST /arrays', 'submitter', 'Submit an array of independent jobs', {
    body: arraySpecSchema,
    answer: views.arrayDetailView,
    async handle({ service: { leader }, body, who, idempotencyKey, created }) {
      checkPriority(body.priority, who);
      if ((await leader.arrays.submit(body, who, idempotencyKey)).created) created();
      return leader.arrays.detail(body.name);
    },
  }),
  route('GET /arrays/:name', 'reader', 'An array and each of its tasks', {
    answer: views.arrayDetailView,
    handle: ({ service, name }) => service.leader.arrays.detail(name),
  }),
  route('POST /arrays/:name/cancel', 'submitter', 'End the tasks that have not ended', {
    answer: views.arrayDetailView,
    handle: ({ service: { leader }, name, who }) =>
      leader.arrays.cancel(name, who).then(() => leader.arrays.detail(name)),
  }),
];

const PLAN_ROUTES = [
  route('GET /plans', 'reader', 'The plans, newest first', {
    query: page(100),
    answer: views.planListView,
    handle({ service, query: { offset, limit } }) {
      const plans = service.leader.plans.all();
      return { total: plans.length, plans: plans.slice(offset, offset + limit).map(summaryOf) };
    },
  }),
  route('GET /plans/:name', 'reader', 'A plan and its actions', {
    answer: views.planDetailView,
    handle: ({ service, name }) => service.leader.plans.get(planId(name)),
  }),
  decide('approve', 'Carry out the pending plan. 409 if it has gone stale'),
  decide('reject', 'Drop the pending plan'),
];

const CLUSTER_ROUTES = [
  route('GET /hosts', 'reader', 'The hosts, with their VMs and load', {
    query: page(1_000_000).extend({ search }),
    answer: views.hostListView,
    handle: ({ service, query }) => hostListOf(service.leader, query),
  }),
  route('GET /hosts/:name', 'reader', 'A host, and what a reboot of it would touch', {
    answer: views.hostDetailView,
    handle: ({ service, name }) => hostDetailOf(service.leader, name),
  }),
  route('POST /hosts/:name/drain', 'operator', 'Empty a host, and keep it empty until it is returned', {
    answer: views.hostView,
    async handle({ service: { leader }, name, who }) {
      await leader.rules.drain(name, who);
      return hostOf(leader, name);
    },
  }),
  route('POST /hosts/:name/return', 'operator', "End a host's maintenance", {
    answer: z.object({ name: z.string() }),
    handle: ({ service, name }) => service.leader.rules.giveBack(name).then(() => ({ name })),
  }),
  route('POST /hosts/:name/fence', 'operator', "Have an unreachable host's fence hook run. A failure raises an alarm", {
    answer: views.hostView,
    handle({ service: { leader }, name }) {
      const host = hostOf(leader, name);
      if (host.state !== 'unreachable') throw new Refusal(409, `${name} is ${host.state}, so it is not fenced`);
      leader.loop.fence(name);
      return host;
    },
  }),
  route('GET /rules', 'reader', 'The rules in force', {
    answer: z.array(views.ruleView),
    handle: ({ service }) => service.leader.rules.list(),
  }),
  route('PUT /rules/:name', 'operator', 'Add or replace a rule, written as in a cluster file', {
    body: ruleSchema,
    answer: views.ruleView,
    async handle({ service, name, body }) {
      await service.leader.rules.put(validate(plainNameSchema, name), body);
      return { name, source: 'api' as const, rule: body };
    },
  }),
  route('DELETE /rules/:name', 'operator', 'Remove a rule that was added through the API', {
    answer: z.object({ name: z.string() }),
    handle: ({ service, name }) => service.leader.rules.remove(name).then(() => ({ name })),
  }),
];

export const ROUTES: readonly Route[] = [
  route('GET /whoami', 'reader', "The token's name and role", { answer: views.identityView, handle: ({ who }) => who }),
  route('GET /status', 'reader', 'What the controller is doing. A standby answers too', {
    answer: views.statusView,
    handle: ({ service }) => service.status(),
  }),
  route('PUT /mode', 'operator', "Set the mode, until the configuration's own changes", {
    body: z.strictObject({ mode: views.modeSchema }),
    answer: views.statusView,
    handle: ({ service, body }) => service.leader.rules.setMode(body.mode).then(() => service.status()),
  }),
  route('GET /backup', 'operator', 'The whole state at one instant, for vmshift restore', {
    answer: z.object({ format: z.string(), sha256: z.string(), records: z.unknown() }),
    handle: ({ service }) => backUp(service.store),
  }),
  ...JOB_ROUTES,
  ...APPLICATION_ROUTES,
  ...ARRAY_ROUTES,
  ...PLAN_ROUTES,
  ...CLUSTER_ROUTES,
];
