import type { VNode } from 'preact';
import { type Tile, Tiles } from '../../formats/report/browser/tiles.tsx';
import { counted, memoryText, resourceName, rounded } from '../../formats/report/browser/wording.ts';
import type { CapacityView, StatusView } from '../views/schemas.ts';
import { type Reading, useLive } from './live.ts';
import { Link } from './parts.tsx';

const CAPACITY_EVERY_MS = 30_000;

function statusTiles({ mode, policy, activity, hosts, vms, jobs }: StatusView): Tile[] {
  const absent = [
    hosts.maintenance > 0 && `${hosts.maintenance} in maintenance`,
    hosts.unreachable > 0 && `${hosts.unreachable} unreachable`,
    hosts.offline > 0 && `${hosts.offline} off`,
  ];
  return [
    ['Mode', mode, `Policy ${policy}, ${activity === 'awaitingApproval' ? 'awaiting approval' : activity}`],
    [
      'Hosts online',
      `${hosts.online} of ${hosts.online + hosts.offline + hosts.unreachable}`,
      absent.filter(Boolean).join(', '),
    ],
    ['VMs running', rounded(vms.running), `${rounded(vms.sleeping)} sleeping`],
    ['Jobs running', rounded(jobs.running), `${rounded(jobs.waiting)} waiting, ${rounded(jobs.sleeping)} sleeping`],
  ];
}

function capacityTiles({ answer, failure }: Reading<CapacityView>): Tile[] {
  if (!answer || failure)
    return ['Unevenness', 'Room for', 'If a host fails'].map((label) => [label, '…', failure?.message ?? '']);
  const { unevenness, uses, more, size, unsurvivable } = answer;
  const [first] = unsurvivable;
  const ranges = uses
    .toSorted((a, b) => a.resource.localeCompare(b.resource))
    .map(({ resource, least, most }) => (
      <div key={resource}>
        {resourceName(resource)} {Math.round(least)}–{Math.round(most)}%
      </div>
    ));
  return [
    ['Unevenness', `${unevenness.toFixed(1)} points`, ranges],
    size
      ? ['Room for', counted(more!, 'more VM'), `of ${counted(size.vcpus, 'vCPU')} and ${memoryText(size.memoryMiB)}`]
      : ['Room for', 'unknown', 'No VM runs whose size to go by'],
    first
      ? [
          'If a host fails',
          <span class="failed">{rounded(unsurvivable.length)} at risk</span>,
          <span title={first.reason}>
            <Link to="host" name={first.host} />: {first.reason}
          </span>,
        ]
      : ['If a host fails', 'all covered', 'Its VMs have room on the others'],
  ];
}

/** Read again twice a minute, and when VMs, hosts or plans have come or gone. */
export function Glance({ status }: { readonly status: StatusView }): VNode {
  const { role, now, hosts, vms, plans } = status;
  const version = JSON.stringify([Math.floor(Date.parse(now) / CAPACITY_EVERY_MS), hosts, vms, plans.length]);
  const capacity = useLive<CapacityView>(role === 'leader' ? '/capacity' : undefined, [], version);
  return <Tiles tiles={[...statusTiles(status), ...capacityTiles(capacity)]} />;
}
