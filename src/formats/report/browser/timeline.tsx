import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { TimelineAction } from '../data.ts';
import { type Bar, Gantt, Legend } from './gantt.tsx';
import { usePage } from './pages.tsx';

const COLOURS: Record<TimelineAction['kind'], string> = {
  migrate: '#2f6fdd',
  start: '#1d9a6c',
  resume: '#17a2b8',
  suspend: '#e08a1e',
  stop: '#c8453b',
  powerOn: '#8a5cd0',
  powerOff: '#6b7280',
  fence: '#b3261e',
  checkpoint: '#8a6d3b',
  revert: '#a0559b',
};

const subjectOf = ({ kind, vm, host }: TimelineAction): string => `${kind} ${vm ?? host ?? ''}`;
const routeOf = ({ from, to }: TimelineAction): string =>
  from && to && from !== to ? `${from} → ${to}` : (to ?? from ?? '');

function filledShare({ status = 'done', progress = 0 }: TimelineAction): number {
  return status === 'running' ? progress : Number(status === 'done' || status === 'adopted');
}

function stateOf({ status, progress, message }: TimelineAction): string {
  const share = status === 'running' && progress !== undefined ? ` ${Math.round(100 * progress)}%` : '';
  return `${status ?? ''}${share}${message ? `: ${message}` : ''}`;
}

function barsOf(actions: readonly TimelineAction[]): Bar[] {
  const rowOf = new Map(actions.map(({ id }, row) => [id, row]));
  return actions.map((action, row) => ({
    row,
    from: action.start,
    to: action.end,
    colour: COLOURS[action.kind],
    filled: filledShare(action),
    after: action.after.flatMap((id) => rowOf.get(id) ?? []),
    tooltip: () => [subjectOf(action), routeOf(action), action.reason, stateOf(action)],
  }));
}

/** A plan's actions at their estimated times, with what each waits for and why it is there. */
export function Timeline({ actions }: { readonly actions: readonly TimelineAction[] }): VNode {
  const [rows, bars] = useMemo(() => [actions.map(subjectOf), barsOf(actions)], [actions]);
  const [shown, pager] = usePage(actions, 25);
  if (actions.length === 0) return <p class="quiet">No actions.</p>;
  const hasStates = actions.some(({ status }) => status !== undefined);
  const kinds = Object.entries(COLOURS).filter(([kind]) => actions.some((action) => action.kind === kind));
  return (
    <div>
      <Legend colours={kinds} />
      <Gantt label="Timeline of the plan" rows={rows} bars={bars} timeText={(seconds) => `${seconds}s`} />
      <table aria-label="Actions">
        <thead>
          <tr>
            {['Id', 'Seconds', 'Action', 'Where', 'After', 'Reason', ...(hasStates ? ['State'] : [])].map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((action) => (
            <tr key={action.id}>
              <td class="quiet">{action.id}</td>
              <td class="figure">
                {action.start}–{action.end}
              </td>
              <td>{subjectOf(action)}</td>
              <td>{routeOf(action)}</td>
              <td class="quiet">{action.after.join(', ')}</td>
              <td>{action.reason}</td>
              {hasStates && <td class={action.status}>{stateOf(action)}</td>}
            </tr>
          ))}
        </tbody>
      </table>
      {pager}
    </div>
  );
}
