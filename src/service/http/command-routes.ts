/** The calls behind `snapshot`, `drain`, `roll`, `apply` and the like. Without a controller, a command makes them in its own process. */
import { z } from 'zod';
import type { PlanningTask } from '../../controller/decide/snapshot.ts';
import type { Engine } from '../../controller/engine.ts';
import type { Request } from '../../controller/maintenance/requests.ts';
import {
  homecomingRequest,
  keepStopped,
  migrationRequest,
  placesOfStarts,
  startRequest,
  stopRequest,
} from '../../controller/vms/vm-requests.ts';
import type { Cluster } from '../../core/cluster.ts';
import { InputError } from '../../core/input-error.ts';
import { nameSchema } from '../../formats/schemas.ts';
import { validate } from '../../formats/validate.ts';
import type { PlanResult } from '../../planner/options.ts';
import type { Repair } from '../../plugin/backend/backend.ts';
import type { Rule } from '../../rules/catalogue.ts';
import { unknown } from '../../rules/input/fault.ts';
import { taskOf, wishesSchema } from '../wishes.ts';
import { type Route, route } from './route.ts';

/** A whole cluster file may come with `apply`. */
const LARGEST_COMMAND_BYTES = 32 * 2 ** 20;

const names = z.array(nameSchema).optional();
const milliseconds = z
  .number()
  .positive()
  .max(2 ** 31)
  .optional();

const commandSchema = z
  .strictObject({
    drain: z
      .strictObject({
        hosts: z.array(nameSchema).min(1),
        choices: z
          .strictObject({
            copyStorage: names,
            copyAllStorage: z.boolean().optional(),
            restart: names,
            shutDown: names,
            allowCpuOverload: z.boolean().optional(),
          })
          .default({}),
        preferred: names.describe('Hosts that will not be drained later'),
      })
      .optional(),
    wishes: z.record(z.string(), z.unknown()).optional().describe('A cluster file, whole or in part'),
    start: z.array(z.strictObject({ vm: nameSchema, host: nameSchema.optional() })).optional(),
    stop: z.array(nameSchema).min(1).optional(),
    migrate: z
      .strictObject({
        vm: nameSchema,
        host: nameSchema.optional(),
        from: nameSchema.optional().describe('The host to leave, if none is named to go to'),
        allowCpuOverload: z.boolean().optional(),
      })
      .optional(),
    bringBack: z.strictObject({ host: nameSchema, vms: z.array(nameSchema) }).optional(),
    balance: z.record(z.string(), z.unknown()).optional().describe("A cluster file's `balance` section"),
    bestEffort: z.boolean().optional(),
    dryRun: z.boolean().optional(),
    timeLimitMs: milliseconds,
    deadlineMs: milliseconds,
    sinceMs: z.number().optional().describe("An earlier answer's, so that what has failed since is not tried again"),
  })
  .refine(
    ({ drain, wishes, start, stop, migrate, bringBack, balance }) =>
      [drain, wishes ?? start, stop, migrate, bringBack, balance].filter(Boolean).length === 1,
    'give one of "drain", "wishes" or "start", "stop", "migrate", "bringBack" and "balance"',
  );

export type Command = z.input<typeof commandSchema>;

export interface CommandAnswer extends PlanningTask {
  readonly result: PlanResult;
  /** The plan that now awaits approval, if there is anything to do and this is no dry run. */
  readonly planId?: number;
  readonly sinceMs: number;
  readonly isAfterFailures: boolean;
  /** Why each VM that a drain leaves does not go. */
  readonly staying: readonly (readonly [vm: string, reason: string])[];
  readonly leavesFrozen: boolean;
  readonly underWay: readonly string[];
}

export interface ClusterAnswer {
  readonly cluster: Cluster;
  readonly rules: readonly Rule[];
}

/** Types an answer whose parts are the library's own, which the description only outlines. */
const outlined = <Answer>(description: string): z.ZodType<Answer> =>
  z.looseObject({}).describe(description) as unknown as z.ZodType<Answer>;

