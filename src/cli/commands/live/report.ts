import { describeChange } from '../../../check/describe.ts';
import type { Cluster, Vm } from '../../../core/cluster.ts';
import { append } from '../../../core/collections.ts';
import type { Change } from '../../../core/plan.ts';
import { quote } from '../../../plugin/backend/shell/quote.ts';
import type { ActionView, PlanDetailView } from '../../../service/views/schemas.ts';
import { printable } from '../../terminal.ts';

const PROGRESS_EVERY_MS = 5000;

export function print(...lines: readonly string[]): void {
  console.log(lines.map(printable).join('\n'));
}

/** For a command that the operator is to copy. */
export const shellWord = (text: string): string => (/^[\w./@-]+$/.test(text) ? text : quote(text));

export function note(line: string): void {
  console.error(printable(line));
}

/** Prints what has changed since the last view of a plan. In whole lines, so that a log reads as well as a terminal. */
export function progressPrinter(): (plan: PlanDetailView) => void {
  const shown = new Map<string, { readonly status: ActionView['status']; readonly atMs: number }>();
  let ended = 0;
  return ({ actions }) => {
    const timeOf = ({ startedAt = '', endedAt = startedAt }: ActionView): string => endedAt;
    for (const action of actions.toSorted((a, b) => timeOf(a).localeCompare(timeOf(b)))) {
      const { id, status, message, progress, startedAt, endedAt } = action;
      const show = (text: string): void => {
        shown.set(id, { status, atMs: performance.now() });
        note(`[${ended}/${actions.length}] ${describeChange(action as Change)}: ${text}`);
      };
      const before = shown.get(id);
      if (!before && startedAt !== undefined) show('started');
      if (endedAt !== undefined && before?.status !== status) {
        ended++;
        show(
          status === 'done'
            ? `done in ${((Date.parse(endedAt) - Date.parse(startedAt!)) / 1000).toFixed(1)}s`
            : `${status}: ${message}`,
        );
      } else if (progress !== undefined && performance.now() - shown.get(id)!.atMs >= PROGRESS_EVERY_MS)
        show(`${Math.floor(progress * 100)}%`);
    }
  };
}

function withRemarks({ name, state, paused, migratingTo, frozen }: Vm): string {
  const remarks = [
    state === 'sleeping' && state,
    paused && 'paused',
    frozen ?? (migratingTo && `migrating to ${migratingTo}`),
  ].filter(Boolean);
  return remarks.length > 0 ? `${name} (${remarks.join(', ')})` : name;
}

export function locationLines({ hosts, vms, stores = [] }: Cluster): string[] {
  const byPlace = new Map<string | undefined, string[]>();
  for (const vm of vms) if (vm.state !== 'terminated') append(byPlace, vm.store ?? vm.host, withRemarks(vm));
  const line = (title: string, place?: string): string => `  ${title}: ${byPlace.get(place)?.join(', ') ?? 'none'}`;
  const states = { online: '', offline: ' (offline)', unreachable: ' (unreachable, as last seen)' };
  return [
    'Where every VM is:',
    ...hosts.map(({ name, state }) => line(name + states[state], name)),
    ...stores.filter(({ name }) => byPlace.has(name)).map(({ name }) => line(name, name)),
    ...(byPlace.has(undefined) ? [line('not running')] : []),
  ];
}

export function unreachableLines({ hosts }: Cluster): string[] {
  return hosts
    .filter(({ state }) => state === 'unreachable')
    .map((host) => `${host.name} is unreachable: ${host.unreachableBecause}`);
}
