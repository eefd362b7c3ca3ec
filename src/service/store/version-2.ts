/** Version 1 kept a journal of what had been sent. Version 2 keeps the plans under way as a table of operations. */
import type { JobMemory } from '../../controller/jobs/tracked-job.ts';
import type { OperationRecord, PlanRecord } from '../../controller/state/plan-record.ts';
import type { VmRecord } from '../../controller/state/records.ts';
import type { VmState } from '../../core/cluster.ts';
import type { Operation, Outcome } from '../../plugin/backend/driver.ts';
import type { Write } from './store.ts';

interface JournalEntry {
  readonly operation: Operation;
  readonly atMs: number;
  readonly plan?: number;
  readonly action?: string;
  /** The job that the operation switches, and where that is going. */
  readonly job?: string;
  readonly heading?: VmState;
  readonly outcome?: Outcome;
}

type OldRun = JobMemory & { readonly heading?: VmState };
type OldVm = VmRecord & { readonly stopped?: boolean };

/** A plan that was under way goes on with what had been sent. The rest of it lacks its barriers, and is planned anew. */
function withOperations(plan: PlanRecord, journal: readonly JournalEntry[]): [PlanRecord, [string, OperationRecord][]] {
  const sent = journal.filter((entry) => entry.plan === plan.id);
  const rows: [string, OperationRecord][] = [];
  const actions = plan.actions.map((action) => {
    const entry = sent.findLast(({ action: id, operation }) => id === action.id && operation.kind === action.kind);
    const { outcome, atMs: startedAtMs } = entry ?? {};
    let row: OperationRecord = { status: 'skipped', message: 'the controller stopped while the plan ran' };
    if (outcome)
      row = {
        status: outcome.ok ? 'done' : 'failed',
        startedAtMs,
        endedAtMs: startedAtMs,
        ...(!outcome.ok && { message: outcome.message }),
      };
    else if (entry) row = { status: 'running', startedAtMs };
    rows.push([`${plan.id}/${action.id}`, row]);
    return { ...action, ...entry?.operation } as typeof action;
  });
  const targets = Object.fromEntries(
    sent.flatMap(({ job, heading }) => (job !== undefined && heading ? [[job, heading]] : [])),
  );
  return [{ ...plan, actions, targets }, rows];
}

export function toVersion2(records: ReadonlyMap<string, string>): Write[] {
  const table = <Value>(name: string): Map<string, Value> =>
    new Map(
      [...records].flatMap(([key, text]) =>
        key.startsWith(`${name}/`) ? [[key.slice(name.length + 1), JSON.parse(text) as Value]] : [],
      ),
    );
  const writes: Write[] = [];
  const put = (key: string, value: unknown): unknown => writes.push([key, JSON.stringify(value)]);
  const numbered = [...table<JournalEntry>('journal')].sort(([a], [b]) => Number(a) - Number(b));
  const journal = numbered.map(([, entry]) => entry);

  // What is written here is deleted from the old form only at the end, so a second run finds it done.
  for (const [id, old] of table<PlanRecord>('plans')) {
    if (old.origin) continue;
    const plan: PlanRecord = { ...old, origin: 'policy', barriers: [] };
    const [migrated, rows] = plan.state === 'executing' ? withOperations(plan, journal) : [plan, []];
    for (const [key, row] of rows) put(`operations/${key}`, row);
    put(`plans/${id}`, migrated);
  }

  const [runs, vms, jobs] = [table<OldRun>('runs'), table<OldVm>('vms'), table<{ submittedAtMs: number }>('jobs')];
  const headings = new Map(
    journal.flatMap(({ job, heading }) => (job !== undefined && heading ? [[job, heading]] : [])),
  );
  const finished = [...vms].filter(([, { stopped }]) => stopped);
  for (const name of new Set([...runs.keys(), ...headings.keys(), ...finished.map(([, { job }]) => job)])) {
    if (!jobs.has(name)) continue;
    const fresh: OldRun = { state: 'waiting', sinceMs: jobs.get(name)!.submittedAtMs, ranMs: 0, stopped: [] };
    const { heading, ...run } = runs.get(name) ?? fresh;
    const stopped = new Set([...run.stopped, ...finished.flatMap(([vm, { job }]) => (job === name ? vm : []))]);
    put(`runs/${name}`, {
      ...run,
      stopped: [...stopped],
      targetState: run.targetState ?? headings.get(name) ?? heading,
    });
  }
  for (const [name, { stopped, ...vm }] of vms) {
    const run = runs.get(vm.job);
    const hasRun = run !== undefined && (run.state !== 'waiting' || run.ranMs > 0);
    put(`vms/${name}`, { ...vm, ran: Boolean(vm.ran ?? vm.place ?? (stopped || hasRun)) || undefined });
  }

  const paused = new Set(JSON.parse(records.get('singles/leftPaused') ?? '[]') as string[]);
  for (const { operation, outcome } of journal) {
    if (operation.kind === 'pause' || operation.kind === 'resume') paused.add(operation.vm);
    else if (outcome?.ok && (operation.kind === 'unpause' || operation.kind === 'suspend')) paused.delete(operation.vm);
  }
  for (const vm of paused) put(`paused/${vm}`, true);
  for (const host of JSON.parse(records.get('singles/fenced') ?? '[]') as string[])
    put(`hosts/${host}`, { isOff: true });
  // The oldest go first, so that no older entry speaks last.
  return [
    ...writes,
    ['singles/leftPaused', undefined],
    ...numbered.map(([key]): Write => [`journal/${key}`, undefined]),
  ];
}