function taskOfCommand({
  wishes: written,
  start = [],
}: z.output<typeof commandSchema>): (cluster: Cluster) => PlanningTask {
  const wishes = validate(wishesSchema, written ?? {});
  return (live) => {
    const [vmNames, hostNames] = [live.vms, live.hosts].map((items) => new Set(items.map(({ name }) => name)));
    for (const { vm, host } of start) {
      if (!vmNames.has(vm)) throw new InputError(`--start: ${unknown('VM', vm, vmNames)}`);
      if (host !== undefined && !hostNames.has(host))
        throw new InputError(`--start: ${unknown('host', host, hostNames)}`);
    }
    const { cluster, goal } = taskOf(wishes, live);
    const vms = { ...goal.vms, ...Object.fromEntries(start.map(({ vm }) => [vm, 'running' as const])) };
    return { cluster, goal: { ...goal, vms, rules: [...goal.rules!, ...placesOfStarts(start)] } };
  };
}

function requestOf(command: z.output<typeof commandSchema>, who: string): Partial<Request> {
  const { drain, wishes, start, stop, migrate, bringBack } = command;
  if (drain) return { drain };
  // Only a file speaks for the whole cluster, and so for its overloaded hosts.
  if (wishes) return { task: taskOfCommand(command), curesOverloads: true };
  if (command.balance) return { task: taskOfCommand({ wishes: { balance: command.balance } }), curesOverloads: true };
  if (migrate) return migrationRequest(migrate, who);
  if (bringBack) return homecomingRequest(bringBack.host, bringBack.vms, who);
  return stop ? stopRequest(stop, who) : startRequest(start!, who);
}

async function clusterOf({ observer, tracker, rules }: Engine): Promise<ClusterAnswer> {
  const seen = await observer.fresh();
  const { durations, ...cluster } = seen.cluster;
  const hasDurations = Object.keys(durations ?? {}).length > 0;
  return {
    cluster: { ...cluster, vms: cluster.vms.map(tracker.completed), ...(hasDurations && { durations }) },
    rules: rules.list().flatMap(({ rule, fault }) => (fault === undefined ? rule : [])),
  };
}

export const COMMAND_ROUTES: readonly Route[] = [
  route('GET /cluster', 'reader', 'The cluster, read afresh, and the rules in force, maintenance included', {
    answer: outlined<ClusterAnswer>('`cluster` and `rules`, as the library takes them'),
    handle: ({ service }) => clusterOf(service.engine),
  }),
  route(
    'POST /commands',
    'operator',
    'Plan a drain, an apply, balancing or a change to VMs. Its plan awaits approval, in any mode',
    {
      body: commandSchema,
      bodyBytes: LARGEST_COMMAND_BYTES,
      answer: outlined<CommandAnswer>(
        "The library's `result` for a `cluster` and a `goal`, with `planId` and `sinceMs`",
      ),
      async handle({ service: { engine }, body, signal, who }) {
        const { sinceMs = engine.context.clock.nowMs() } = body;
        const answer = await engine.requests.plan({
          ...body,
          ...requestOf(body, who.name),
          origin: 'command',
          sinceMs,
          signal,
        });
        if (!body.dryRun && body.stop) await keepStopped(engine, body.stop, who);
        if (!body.dryRun) engine.drains.noteAnswer(answer);
        const { cluster, goal, result, plan, isAfterFailures, staying = [], leavesFrozen = false, underWay } = answer;
        return {
          cluster,
          goal,
          result,
          planId: plan?.record.id,
          sinceMs,
          isAfterFailures,
          staying: [...staying],
          leavesFrozen,
          underWay,
        };
      },
    },
  ),
  route('POST /repairs', 'operator', 'Finish or undo now what was left half done', {
    answer: z.array(
      z.object({ vm: z.string(), result: z.enum(['finished', 'undone', 'pending']), message: z.string() }),
    ),
    async handle({ service: { engine } }): Promise<Repair[]> {
      await engine.authority.update();
      return engine.repairs.run();
    },
  }),
];
