import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { useMedium } from './medium.ts';
import { rounded } from './wording.ts';

interface PagerProps {
  readonly offset: number;
  readonly size: number;
  readonly total: number;
  readonly onChange: (offset: number) => void;
}

export function Pager({ offset, size, total, onChange }: PagerProps): VNode | null {
  if (total <= size && offset === 0) return null;
  const isLast = offset + size >= total;
  // A disabled button would drop the focus at either end.
  return (
    <p class="pager">
      <button aria-disabled={offset === 0} onClick={() => onChange(Math.max(0, offset - size))}>
        Previous
      </button>
      <button aria-disabled={isLast} onClick={() => isLast || onChange(offset + size)}>
        Next
      </button>
      {rounded(Math.min(offset + 1, total))} to {rounded(Math.min(offset + size, total))} of {rounded(total)}
    </p>
  );
}

/** The items to show, and what turns the page. Paper gets them all. A new `search` starts at the first page. */
export function usePage<T>(items: readonly T[], size: number, search = ''): [readonly T[], VNode | undefined] {
  const [turned, turn] = useState({ offset: 0, search });
  const offset = turned.search === search ? turned.offset - (turned.offset % size) : 0;
  const isPaper = useMedium() === 'paper';
  const shown = useMemo(() => items.slice(offset, offset + size), [items, offset, size]);
  if (isPaper) return [items, undefined];
  return [
    shown,
    <Pager offset={offset} size={size} total={items.length} onChange={(to) => turn({ offset: to, search })} />,
  ];
}
