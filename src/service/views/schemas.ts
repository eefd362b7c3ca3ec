/** What the API answers. These schemas give both the types and the OpenAPI description. Times are ISO 8601. */
import { z } from 'zod';

const time = z.iso.datetime();
const text = z.string();

export const ROLES = ['reader', 'submitter', 'operator'] as const;
export const modeSchema = z.enum(['observe', 'recommend', 'auto']);
export const jobStateSchema = z.enum(['waiting', 'running', 'sleeping', 'terminated']);

export const jobView = z.object({
  id: z.int(),
  name: text,
  state: jobStateSchema,
  reason: text.optional().describe('Why it, or a part of it, is not running, or why it ends'),
  held: z.boolean(),
  outcome: z
    .enum(['completed', 'cancelled', 'timedOut', 'failed'])
    .optional()
    .describe('Set as soon as the job is due to end, which may be before its VMs have stopped'),
  owner: text,
  priority: z.number(),
  vmCount: z.int(),
  vcpus: z.int(),
  memoryMiB: z.number(),
  ranSeconds: z.number(),
  restarts: z.int().describe('How often it has lost a VM and had to start again'),
  wallTimeSeconds: z.number().optional(),
  submittedAt: time,
  endedAt: time.optional(),
});

export const vmView = z.object({
  name: text,
  state: jobStateSchema,
  job: text.optional(),
  host: text.optional().describe('Where it runs, or the host of its image'),
  store: text.optional(),
  vcpus: z.int(),
  cpu: z.number().describe('Cores in demand'),
  memoryMiB: z.number(),
  paused: z.boolean().optional(),
  migratingTo: text.optional(),
  frozen: text.optional().describe('Why no action may touch it'),
  ha: z
    .object({ priority: z.number(), waitsBecause: text.optional().describe('Why it has not been restarted yet') })
    .optional()
    .describe('Present if it is protected'),
  autostart: z.enum(['on', 'takenOver']).optional().describe('`takenOver` is started by vmshift, and not by its host'),
});

export const jobDetailView = jobView.extend({
  vms: z.array(vmView),
  groups: z
    .array(z.object({ name: text, count: z.int(), vms: z.array(text), ready: z.boolean().optional() }))
    .optional()
    .describe("An application's. Only a group that signals has `ready`"),
  checkpointed: z.boolean().describe('True once there is a checkpoint to restart from'),
});

export const jobListView = z.object({ total: z.int(), jobs: z.array(jobView) });

const taskState = z.enum(['waiting', 'running', 'sleeping', 'completed', 'cancelled', 'timedOut', 'failed']);
export const arrayView = z.object({ name: text, owner: text, submittedAt: time, counts: z.record(taskState, z.int()) });
export const arrayDetailView = arrayView.extend({
  tasks: z.array(
    z.object({
      task: z.int(),
      job: text,
      state: taskState,
      parameters: z.record(text, text).optional().describe("For the array's owner and operators"),
      reason: text.optional(),
    }),
  ),
});

export const resultListView = z.object({
  total: z.int(),
  results: z.array(
    z.object({
      task: z.int(),
      state: taskState,
      parameters: z.record(text, text),
      tries: z.int().describe('How often it has reported. The rest is of its last report'),
      exitStatus: z.int().optional(),
      result: text.optional(),
      encoding: z.literal('base64').optional(),
    }),
  ),
});

export const hostView = z.object({
  name: text,
  state: z.enum(['online', 'offline', 'unreachable']),
  unreachableBecause: text.optional(),
  maintenance: z.enum(['draining', 'drained']).optional(),
  rollStep: text.optional().describe('What a roll is doing on it'),
  notLentBecause: text.optional(),
  labels: z.record(text, text),
  cpu: z.number(),
  cpuUsed: z.number(),
  memoryMiB: z.number(),
  memoryUsedMiB: z.number(),
  vms: z.array(vmView).describe('Those that run here, and those whose image is here'),
});

export const hostListView = z.object({ observedAt: time.optional(), total: z.int(), hosts: z.array(hostView) });

