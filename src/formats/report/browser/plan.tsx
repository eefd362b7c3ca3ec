import type { VNode } from 'preact';
import type { BeforeAndAfter, PlanPicture } from '../data.ts';
import { LoadBar } from './load-bar.tsx';
import { usePage } from './pages.tsx';
import { Timeline } from './timeline.tsx';
import { counted } from './wording.ts';

const changeOf = <T extends string | number>([before, after]: BeforeAndAfter<T>): string =>
  before === after ? String(before) : `${before} → ${after}`;

function HostChanges({ picture: { hosts, resources, otherHosts } }: { readonly picture: PlanPicture }): VNode {
  const [shown, pager] = usePage(hosts);
  const loadColumns = resources.flatMap(({ name }) => [`${name} before`, `${name} after`]);
  return (
    <div>
      <table aria-label="Hosts before and after">
        <thead>
          <tr>
            {['Host', 'State', 'VMs', ...loadColumns, 'Leaving', 'Arriving'].map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map(({ name, state, vms, loads, leaving, arriving }) => (
            <tr key={name}>
              <td>{name}</td>
              <td>{changeOf(state)}</td>
              <td class="figure">{changeOf(vms)}</td>
              {loads.flatMap(({ capacity, used }, resource) =>
                used.map((amount, side) => (
                  <td key={`${resource} ${side}`}>
                    <LoadBar used={amount} capacity={capacity} inMiB={resources[resource].inMiB} />
                  </td>
                )),
              )}
              <td>{leaving.join(', ')}</td>
              <td>{arriving.join(', ')}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {pager}
      {otherHosts > 0 && <p class="quiet">Left out: {counted(otherHosts, 'host')}, neither touched nor overloaded.</p>}
    </div>
  );
}

export function Plan({ picture }: { readonly picture: PlanPicture }): VNode {
  return (
    <div>
      <h3>Timeline</h3>
      <Timeline actions={picture.actions} />
      <h3>Hosts before and after</h3>
      <HostChanges picture={picture} />
    </div>
  );
}
