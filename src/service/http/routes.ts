/** Every call of the API that answers with JSON. The server and the OpenAPI description are both made from this. */
import { z } from 'zod';
import { Refusal } from '../../controller/context.ts';
import { resize, signalReady } from '../../controller/jobs/applications.ts';
import { nameSchema, plainNameSchema, ruleSchema } from '../../formats/schemas.ts';
import { validate } from '../../formats/validate.ts';
import { arraySpecSchema, jobSpecSchema, prioritySchema, reportSchema } from '../job-file.ts';
import { backUp } from '../store/backup.ts';
import { capacitySurveyOf } from '../views/capacity.ts';
import { hostDetailOf, hostListOf, hostOf } from '../views/cluster.ts';
import { historyOf } from '../views/history.ts';
import { arrayDetailOf, arrayListOf, jobDetailOf, jobListOf, jobViewOf, resultListOf } from '../views/jobs.ts';
import { planDetailOf, planEffectOf, planViewOf } from '../views/plans.ts';
import * as views from '../views/schemas.ts';
import { COMMAND_ROUTES } from './command-routes.ts';
import { page, type Route, route, search } from './route.ts';
import { VM_ROUTES } from './vm-routes.ts';
import { LARGEST_RESULT_BYTES } from '../../controller/jobs/task-results.ts';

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
    handle: async ({ service: { engine }, name, who }) =>
      jobViewOf(engine, await engine.jobs.amend(name, who, { held })),
  });

const decide = (verb: 'approve' | 'reject', summary: string): Route =>
  route(`POST /plans/:name/${verb}`, 'operator', summary, {
    answer: views.planView,
    async handle({ service: { engine }, name, who }) {
      await engine.approval[verb](planId(name), who);
      return planViewOf(engine.table.history.get(planId(name)));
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
    handle: ({ service, query }) => jobListOf(service.engine, query, query.state),
  }),
  route('POST /jobs', 'submitter', 'Submit a job. 201 is a new job, and 200 the repeat of an earlier submission', {
    body: jobSpecSchema,
    answer: views.jobView,
    async handle({ service: { engine }, body, who, idempotencyKey, created }) {
      checkPriority(body.priority, who);
      const submission = await engine.jobs.submit(body, who, idempotencyKey);
      if (submission.created) created();
      return jobViewOf(engine, submission.job);
    },
  }),
  route('GET /jobs/:name', 'reader', 'A job and its VMs', {
    forGuests: true,
    answer: views.jobDetailView,
    handle: ({ service: { engine }, name }) => jobDetailOf(engine, engine.jobs.get(name)),
  }),
  setHeld('hold', true, 'Keep a job waiting, or suspend it'),
  setHeld('release', false, 'Give a held job back to the policy, with its retries renewed'),
  route('POST /jobs/:name/cancel', 'submitter', 'End a job', {
    answer: views.jobView,
    handle: async ({ service: { engine }, name, who }) => jobViewOf(engine, await engine.jobs.cancel(name, who)),
  }),
  route('PUT /jobs/:name/priority', 'submitter', "Change a job's priority", {
    body: z.strictObject({ priority: prioritySchema }),
    answer: views.jobView,
    async handle({ service: { engine }, name, who, body }) {
      checkPriority(body.priority, who);
      return jobViewOf(engine, await engine.jobs.amend(name, who, body));
    },
  }),
  route('GET /templates', 'reader', 'The templates that jobs can name', {
    answer: z.array(views.templateView),
    handle: ({ service }) =>
      [...service.engine.context.setup().templates].map(([name, { vcpus, memoryMiB }]) => ({ name, vcpus, memoryMiB })),
  }),
];

const APPLICATION_ROUTES = [
  route('POST /jobs/:name/resize', 'submitter', "Set the size of an application's group", {
    forGuests: true,
    body: z.strictObject({ group: nameSchema, count: z.int().min(0) }),
    answer: views.jobDetailView,
    handle: async ({ service: { engine }, name, who, body }) =>
      jobDetailOf(engine, await resize(engine, name, who, body.group, body.count)),
  }),
  route('POST /jobs/:name/ready', 'submitter', "Signal that an application's group is ready", {
    forGuests: true,
    body: z.strictObject({ group: nameSchema }),
    answer: views.jobDetailView,
    handle: async ({ service: { engine }, name, who, body }) =>
      jobDetailOf(engine, await signalReady(engine, name, who, body.group)),
  }),
];