export const hostDetailView = hostView.extend({
  contents: z
    .object({
      running: z.array(text),
      savedImages: z.array(z.object({ vm: text, path: text.optional() })),
      shutOff: z.array(z.object({ vm: text, autostart: z.boolean() })),
    })
    .optional()
    .describe('What a reboot would touch, read afresh. Absent if the host cannot be read'),
  evacuees: z.array(text).describe('The VMs that left it in its last maintenance, and run elsewhere'),
  reboot: z.object({ safe: z.boolean(), lines: z.array(text) }).describe('Whether it is safe to reboot, and why'),
});

export const actionView = z.object({
  id: text,
  kind: z.enum([
    'start',
    'stop',
    'migrate',
    'suspend',
    'resume',
    'powerOn',
    'powerOff',
    'fence',
    'checkpoint',
    'revert',
  ]),
  vm: text.optional(),
  job: text.optional(),
  host: text.optional().describe('Of a power action or a fence'),
  from: text.optional(),
  to: text.optional(),
  start: z.int().describe('Estimated seconds from the start of the plan'),
  end: z.int(),
  after: z.array(text).describe("The ids of the actions, or of the plan's joins, that it waits for"),
  waitsFor: z.array(text).optional().describe('Actions of earlier plans that it waits for, as PLAN/ACTION'),
  reason: text,
  status: z.enum(['planned', 'running', 'done', 'failed', 'stale', 'skipped', 'adopted', 'interrupted']),
  progress: z.number().optional().describe('From 0 to 1, where the driver can tell'),
  message: text.optional().describe('What it waits for, or why it was not done'),
  startedAt: time.optional(),
  endedAt: time.optional(),
});

const unmetView = z.object({ rule: text, message: text });

export const planView = z.object({
  id: z.int(),
  state: z
    .enum(['advisory', 'pending', 'executing', 'done', 'failed', 'stopped', 'interrupted', 'rejected', 'stale'])
    .describe('Only a pending plan can be approved. An advisory one is what observe mode would have done'),
  origin: z
    .enum(['policy', 'drain', 'command', 'restart', 'fence', 'checkpoint'])
    .describe('On whose account it was made'),
  message: text.optional().describe('Why it ended as it did'),
  summary: text.describe('Such as "2 suspend, 3 start"'),
  status: z.enum(['optimal', 'feasible', 'partial']),
  cost: z.number(),
  lowerBound: z.number(),
  makespan: z.number(),
  cpuExceededInPassing: z.boolean(),
  actionCount: z.int(),
  actionsEnded: z.int(),
  progress: z.number().describe('From 0 to 1, weighing each action by its estimated time'),
  proposedAt: time,
  expiresAt: time.optional(),
  decidedBy: text.optional(),
  startedAt: time.optional(),
  endedAt: time.optional(),
});

export const planDetailView = planView.extend({
  actions: z.array(actionView),
  joins: z
    .array(z.object({ id: text, actions: z.array(text) }))
    .optional()
    .describe('Each stands for all its actions'),
  unmet: z.array(unmetView),
});

const beforeAndAfter = <Value extends z.ZodType>(value: Value) => z.tuple([value, value]).readonly();
const names = z.array(text).readonly();

export const effectView = z.object({
  resources: z.array(z.object({ name: text, inMiB: z.boolean() })).readonly(),
  hosts: z
    .array(
      z.object({
        name: text,
        state: beforeAndAfter(hostView.shape.state),
        vms: beforeAndAfter(z.int()),
        leaving: names,
        arriving: names,
        passing: names,
        loads: z
          .array(z.object({ capacity: z.number(), used: beforeAndAfter(z.number()) }))
          .readonly()
          .describe('One for each resource'),
      }),
    )
    .readonly()
    .describe('Those that are touched or overloaded. Each pair is before and after'),
  otherHosts: z.int(),
});

export const planListView = z.object({ total: z.int(), plans: z.array(planView) });

export const ruleView = z.object({
  name: text.optional().describe('Only a rule that was added through the API has one'),
  source: z.enum(['config', 'api', 'maintenance']),
  rule: z.record(text, z.unknown()),
  unknown: z.array(text).optional().describe('What it names and the cluster lacks'),
  bent: z.object({ message: text, breaches: z.int() }).optional().describe('How a soft rule fails to hold just now'),
  fault: text.optional().describe('Why a stored custom rule is not in force'),
});

