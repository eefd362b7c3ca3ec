import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type Column, Table } from '../../formats/report/browser/table.tsx';
import type { NoticeView, PlanListView, PlanView } from '../views/schemas.ts';
import { useList } from './lists.tsx';
import { useLive } from './live.ts';
import { Link, timeText } from './parts.tsx';

const EVENTS_AT_A_TIME = 10;

const PLAN_COLUMNS: readonly Column<PlanView>[] = [
  [
    'Plan',
    ({ id }) => (
      <Link to="plan" name={id}>
        Plan {id}
      </Link>
    ),
    'figure',
  ],
  ['Proposed', ({ proposedAt }) => timeText(proposedAt), 'figure'],
  ['Actions', ({ summary }) => summary],
  ['State', ({ state }) => <span class={state}>{state}</span>, 'figure'],
  ['Decided by', ({ decidedBy }) => decidedBy],
  ['Note', ({ message }) => message],
];

function Plans(): VNode {
  const { answer, pager } = useList<PlanListView>('plans', 10, ['plan']);
  return (
    <div>
      {pager}
      <Table label="Plans" columns={PLAN_COLUMNS} items={answer?.plans ?? []} keyOf={({ id }) => id} />
      {answer?.total === 0 && <p class="quiet">No plans yet.</p>}
    </div>
  );
}

const EVENT_COLUMNS: readonly Column<NoticeView>[] = [
  ['When', ({ at }) => timeText(at), 'figure'],
  [
    'What',
    ({ kind, message, plan }) => (
      <span class={kind === 'alarm' ? 'failed' : undefined}>
        {message}{' '}
        {plan !== undefined && (
          <Link to="plan" name={plan}>
            (plan {plan})
          </Link>
        )}
      </span>
    ),
  ],
];

export function EventTable({ events }: { readonly events: readonly NoticeView[] }): VNode {
  if (events.length === 0) return <p class="quiet">Nothing has happened yet.</p>;
  return <Table label="Events" columns={EVENT_COLUMNS} items={events} keyOf={(event) => events.indexOf(event)} />;
}

/** What has happened besides the plans or, to one host, its actions included. */
export function Events({ host }: { readonly host?: string }): VNode {
  const [count, setCount] = useState(EVENTS_AT_A_TIME);
  const query = new URLSearchParams({ ...(host && { host }), limit: String(count + 1) });
  const { answer } = useLive<NoticeView[]>(`/history?${query.toString()}`, ['notice', 'plan', 'changed']);
  return (
    <div>
      {answer && <EventTable events={answer.slice(0, count)} />}
      {answer && answer.length > count && (
        <p>
          <button onClick={() => setCount(2 * count)}>Earlier events</button>
        </p>
      )}
    </div>
  );
}

export function History(): VNode {
  const [tab, setTab] = useState('Plans');
  return (
    <section aria-label="History">
      <header>
        <h2>History</h2>
        <nav>
          {['Plans', 'Events'].map((name) => (
            <button key={name} aria-pressed={name === tab} onClick={() => setTab(name)}>
              {name}
            </button>
          ))}
        </nav>
      </header>
      {tab === 'Plans' ? <Plans /> : <Events />}
    </section>
  );
}
