import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { rounded } from './wording.ts';

interface PagerProps {
  readonly offset: number;
  readonly size: number;
  readonly total: number;
  readonly onChange: (offset: number) => void;
}

export function Pager({ offset, size, total, onChange }: PagerProps): VNode | null {
  if (total <= size && offset === 0) return null;
  return (
    <p class="pager">
      <button disabled={offset === 0} onClick={() => onChange(Math.max(0, offset - size))}>
        Previous
      </button>
      {rounded(Math.min(offset + 1, total))} to {rounded(Math.min(offset + size, total))} of {rounded(total)}
      <button disabled={offset + size >= total} onClick={() => onChange(offset + size)}>
        Next
      </button>
    </p>
  );
}

/** The items to show, and what turns the page. */
export function usePage<T>(items: readonly T[], size = 50): [readonly T[], VNode] {
  const [offset, setOffset] = useState(0);
  const pager = <Pager offset={offset} size={size} total={items.length} onChange={setOffset} />;
  return [items.slice(offset, offset + size), pager];
}