export const templateView = z.object({ name: text, vcpus: z.int(), memoryMiB: z.number() });
export const identityView = z.object({
  name: text,
  role: z.enum(ROLES),
  job: text.optional().describe("Of a guest's token"),
});

export const statusView = z.object({
  role: z.enum(['leader', 'standby']),
  leader: text.optional().describe("The leader's URL"),
  mode: modeSchema,
  policy: text,
  activity: z.enum(['standby', 'recovering', 'idle', 'deciding', 'awaitingApproval', 'executing']),
  now: time,
  startedAt: time,
  observedAt: time.optional(),
  rounds: z.int(),
  hosts: z.object({ online: z.int(), offline: z.int(), unreachable: z.int(), maintenance: z.int() }),
  vms: z.object({ running: z.int(), sleeping: z.int() }),
  jobs: z.record(jobStateSchema, z.int()),
  plan: planView.optional().describe('The first of `plans`'),
  plans: z.array(planView).describe('Those that await approval, then those under way, then advice'),
  unmet: z.array(unmetView).describe('Overloads and broken rules that no plan was found to mend'),
  shortfall: z
    .object({ outcome: z.enum(['impossible', 'unsolved']), summary: text, remedies: z.array(text) })
    .optional(),
  alarms: z
    .array(z.object({ kind: text, message: text, vm: text.optional().describe('A lost VM, to start or dismiss') }))
    .describe('What needs an operator now'),
});

export const noticeView = z.object({
  at: time,
  kind: text,
  message: text,
  vm: text.optional(),
  host: text.optional(),
  plan: z.int().optional().describe('Of an action'),
});

export const restoreView = z.object({
  awaited: z.boolean().describe('True while a restored backup has yet to be accepted'),
  differences: z.array(z.object({ job: text.optional(), host: text.optional(), message: text })),
});

export const capacityView = z.object({
  size: z.object({ vcpus: z.int(), memoryMiB: z.number() }).nullable().describe('The commonest among running VMs'),
  more: z.int().nullable().describe('How many more VMs of that size fit'),
  unevenness: z.number().describe('In points, as the balance objective counts it by default'),
  uses: z
    .array(z.object({ resource: text, least: z.number(), most: z.number() }))
    .describe('In per cent, over the hosts in service'),
  unsurvivable: z
    .array(z.object({ host: text, reason: text }))
    .describe('The hosts whose VMs could not all restart on the others'),
});

export const errorView = z.object({ error: text, leader: text.optional() });

export type Role = (typeof ROLES)[number];
export type Mode = z.infer<typeof modeSchema>;
export type Identity = z.infer<typeof identityView>;
export type NoticeView = z.infer<typeof noticeView>;
export type CapacityView = z.infer<typeof capacityView>;
export type RestoreView = z.infer<typeof restoreView>;
export type JobView = z.infer<typeof jobView>;
export type JobDetailView = z.infer<typeof jobDetailView>;
export type JobListView = z.infer<typeof jobListView>;
export type ArrayView = z.infer<typeof arrayView>;
export type ArrayDetailView = z.infer<typeof arrayDetailView>;
export type ResultListView = z.infer<typeof resultListView>;
export type VmView = z.infer<typeof vmView>;
export type HostView = z.infer<typeof hostView>;
export type HostDetailView = z.infer<typeof hostDetailView>;
export type HostListView = z.infer<typeof hostListView>;
export type ActionView = z.infer<typeof actionView>;
export type PlanView = z.infer<typeof planView>;
export type PlanDetailView = z.infer<typeof planDetailView>;
export type PlanListView = z.infer<typeof planListView>;
export type RuleView = z.infer<typeof ruleView>;
export type StatusView = z.infer<typeof statusView>;

/** The event stream. `hosts` and `jobs` only say that the list is worth reading again. */
export type ServiceEvent =
  | { readonly type: 'status'; readonly data: StatusView }
  | { readonly type: 'hosts' | 'jobs'; readonly data: Record<string, never> }
  | { readonly type: 'job'; readonly data: JobView }
  | { readonly type: 'notice'; readonly data: NoticeView }
  | { readonly type: 'plan'; readonly data: PlanView }
  | { readonly type: 'action'; readonly data: ActionView & { readonly plan: number } };
