import { timeOf } from '../../controller/clock.ts';
import { Refusal } from '../../controller/context.ts';
import { describeStep, vmOf } from '../../controller/dispatch/operations.ts';
import type { Engine } from '../../controller/engine.ts';
import type { Vm } from '../../core/cluster.ts';
import { Search } from '../../core/search.ts';
import { unknown } from '../../rules/input/fault.ts';
import { type Page, vmViewOf } from './jobs.ts';
import type { VmView } from './schemas.ts';
import type { VmDetailView, VmListView } from './vm-schemas.ts';

const viewOf = ({ tracker, restarts }: Engine, vm: Vm): VmView => ({
  ...vmViewOf(tracker.completed(vm)),
  ha: restarts.viewOf(vm),
});

export function vmNamed({ observer }: Engine, name: string): Vm {
  if (!observer.latest) throw new Refusal(503, 'the cluster has not been observed yet');
  const { vms } = observer.latest;
  if (!vms.has(name)) throw new Refusal(404, unknown('VM', name, vms.keys()));
  return vms.get(name)!;
}

/** By name. A search finds VMs by their own name and by their host's. */
export function vmListOf(engine: Engine, { offset, limit, search }: Page): VmListView {
  const { compare } = new Intl.Collator('en', { numeric: true });
  const all = (engine.observer.latest?.cluster.vms ?? []).toSorted((a, b) => compare(a.name, b.name));
  const vms = new Search(search).among(all, ({ name, host }) => [name, host]);
  return { total: vms.length, vms: vms.slice(offset, offset + limit).map((vm) => viewOf(engine, vm)) };
}

function notesOn({ context, restarts, table, observer, backoff, tracker, moveWindows }: Engine, vm: Vm): string[] {
  const { name, migratable, pinnedBy = 'its driver', frozen } = vm;
  const job = tracker.jobOf(name);
  const rested = observer.vms.movedAfter(context.clock.nowMs() - context.settings().restSeconds * 1000);
  const lost = context.state.table('lostVms').get(name);
  const ha = restarts.viewOf(vm);
  const failure = backoff.lastFailureOf(name);
  const planned = table.openRows(({ vms }) => vms.has(name)).filter(({ action }) => vmOf(action) === name);
  return [
    frozen !== undefined && `It is left alone: ${frozen}.`,
    migratable === false && `It is pinned by ${pinnedBy}.`,
    vm.needsApproval === true && 'It moves only with approval.',
    moveWindows.isClosed && 'The windows for optional moves are closed.',
    job !== undefined && `It starts and stops with job ${job}.`,
    rested.includes(name) && 'It has just moved, and rests unless a rule or a job needs its room.',
    ha !== undefined && `It is protected, with priority ${ha.priority}.`,
    vm.autostart === 'takenOver' && 'vmshift has taken over its autostart.',
    lost !== undefined && `${lost}.`,
    ha?.waitsBecause !== undefined && `It waits to be restarted: ${ha.waitsBecause}.`,
    failure !== undefined && `Its last action failed: ${failure}.`,
    ...planned.map(
      ({ action, plan: { record } }) => `Plan ${record.id} (${record.state}) is to ${describeStep(action)}.`,
    ),
  ].filter((note) => note !== false);
}

export function vmDetailOf(engine: Engine, name: string): VmDetailView {
  const vm = vmNamed(engine, name);
  const history = engine.journal.of(name).map(({ atMs, ...entry }) => ({ at: timeOf(atMs), ...entry }));
  return { ...viewOf(engine, vm), labels: vm.labels ?? {}, notes: notesOn(engine, vm), history };
}
