import { describeChange } from '../../check/describe.ts';
import type { ExecutionEvent } from '../../controller/execution.ts';
import type { Cluster, Vm } from '../../core/cluster.ts';
import { append } from '../../core/collections.ts';
import { printable } from '../terminal.ts';

const PROGRESS_EVERY_MS = 5000;

export function print(...lines: readonly string[]): void {
  console.log(lines.map(printable).join('\n'));
}

export function note(line: string): void {
  console.error(printable(line));
}

/** Whole lines, so that a log of them reads as well as a terminal does. */
export function progressPrinter(total: number): (event: ExecutionEvent) => void {
  const shownAtMs = new Map<string, number>();
  let ended = 0;
  return (event) => {
    const action = event.type === 'ended' ? event.result.action : event.action;
    const show = (text: string): void => {
      shownAtMs.set(action.id, performance.now());
      note(`[${ended}/${total}] ${describeChange(action)}: ${text}`);
    };
    if (event.type === 'started') show('started');
    else if (event.type === 'ended') {
      const { status, message, startedAtMs = 0, endedAtMs } = event.result;
      ended++;
      show(status === 'done' ? `done in ${((endedAtMs - startedAtMs) / 1000).toFixed(1)}s` : `${status}: ${message}`);
    } else if (performance.now() - (shownAtMs.get(action.id) ?? 0) >= PROGRESS_EVERY_MS) {
      show(`${Math.floor(event.fraction * 100)}%`);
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

export function whereaboutsLines({ hosts, vms, stores = [] }: Cluster): string[] {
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
