import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { counted, memoryText, rounded } from '../../formats/report/browser/wording.ts';
import type { PlanView } from '../views/schemas.ts';
import type { HostChoiceView, VmDetailView } from '../views/vm-schemas.ts';
import { pathOf } from './api.ts';
import { Command, useIsOperator } from './commands.tsx';
import { EventTable } from './history.tsx';
import { labelsText, vmStateOf } from './hosts.tsx';
import { emit, useLive } from './live.ts';
import { addressOf, Facts, Link, Waiting } from './parts.tsx';

/** These commands only make a plan, which is then opened for approval. */
function review({ plan }: { plan?: PlanView }): void {
  if (plan) location.hash = addressOf('plan', plan.id);
  else emit({ type: 'commandEnded', data: 'There is nothing to do.' });
}

function Migrate({ path }: { readonly path: string }): VNode {
  const { answer: choices = [] } = useLive<HostChoiceView[]>(`${path}/hosts`, []);
  const [host, setHost] = useState('');
  return (
    <>
      <Command label="Migrate" path={`${path}/migrate`} body={host ? { host } : {}} onDone={review} />
      <label>
        to{' '}
        <select value={host} onChange={(event) => setHost(event.currentTarget.value)}>
          <option value="">the best host</option>
          {choices.map(
            ({ host: name, verdict, reasons }) =>
              verdict !== 'here' && (
                <option key={name} value={name} disabled={verdict === 'excluded'}>
                  {reasons.length > 0 ? `${name} (${reasons.join('; ')})` : name}
                </option>
              ),
          )}
        </select>
      </label>
    </>
  );
}

function protectionOf({ ha, job, autostart }: VmDetailView): string {
  if (ha?.waitsBecause !== undefined) return `It is due to be restarted, and waits: ${ha.waitsBecause}`;
  if (ha) return `It is restarted after a crash or a fence, with priority ${ha.priority}.`;
  if (job !== undefined) return 'None of its own. Its job decides if it runs again after a crash.';
  return `None. After a crash it stays stopped${autostart === 'on' ? ', until its host next boots' : ''}.`;
}

export function VmDetail({ name }: { readonly name: string }): VNode {
  const path = pathOf('vms', name);
  const { answer: vm, failure } = useLive<VmDetailView>(path, ['hosts', 'plan', 'changed']);
  const isOperator = useIsOperator();
  if (!vm || failure?.status === 404) return <Waiting failure={failure} />;
  const runs = vm.state === 'running';
  const verb = runs ? 'Stop' : 'Start';
  return (
    <div>
      {isOperator && (
        <nav>
          {runs && <Migrate key={vm.host} path={path} />}
          {vm.job === undefined && <Command label={verb} path={`${path}/${verb.toLowerCase()}`} onDone={review} />}
        </nav>
      )}
      <Facts
        facts={{
          State: vmStateOf(vm),
          Host: vm.host && <Link to="host" name={vm.host} />,
          Store: vm.store,
          Size: `${counted(vm.vcpus, 'vCPU')} and ${memoryText(vm.memoryMiB)}`,
          Demand: runs && `${rounded(vm.cpu)} cores`,
          Job: vm.job,
          Protection: protectionOf(vm),
          Labels: labelsText(vm.labels),
          Notes: vm.notes.length > 0 && vm.notes.map((note) => <div key={note}>{note}</div>),
        }}
      />
      <h3>History</h3>
      <EventTable events={vm.history.toReversed()} />
    </div>
  );
}
