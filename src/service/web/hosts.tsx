import type { VNode } from 'preact';
import type { Search } from '../../core/search.ts';
import { LoadBar } from '../../formats/report/browser/load-bar.tsx';
import type { HostListView, HostView, VmView } from '../views/schemas.ts';
import type { VmListView } from '../views/vm-schemas.ts';
import { pathOf } from './api.ts';
import { Command, useIsOperator } from './commands.tsx';
import { useList } from './lists.tsx';
import { useLive } from './live.ts';
import { Link } from './parts.tsx';
import { RebootVerdict } from './reboot-verdict.tsx';

export const vmStateOf = ({ state, paused, migratingTo }: VmView): string =>
  migratingTo ? `migrating to ${migratingTo}` : paused ? 'paused' : state;

/** What `search` finds comes first, and is marked. */
export function VmChips({ vms, search }: { readonly vms: readonly VmView[]; readonly search?: Search }): VNode {
  const ordered = new Set([...(search?.among(vms, ({ name }) => [name]) ?? []), ...vms]);
  return (
    <ul class="chips">
      {[...ordered].map((vm) => {
        const state = vmStateOf(vm);
        return (
          <li key={vm.name} class={state.split(' ')[0]}>
            <Link to="vm" name={vm.name}>
              {search?.finds(vm.name) ? <mark>{vm.name}</mark> : vm.name}
              {state !== 'running' && ` (${state})`}
            </Link>
          </li>
        );
      })}
    </ul>
  );
}

export function HostLoads({ host }: { readonly host: HostView }): VNode {
  return (
    <div class="loads">
      CPU <LoadBar used={host.cpuUsed} capacity={host.cpu} />
      Memory <LoadBar used={host.memoryUsedMiB} capacity={host.memoryMiB} inMiB />
    </div>
  );
}

export function DrainOrReturn({ host: { name, maintenance } }: { readonly host: HostView }): VNode | null {
  const path = pathOf('hosts', name);
  if (!useIsOperator()) return null;
  return maintenance ? (
    <Command label="Return" path={`${path}/return`} question={`Let VMs onto ${name} again?`} />
  ) : (
    <Command label="Drain" path={`${path}/drain`} question={`Move every VM off ${name}?`} />
  );
}

export const labelsText = (labels: HostView['labels']): string =>
  Object.entries(labels)
    .map((label) => label.join(' '))
    .join(', ');

function Host({ host, search }: { readonly host: HostView; readonly search: Search }): VNode {
  const { name, state, maintenance, rollStep, unreachableBecause, notLentBecause } = host;
  const notes = [state !== 'online' && state, maintenance && 'in maintenance', rollStep].filter(Boolean);
  const isFound = host.vms.some((vm) => search.finds(vm.name));
  const chips = <VmChips vms={host.vms} search={search} />;
  return (
    <article class={`host ${state}${maintenance ? ' maintenance' : ''}`} aria-label={name}>
      <header>
        <span>
          <b>
            <Link to="host" name={name} />
          </b>{' '}
          {notes.length > 0 ? notes.join(', ') : <small class="quiet">{labelsText(host.labels)}</small>}
        </span>
        <DrainOrReturn host={host} />
      </header>
      <HostLoads host={host} />
      <div class="contents">
        {isFound && chips}
        {maintenance && <RebootVerdict host={host} />}
        {unreachableBecause && <p class="failed">{unreachableBecause}</p>}
        {notLentBecause && <p class="quiet">Not lent: {notLentBecause}.</p>}
        {!isFound && chips}
      </div>
    </article>
  );
}

/** The VMs that a search finds and no host's card has: those that are stopped, or asleep on a store. */
function Elsewhere({ search }: { readonly search: Search }): VNode | null {
  const query = new URLSearchParams({ search: search.text, limit: '500' });
  const { answer } = useLive<VmListView>(`/vms?${query.toString()}`, ['plan']);
  const vms = answer?.vms.filter(({ host }) => host === undefined) ?? [];
  if (vms.length === 0) return null;
  return (
    <div>
      <h3>On no host</h3>
      <VmChips vms={vms} search={search} />
    </div>
  );
}

export function Hosts(): VNode {
  const { answer, search, pager, searchBox } = useList<HostListView>('hosts', 48, ['hosts']);
  return (
    <section aria-label="Hosts">
      <header>
        <h2>Hosts</h2>
        {searchBox('Search hosts and VMs')}
      </header>
      {pager}
      <div class="hosts">
        {answer?.hosts.map((host) => (
          <Host key={host.name} host={host} search={search} />
        ))}
      </div>
      {answer?.total === 0 && <p class="quiet">No hosts to show.</p>}
      {search.text !== '' && <Elsewhere search={search} />}
    </section>
  );
}
