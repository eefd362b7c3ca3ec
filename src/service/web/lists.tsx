import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Search } from '../../core/search.ts';
import { Pager } from '../../formats/report/browser/pages.tsx';
import { SearchBox } from '../../formats/report/browser/table.tsx';
import { type PageEvent, useLive } from './live.ts';

interface List<Answer> {
  readonly answer?: Answer;
  readonly search: Search;
  readonly pager: VNode;
  readonly searchBox: (label: string) => VNode;
}

/** A list that the controller pages and searches, so that the page holds only what it shows. */
export function useList<Answer extends { total: number }>(
  noun: 'hosts' | 'jobs' | 'plans',
  size: number,
  types: readonly PageEvent['type'][],
): List<Answer> {
  const [{ offset, typed }, setView] = useState({ offset: 0, typed: '' });
  const query = new URLSearchParams({ offset: String(offset), limit: String(size), ...(typed && { search: typed }) });
  const { answer } = useLive<Answer>(`/${noun}?${query.toString()}`, [...types, 'changed']);
  return {
    answer,
    search: new Search(typed),
    pager: (
      <Pager offset={offset} size={size} total={answer?.total ?? 0} onChange={(to) => setView({ offset: to, typed })} />
    ),
    searchBox: (label) => (
      <SearchBox label={label} value={typed} onChange={(text) => setView({ offset: 0, typed: text })} />
    ),
  };
}
