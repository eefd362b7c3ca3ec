import type { VNode } from 'preact';
import { LoadBar } from '../../formats/report/browser/load-bar.tsx';
import { counted, memoryText, rounded } from '../../formats/report/browser/wording.ts';
import type { HostListView, HostView, Role, VmView } from '../views/schemas.ts';
import { Command, useList } from './controls.tsx';

function Vm({ vm }: { readonly vm: VmView }): VNode {
  const state = vm.migratingTo ? `migrating to ${vm.migratingTo}` : vm.paused ? 'paused' : vm.state;
  const size = `${rounded(vm.cpu)} of ${counted(vm.vcpus, 'vCPU')} in demand, ${memoryText(vm.memoryMiB)}`;
  return (
    <li
      class={state.split(' ')[0]}
      title={[state, size, vm.job && `job ${vm.job}`, vm.frozen].filter(Boolean).join('\n')}
    >
      {vm.name}
      {state !== 'running' && ` (${state})`}
    </li>
  );
}

function Host({ host, role }: { readonly host: HostView; readonly role: Role }): VNode {
  const { name, state, maintenance, unreachableBecause, notLentBecause, labels } = host;
  const path = `/hosts/${encodeURIComponent(name)}`;
  return (
    <article class={`host ${state}`} aria-label={name}>
      <header>
        <span>
          <b>{name}</b>{' '}
          <span class="quiet">{[state !== 'online' && state, maintenance].filter(Boolean).join(', ')}</span>
        </span>
        {role === 'operator' &&
          (maintenance ? (
            <Command label="Return" path={`${path}/return`} />
          ) : (
            <Command label="Drain" path={`${path}/drain`} question={`Move every VM off ${name}?`} />
          ))}
      </header>
      <small class="quiet">
        {Object.entries(labels)
          .map((label) => label.join(' '))
          .join(', ')}
      </small>
      {unreachableBecause && <p class="failed">{unreachableBecause}</p>}
      {notLentBecause && <p class="quiet">Not lent: {notLentBecause}.</p>}
      <div class="loads">
        CPU <LoadBar used={host.cpuUsed} capacity={host.cpu} />
        Memory <LoadBar used={host.memoryUsedMiB} capacity={host.memoryMiB} inMiB />
      </div>
      <ul>
        {host.vms.map((vm) => (
          <Vm key={vm.name} vm={vm} />
        ))}
      </ul>
    </article>
  );
}

export function Hosts({ role }: { readonly role: Role }): VNode {
  const { answer, pager, searchBox } = useList<HostListView>('hosts', 48, ['hosts']);
  return (
    <section aria-label="Hosts">
      <header>
        <h2>Hosts</h2>
        {searchBox}
      </header>
      <div class="hosts">
        {answer?.hosts.map((host) => (
          <Host key={host.name} host={host} role={role} />
        ))}
      </div>
      {answer?.total === 0 && <p class="quiet">No hosts to show.</p>}
      {pager}
    </section>
  );
}
