import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { Search } from '../../../core/search.ts';
import type { BeforeAndAfter, HostChange, HostChanges, PlanPicture } from '../data.ts';
import { LoadBar } from './load-bar.tsx';
import { usePage } from './pages.tsx';
import { type Column, SearchBox, Table } from './table.tsx';
import { Timeline } from './timeline.tsx';
import { counted, resourceName } from './wording.ts';

const changeOf = <T extends string | number>([before, after]: BeforeAndAfter<T>): string =>
  before === after ? String(before) : `${before} → ${after}`;

function Hosts({ effect, search }: { readonly effect: HostChanges; readonly search: string }): VNode {
  const { hosts, resources, otherHosts } = effect;
  const found = useMemo(
    () => new Search(search).among(hosts, (host) => [host.name, ...host.leaving, ...host.arriving, ...host.passing]),
    [hosts, search],
  );
  const [shown, pager] = usePage(found, 50, search);
  // Both sides share a cell, so that any number of resources fits a sheet.
  const loads = resources.map(({ name, inMiB }, resource): Column<HostChange> => [
    resourceName(name),
    ({ loads: { [resource]: load } }) => (
      <div class="loads">
        before <LoadBar used={load.used[0]} capacity={load.capacity} inMiB={inMiB} />
        after <LoadBar used={load.used[1]} capacity={load.capacity} inMiB={inMiB} />
      </div>
    ),
  ]);
  const columns: Column<HostChange>[] = [
    ['Host', ({ name }) => name],
    ['State', ({ state }) => changeOf(state)],
    ['VMs', ({ vms }) => changeOf(vms), 'figure'],
    ...loads,
    ['Leaving', ({ leaving }) => leaving.join(', ') || null],
    [
      'Arriving',
      ({ arriving, passing }) => [...arriving, ...passing.map((vm) => `${vm} (passing through)`)].join(', ') || null,
    ],
  ];
  return (
    <div>
      <h3>Hosts before and after</h3>
      {pager}
      <Table label="Hosts before and after" columns={columns} items={shown} keyOf={({ name }) => name} />
      {found.length < hosts.length && (
        <p class="quiet">Left out by the search: {counted(hosts.length - found.length, 'host')}.</p>
      )}
      {otherHosts > 0 && <p class="quiet">Left out: {counted(otherHosts, 'host')}, neither touched nor overloaded.</p>}
    </div>
  );
}

export function Plan({ picture }: { readonly picture: PlanPicture }): VNode {
  const [search, setSearch] = useState('');
  return (
    <div>
      {picture.actions.length > 1 && (
        <p>
          <SearchBox label="Find a VM or host" value={search} onChange={setSearch} />
        </p>
      )}
      <Timeline picture={picture} search={search} onSearch={setSearch} />
      {picture.effect && <Hosts effect={picture.effect} search={search} />}
    </div>
  );
}
