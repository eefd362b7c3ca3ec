import type { ComponentChildren, VNode } from 'preact';

export type Tile = readonly [label: string, value: ComponentChildren, detail?: ComponentChildren];

export function Tiles({ tiles }: { readonly tiles: readonly Tile[] }): VNode | null {
  if (tiles.length === 0) return null;
  return (
    <dl class="tiles">
      {tiles.map(([label, value, detail]) => (
        <div key={label} role="group" aria-label={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
          {detail !== undefined && <dd class="detail">{detail}</dd>}
        </div>
      ))}
    </dl>
  );
}
