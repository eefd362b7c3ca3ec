import type { VNode } from 'preact';
import type { HostListView } from '../views/schemas.ts';
import { pathOf } from './api.ts';
import { Command, useIsOperator } from './commands.tsx';
import { Events } from './history.tsx';
import { DrainOrReturn, HostLoads, labelsText, VmChips } from './hosts.tsx';
import { useLive } from './live.ts';
import { Facts, Waiting } from './parts.tsx';
import { RebootVerdict } from './reboot-verdict.tsx';

export function HostDetail({ name }: { readonly name: string }): VNode {
  // The list is answered from the last observation. The host's own path reads the host each time.
  const query = new URLSearchParams({ search: name, limit: '20' });
  const { answer, failure } = useLive<HostListView>(`/hosts?${query.toString()}`, ['hosts', 'changed']);
  const isOperator = useIsOperator();
  const host = answer?.hosts.find((each) => each.name === name);
  if (!host) return <Waiting failure={answer ? new Error(`There is no host named ${name}.`) : failure} />;
  return (
    <div>
      <nav>
        <DrainOrReturn host={host} />
        {isOperator && host.state === 'unreachable' && (
          <Command
            label="Fence"
            path={`${pathOf('hosts', name)}/fence`}
            question={`Cut the power of ${name}, and of whatever runs on it?`}
          />
        )}
      </nav>
      <Facts
        facts={{
          State: [host.state, host.unreachableBecause].filter(Boolean).join(': '),
          Maintenance: host.maintenance && (host.rollStep ?? 'It takes no VMs until it is returned.'),
          'Not lent': host.notLentBecause,
          Labels: labelsText(host.labels),
          Load: <HostLoads host={host} />,
          VMs: host.vms.length > 0 && <VmChips vms={host.vms} />,
          Reboot: <RebootVerdict host={host} />,
        }}
      />
      <h3>History</h3>
      <Events host={name} />
    </div>
  );
}