const ARRAY_ROUTES = [
  route('GET /arrays', 'reader', 'The arrays, with how many of their tasks are in each state', {
    answer: z.array(views.arrayView),
    handle: ({ service }) => arrayListOf(service.engine),
  }),
  route('POST /arrays', 'submitter', 'Submit an array of independent jobs', {
    body: arraySpecSchema,
    answer: views.arrayDetailView,
    async handle({ service: { engine }, body, who, idempotencyKey, created }) {
      checkPriority(body.priority, who);
      if ((await engine.arrays.submit(body, who, idempotencyKey)).created) created();
      return arrayDetailOf(engine, body.name, who);
    },
  }),
  route('GET /arrays/:name', 'reader', 'An array and each of its tasks', {
    answer: views.arrayDetailView,
    handle: ({ service, name, who }) => arrayDetailOf(service.engine, name, who),
  }),
  route('POST /jobs/:name/result', 'submitter', 'End a task with its exit status and its result', {
    forGuests: true,
    body: reportSchema,
    // JSON may take six characters for a byte.
    bodyBytes: 8 * LARGEST_RESULT_BYTES,
    answer: views.jobView,
    handle: async ({ service: { engine }, name, who, body }) =>
      jobViewOf(engine, await engine.arrays.results.report(name, who, body)),
  }),
  route('GET /arrays/:name/results', 'submitter', "What an array's tasks have sent, for its owner and operators", {
    query: page(500),
    answer: views.resultListView,
    handle: ({ service, name, who, query }) => resultListOf(service.engine, name, who, query),
  }),
  route('DELETE /arrays/:name', 'submitter', 'Forget an array that has ended, with its results', {
    answer: z.object({ name: z.string() }),
    handle: ({ service, name, who }) => service.engine.arrays.remove(name, who).then(() => ({ name })),
  }),
  route('POST /arrays/:name/cancel', 'submitter', 'End the tasks that have not ended', {
    answer: views.arrayDetailView,
    handle: ({ service: { engine }, name, who }) =>
      engine.arrays.cancel(name, who).then(() => arrayDetailOf(engine, name, who)),
  }),
];

const PLAN_ROUTES = [
  route('GET /plans', 'reader', 'The plans, newest first', {
    query: page(100),
    answer: views.planListView,
    handle({ service, query: { offset, limit } }) {
      const plans = service.engine.table.history.all();
      return { total: plans.length, plans: plans.slice(offset, offset + limit).map(planViewOf) };
    },
  }),
  route('GET /plans/:name', 'reader', 'A plan and its actions', {
    answer: views.planDetailView,
    handle: ({ service, name }) => planDetailOf(service.engine, planId(name)),
  }),
  route('GET /plans/:name/effect', 'reader', 'What a pending or advisory plan would do to each host', {
    answer: views.effectView,
    handle: ({ service, name }) => planEffectOf(service.engine, planId(name)),
  }),
  decide('approve', 'Carry out a pending plan. 409 if it has gone stale'),
  decide('reject', 'Drop a pending plan'),
  route('POST /plans/:name/abort', 'operator', 'Stop a plan that is under way', {
    body: z
      .strictObject({ cancel: z.boolean().default(true).describe('False lets the actions under way run to their end') })
      .prefault({}),
    answer: views.planView,
    async handle({ service: { engine }, name, who, body }) {
      await engine.approval.abort(planId(name), who, body.cancel);
      return planViewOf(engine.table.history.get(planId(name)));
    },
  }),
  route('GET /history', 'reader', 'What has happened besides the plans, newest first', {
    query: page(100).extend({ host: z.string().optional().describe("Only this host's, with its actions") }),
    answer: z.array(views.noticeView),
    handle: ({ service, query: { offset, limit, host } }) =>
      historyOf(service.engine, host).slice(offset, offset + limit),
  }),
];

