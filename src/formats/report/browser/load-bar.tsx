import type { VNode } from 'preact';
import { memoryText, rounded } from './wording.ts';

interface LoadProps {
  readonly used: number;
  readonly capacity: number;
  readonly inMiB?: boolean;
}

export function LoadBar({ used, capacity, inMiB }: LoadProps): VNode {
  const text = inMiB ? memoryText : rounded;
  return (
    <div class={used > capacity + 1e-9 ? 'load over' : 'load'}>
      <i style={{ width: `${used === 0 ? 0 : Math.min(100, (100 * used) / capacity)}%` }} />
      <span>
        {text(used)} of {text(capacity)}
      </span>
    </div>
  );
}
