import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Barrier } from '../../../core/plan.ts';
import { Search } from '../../../core/search.ts';
import { NOT_DONE, type PlanPicture, type TimelineAction } from '../data.ts';
import { Gantt, type Row } from './gantt.tsx';
import { usePage } from './pages.tsx';
import { HUES } from './palette.ts';
import { type Column, Table } from './table.tsx';
import { counted, percent, rounded } from './wording.ts';
import { spanOf, useZoom } from './zoom.tsx';

const COLOURS: Record<TimelineAction['kind'], string> = {
  migrate: HUES.blue,
  start: HUES.green,
  resume: HUES.teal,
  suspend: HUES.orange,
  stop: HUES.red,
  powerOn: HUES.purple,
  powerOff: HUES.slate,
  fence: HUES.red,
  checkpoint: HUES.brown,
  revert: HUES.pink,
};

const FEW_PREREQUISITES = 3;

export const subjectOf = ({ kind, vm, host }: TimelineAction): string => `${kind} ${vm ?? host ?? ''}`;
export const routeOf = ({ from, to }: TimelineAction): string =>
  from && to && from !== to ? `${from} → ${to}` : (to ?? from ?? '');

function shareDone({ status = 'done', progress = 0 }: TimelineAction): number {
  return status === 'running' ? progress : Number(status === 'done' || status === 'adopted');
}

function stateOf({ status, progress, message }: TimelineAction): string {
  const share = status === 'running' && progress !== undefined ? ` ${percent(progress)}` : '';
  return `${status ?? ''}${share}${message ? `: ${message}` : ''}`;
}

function barrierText({ kind, job, actions }: Barrier): string {
  const vms = counted(actions.length, 'VM');
  return kind === 'pause'
    ? `Job ${job} (${vms}) is paused as a whole before any of it is saved.`
    : `Job ${job} (${vms}) stays paused until all of it is restored.`;
}

/** Looks up what a plan's ids stand for. */
function graphOf({ actions, barriers = [], joins = [] }: PlanPicture) {
  const byId = new Map(actions.map((action) => [action.id, action]));
  const members = new Map(joins.map((join) => [join.id, new Set(join.actions)]));
  const notes = new Map(barriers.flatMap((barrier) => barrier.actions.map((id) => [id, barrier])));
  return {
    prerequisitesOf: ({ after }: TimelineAction): TimelineAction[] =>
      after.flatMap((id) => [...(members.get(id) ?? [id])]).flatMap((id) => byId.get(id) ?? []),
    waitsFor: ({ after }: TimelineAction, other: TimelineAction): boolean =>
      after.some((id) => id === other.id || members.get(id)?.has(other.id)),
    barrierOf: ({ id }: TimelineAction): string | undefined => notes.get(id) && barrierText(notes.get(id)!),
  };
}

interface PrerequisitesProps {
  readonly actions: readonly TimelineAction[];
  readonly onSearch: (name: string) => void;
}

function Prerequisites({ actions, onSearch }: PrerequisitesProps): VNode {
  const [isOpen, setOpen] = useState(false);
  const shown = isOpen || actions.length <= FEW_PREREQUISITES + 1 ? actions : actions.slice(0, FEW_PREREQUISITES);
  return (
    <div class="links">
      {shown.map((action) => (
        <button key={action.id} class="link" onClick={() => onSearch(action.vm ?? action.host!)}>
          {subjectOf(action)}
        </button>
      ))}
      {shown.length < actions.length && (
        <button class="link quiet" onClick={() => setOpen(true)}>
          and {rounded(actions.length - shown.length)} more
        </button>
      )}
    </div>
  );
}

interface TimelineProps {
  readonly picture: PlanPicture;
  readonly search: string;
  readonly onSearch: (name: string) => void;
}

/** A plan's actions at their estimated times, with what each waits for and why it is there. */
export function Timeline({ picture, search, onSearch }: TimelineProps): VNode {
  const { actions } = picture;
  const { prerequisitesOf, waitsFor, barrierOf } = useMemo(() => graphOf(picture), [picture]);
  const found = useMemo(
    () => new Search(search).among(actions, ({ id, vm, host, from, to }) => [id, vm, host, from, to]),
    [actions, search],
  );
  const [shown, pager] = usePage(found, 25, search);
  const zoom = useZoom(spanOf(shown, ({ start, end }) => [[start, end]]));
  if (found.length === 0)
    return <p class="quiet">{actions.length === 0 ? 'No actions.' : `No action touches “${search.trim()}”.`}</p>;

  const rowOf = (action: TimelineAction): Row => {
    const { kind, start: from, end: to, reason, status } = action;
    const tooltip = () => [subjectOf(action), routeOf(action), reason, barrierOf(action), stateOf(action)];
    const isFailed = NOT_DONE.includes(status);
    return { name: subjectOf(action), bars: [{ kind, from, to, filled: shareDone(action), isFailed, tooltip }] };
  };
  const state: Column<TimelineAction> = ['State', (action) => <span class={action.status}>{stateOf(action)}</span>];
  const columns: Column<TimelineAction>[] = [
    ['Action', subjectOf],
    ['Where', routeOf],
    ['Seconds', ({ start, end }) => `${start}–${end}`, 'figure'],
    [
      'Waits for',
      (action) => action.after.length > 0 && <Prerequisites actions={prerequisitesOf(action)} onSearch={onSearch} />,
    ],
    ['Reason', (action) => [action.reason, barrierOf(action) && <div class="quiet">{barrierOf(action)}</div>]],
    ...(actions.some(({ status }) => status !== undefined) ? [state] : []),
    ['Id', ({ id }) => id, 'figure quiet'],
  ];
  return (
    <div>
      {found.length < actions.length && (
        <p class="quiet">
          {rounded(found.length)} of {counted(actions.length, 'action')} match “{search.trim()}”.
        </p>
      )}
      {pager}
      <Gantt
        title="Timeline"
        items={shown}
        rowOf={rowOf}
        waitsFor={waitsFor}
        colours={COLOURS}
        timeText={(seconds) => `${seconds}s`}
        zoom={zoom}
      />
      <Table label="Actions" columns={columns} items={shown} keyOf={({ id }) => id} />
    </div>
  );
}
