import type { VNode } from 'preact';
import { memoryText, percent, rounded } from './wording.ts';

const NEARLY_FULL = 0.9;

interface LoadProps {
  readonly used: number;
  readonly capacity: number;
  readonly inMiB?: boolean;
}

export function LoadBar({ used, capacity, inMiB }: LoadProps): VNode {
  const text = inMiB ? memoryText : rounded;
  const share = used === 0 ? 0 : used / capacity;
  const level = used > capacity + 1e-9 ? 'over' : share >= NEARLY_FULL ? 'high' : '';
  return (
    <div class={`load ${level}`}>
      <i style={{ width: percent(Math.min(1, share)) }} />
      <span>
        {text(used)} of {text(capacity)}
      </span>{' '}
      {capacity > 0 && <b>{percent(share)}</b>}
    </div>
  );
}