const CLUSTER_ROUTES = [
  route('GET /hosts', 'reader', 'The hosts, with their VMs and load', {
    query: page(1_000_000).extend({ search }),
    answer: views.hostListView,
    handle: ({ service, query }) => hostListOf(service.engine, query),
  }),
  route('GET /hosts/:name', 'reader', 'A host, and what a reboot of it would touch', {
    query: z.strictObject({
      keepImages: z.stringbool().optional().describe('Saved images do not make it unsafe to reboot'),
    }),
    answer: views.hostDetailView,
    handle: ({ service, name, query }) => hostDetailOf(service.engine, name, query.keepImages),
  }),
  route('POST /hosts/:name/drain', 'operator', 'Empty a host, and keep it empty until it is returned', {
    body: z
      .strictObject({ rollStep: z.string().max(200).optional().describe('What a roll is doing on it') })
      .prefault({}),
    answer: views.hostView,
    async handle({ service: { engine }, name, who, body }) {
      await engine.drains.drain(name, who, body.rollStep);
      return hostOf(engine, name);
    },
  }),
  route('POST /hosts/:name/return', 'operator', "End a host's maintenance", {
    answer: z.object({ name: z.string() }),
    handle: ({ service, name, who }) => service.engine.drains.giveBack(name, who).then(() => ({ name })),
  }),
  route('POST /hosts/:name/fence', 'operator', "Have an unreachable host's fence hook run. A failure raises an alarm", {
    answer: views.hostView,
    handle({ service: { engine }, name, who }) {
      const host = hostOf(engine, name);
      engine.fencer.request(name, who);
      return host;
    },
  }),
  route('POST /vms/:name/dismiss', 'operator', 'End the alarm for a lost VM that is to stay stopped', {
    answer: z.object({ name: z.string() }),
    handle: ({ service, name, who }) => service.engine.lostVms.dismiss(name, who).then(() => ({ name })),
  }),
  route('GET /capacity', 'reader', 'How much room the cluster has, and how evenly it is used', {
    answer: views.capacityView,
    handle: ({ service }) => capacitySurveyOf(service.engine)(),
  }),
  route('GET /rules', 'reader', 'The rules in force', {
    answer: z.array(views.ruleView),
    handle: ({ service }) => service.engine.rules.assess(),
  }),
  route('PUT /rules/:name', 'operator', 'Add or replace a rule, written as in a cluster file', {
    body: ruleSchema,
    answer: views.ruleView,
    async handle({ service, name, body, who }) {
      await service.engine.rules.put(validate(plainNameSchema, name), body, who);
      return { name, source: 'api' as const, rule: body };
    },
  }),
  route('DELETE /rules/:name', 'operator', 'Remove a rule that was added through the API', {
    answer: z.object({ name: z.string() }),
    handle: ({ service, name, who }) => service.engine.rules.remove(name, who).then(() => ({ name })),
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
    handle: ({ service, body, who }) => service.engine.rules.setMode(body.mode, who).then(() => service.status()),
  }),
  route('GET /backup', 'operator', 'The whole state at one instant, for vmshift restore', {
    answer: z.object({ format: z.string(), sha256: z.string(), records: z.unknown() }),
    handle: ({ service }) => backUp(service.store),
  }),
  route('GET /restore', 'reader', 'How a restored backup differs from the hosts', {
    answer: views.restoreView,
    async handle({ service: { engine } }) {
      await engine.observer.fresh();
      return { awaited: engine.restored.isAwaited, differences: engine.restored.differences() };
    },
  }),
  route('POST /restore/accept', 'operator', 'Let the controller act on a restored backup', {
    body: z
      .strictObject({ forget: z.array(nameSchema).default([]).describe('Jobs to drop, leaving their VMs as they are') })
      .prefault({}),
    answer: views.statusView,
    handle: ({ service, body, who }) => service.engine.restored.accept(body.forget, who).then(() => service.status()),
  }),
  ...COMMAND_ROUTES,
  ...JOB_ROUTES,
  ...APPLICATION_ROUTES,
  ...ARRAY_ROUTES,
  ...PLAN_ROUTES,
  ...CLUSTER_ROUTES,
  ...VM_ROUTES,
];
