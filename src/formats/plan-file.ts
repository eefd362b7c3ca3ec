import { z } from 'zod';
import { append } from '../core/collections.ts';
import type { Action, ActionGraph, Barrier, Change, Violation } from '../core/plan.ts';
import type { Problem } from '../core/problem.ts';
import { Fault, under } from '../rules/input/fault.ts';
import { isMapping } from '../rules/input/values.ts';
import { readBtrPlacePlan } from './btrplace/read-plan.ts';
import { inFile, parseData } from './data-file.ts';
import type { ProblemFile } from './problem-file.ts';
import { listOf, nameSchema } from './schemas.ts';
import { readSource, type Source } from './source.ts';
import { validate } from './validate.ts';

export interface PlanFile {
  readonly graph: ActionGraph;
  /** True for a BtrPlace plan, which has times and no dependencies. */
  readonly timesOnly: boolean;
  /** What the plan says of itself. */
  readonly cpuExceededInPassing: boolean;
  /** Faults in what the graph does not hold: a BtrPlace plan's allocations. */
  readonly violations: readonly Violation[];
}

const place = nameSchema.nullish();

const actionSchema = z.object({
  id: nameSchema,
  kind: z.enum(['start', 'stop', 'migrate', 'suspend', 'resume', 'powerOn', 'powerOff']),
  vm: place,
  host: place,
  from: place,
  to: place,
  start: z.number(),
  end: z.number(),
  after: listOf(nameSchema),
  leaves: z.enum(['waiting', 'terminated']).optional(),
  method: z.enum(['live', 'copyStorage', 'restart']).optional(),
  reason: z.string().nullish(),
});

const planSchema = z.object({
  actions: z.array(actionSchema),
  cpuExceededInPassing: z.boolean().default(false),
  barriers: z
    .array(z.object({ kind: z.enum(['pause', 'unpause']), job: nameSchema, actions: z.array(nameSchema) }))
    .optional(),
  joins: z.array(z.object({ id: nameSchema, actions: z.array(nameSchema) })).optional(),
});

/** Reads a plan for a problem, in vmshift's JSON or in BtrPlace's. Whether it is a good plan is for the checker to say. */
export async function readPlanFile(path: string, file: ProblemFile): Promise<PlanFile> {
  return parsePlanFile(await readSource(path), file);
}

export function parsePlanFile(source: Source, { problem, instance }: ProblemFile): PlanFile {
  return inFile(source, () => {
    const data = parseData(source);
    if (!isBtrPlacePlan(data)) {
      const plan = validate(planSchema, data);
      const { cpuExceededInPassing } = plan;
      return { graph: graphOf(plan, problem), timesOnly: false, cpuExceededInPassing, violations: [] };
    }
    if (!instance) throw new Fault([], 'a BtrPlace plan goes with a BtrPlace instance, not with a cluster file');
    return { ...readBtrPlacePlan(data, instance, problem), timesOnly: true, cpuExceededInPassing: false };
  });
}

function isBtrPlacePlan(data: unknown): data is Record<string, unknown> {
  if (!isMapping(data)) return false;
  const first: unknown = Array.isArray(data.actions) ? data.actions[0] : undefined;
  return 'origin' in data || (isMapping(first) && !('kind' in first) && /^allocate$|(VM|Node)$/.test(String(first.id)));
}

function graphOf(plan: z.output<typeof planSchema>, problem: Problem): ActionGraph {
  const { vms } = problem.cluster;
  const ending = new Set(
    vms.filter((vm, index) => problem.wanted[index] === 'terminated' || vm.state !== 'running').map(({ name }) => name),
  );
  const actions = plan.actions.map((written, index): Action => {
    const { id, start, end, after, reason } = written;
    return {
      id,
      ...under(['actions', index], () => changeOf(written, ending)),
      start,
      end,
      after,
      reason: reason ?? '',
    };
  });
  actions.sort((a, b) => a.start - b.start);
  return { actions, barriers: plan.barriers ?? barriersOf(actions, problem), joins: plan.joins };
}

/** A stop terminates the VMs in `ending`, unless it says otherwise. */
function changeOf(written: z.output<typeof actionSchema>, ending: ReadonlySet<string>): Change {
  const { kind, from, method } = written;
  const need = (key: 'vm' | 'host' | 'from' | 'to'): string => {
    const name = written[key];
    if (!name) throw new Fault([], `"${key}" is missing`);
    return name;
  };
  if (kind === 'powerOn' || kind === 'powerOff')
    return { kind, host: written.host ?? written.to ?? from ?? need('host') };
  const vm = need('vm');
  if (kind === 'start') return { kind, vm, to: need('to') };
  if (kind === 'stop')
    return { kind, vm, ...(from && { from }), leaves: written.leaves ?? (ending.has(vm) ? 'terminated' : 'waiting') };
  return { kind, vm, from: need('from'), to: need('to'), ...(method && { method }) };
}

function barriersOf(actions: readonly Action[], { cluster }: Problem): Barrier[] {
  const jobOf = new Map(cluster.vms.map((vm) => [vm.name, vm.job]));
  return (['suspend', 'resume'] as const).flatMap((kind) => {
    const byJob = new Map<string, string[]>();
    for (const action of actions) {
      const job = action.kind === kind ? jobOf.get(action.vm) : undefined;
      if (job !== undefined) append(byJob, job, action.id);
    }
    return [...byJob].map(([job, ids]): Barrier => ({
      kind: kind === 'suspend' ? 'pause' : 'unpause',
      job,
      actions: ids,
    }));
  });
}
