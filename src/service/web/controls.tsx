import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Pager } from '../../formats/report/browser/pages.tsx';
import type { ServiceEvent } from '../views/schemas.ts';
import { call, messageOf, useLive } from './api.ts';

interface CommandProps {
  readonly label: string;
  readonly path: string;
  /** Asked first, for what cannot be undone. */
  readonly question?: string;
  readonly isPrimary?: boolean;
}

export const refusals = new EventTarget();

export function Command({ label, path, question, isPrimary }: CommandProps): VNode {
  const [isBusy, setBusy] = useState(false);
  const send = async (): Promise<void> => {
    if (question !== undefined && !confirm(question)) return;
    setBusy(true);
    const detail = await call('POST', path).then(
      () => undefined,
      (error: unknown) => `${label} was refused: ${messageOf(error)}`,
    );
    // It is shown by the page, since what the button belongs to may be gone by now.
    refusals.dispatchEvent(new CustomEvent('refusal', { detail }));
    setBusy(false);
  };
  return (
    <button class={isPrimary ? 'primary' : undefined} disabled={isBusy} onClick={() => void send()}>
      {label}
    </button>
  );
}

interface List<Answer> {
  readonly answer?: Answer;
  readonly pager: VNode;
  readonly searchBox: VNode;
}

/** A list that the controller pages and searches, so that the page holds only what it shows. */
export function useList<Answer extends { total: number }>(
  noun: 'hosts' | 'jobs' | 'plans',
  size: number,
  types: readonly ServiceEvent['type'][],
): List<Answer> {
  const [{ offset, search }, setView] = useState({ offset: 0, search: '' });
  const query = new URLSearchParams({ offset: String(offset), limit: String(size), ...(search && { search }) });
  const answer = useLive<Answer>(`/${noun}?${query.toString()}`, types);
  const turn = (to: number): void => setView({ offset: to, search });
  return {
    answer,
    pager: <Pager offset={offset} size={size} total={answer?.total ?? 0} onChange={turn} />,
    searchBox: (
      <input
        type="search"
        aria-label={`Search ${noun}`}
        placeholder="Search"
        value={search}
        onInput={(event) => setView({ offset: 0, search: event.currentTarget.value })}
      />
    ),
  };
}

export function Heading({ columns }: { readonly columns: readonly string[] }): VNode {
  return (
    <thead>
      <tr>
        {columns.map((name) => (
          <th key={name}>{name}</th>
        ))}
      </tr>
    </thead>
  );
}

export const timeText = (iso: string | undefined): string => (iso ? new Date(iso).toLocaleString() : '');
