import { append } from '../../../core/collections.ts';
import { formatMemory } from '../../../core/units.ts';
import type { ClusterAnswer } from '../../../service/http/command-routes.ts';
import type { VmView } from '../../../service/views/schemas.ts';
import type { HostChoiceView, VmDetailView, VmListView } from '../../../service/views/vm-schemas.ts';
import { CommandFailure } from '../../exit.ts';
import { counted, table } from '../../terminal.ts';
import { type Connection, withEngine } from '../live/connection.ts';
import type { SourceFlags } from '../live/options.ts';
import { note, unreachableLines } from '../live/report.ts';
import { at } from '../service/client.ts';
import { type ClientFlags, show } from '../service/requests.ts';
import { vmsLines } from '../service/text.ts';

type Flags<Own> = SourceFlags & ClientFlags & Own;

/** Hosts with one verdict for one reason share a line, which names this many. */
const HOSTS_PER_LINE = 6;
const VERDICTS = { here: 'here', open: 'may run', full: 'needs room', excluded: 'may not run' };

function afterReading(command: string, flags: SourceFlags, work: (connection: Connection) => Promise<void>) {
  return withEngine(command, flags, false, async (connection) => {
    const { cluster } = await connection.engine.call<ClusterAnswer>('GET', '/cluster', { isSlow: true });
    unreachableLines(cluster).forEach(note);
    if (cluster.vms.length === 0 && cluster.hosts.every(({ state }) => state === 'unreachable'))
      throw new CommandFailure('no host can be read.');
    await work(connection);
  });
}

export function vms(flags: Flags<{ search?: string }>): Promise<void> {
  return afterReading('vms', flags, async ({ engine }) => {
    const found = (await engine.call<VmListView>('GET', at`/vms?search=${flags.search ?? ''}`)).vms;
    show(flags, found, () => vmsLines(found, flags.search === undefined ? 'There are no VMs.' : 'No VM matches.'));
  });
}

export function why(flags: Flags<{ vm: string }>): Promise<void> {
  return afterReading('why', flags, async ({ engine, controller }) => {
    const vm = await engine.call<VmDetailView>('GET', at`/vms/${flags.vm}`);
    const hosts = await engine.call<HostChoiceView[]>('GET', at`/vms/${flags.vm}/hosts`, { isSlow: true });
    show(flags, { ...vm, hosts }, () => [
      `${placeLine(vm).slice(0, -1)}, with ${counted(vm.vcpus, 'vCPU')} and ${formatMemory(vm.memoryMiB)}.`,
      ...vm.notes,
      ...(hosts.length > 0 ? ['', ...choiceLines(hosts)] : []),
      '',
      ...(controller ? historyLines(vm) : ['Moves are recorded by a controller, and none is running.']),
    ]);
  });
}

export function placeLine({ name, state, host, store }: Pick<VmView, 'name' | 'state' | 'host' | 'store'>): string {
  if (state === 'running') return `${name} runs on ${host}.`;
  return state === 'sleeping' ? `${name} is suspended on ${store ?? host}.` : `${name} is stopped.`;
}

function choiceLines(choices: readonly HostChoiceView[]): string[] {
  const rows = Object.entries(VERDICTS).flatMap(([kind, words]) => {
    const byReason = new Map<string, string[]>();
    for (const { host, verdict, reasons } of choices) if (verdict === kind) append(byReason, reasons.join('; '), host);
    return Array.from(byReason, ([reason, hosts]) => {
      const more = hosts.length > HOSTS_PER_LINE ? ` and ${hosts.length - HOSTS_PER_LINE} more` : '';
      return [hosts.slice(0, HOSTS_PER_LINE).join(', ') + more, words, reason];
    });
  });
  return table(['HOST', 'VERDICT', 'BECAUSE'], rows);
}

function historyLines({ history }: VmDetailView): string[] {
  if (history.length === 0) return ['It has not moved since the controller first saw it.'];
  const rows = history.map(({ at: time, plan, by = '', message }) => [time, String(plan ?? ''), by, message]);
  return table(['TIME', 'PLAN', 'APPROVED BY', 'EVENT'], rows);
}
