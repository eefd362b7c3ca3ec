import type { ComponentChildren, VNode } from 'preact';

export type Column<T> = readonly [heading: string, cell: (item: T) => ComponentChildren, className?: string];

interface TableProps<T> {
  readonly label: string;
  readonly columns: readonly Column<T>[];
  readonly items: readonly T[];
  readonly keyOf: (item: T) => string | number;
  readonly classOf?: (item: T) => string | undefined;
}

/** On a narrow screen each row is a card, whose cells carry their headings. */
export function Table<T>({ label, columns, items, keyOf, classOf }: TableProps<T>): VNode | null {
  if (items.length === 0) return null;
  return (
    <table aria-label={label} class="cards">
      <thead>
        <tr>
          {columns.map(([heading], column) => (
            <th key={column}>{heading}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {items.map((item) => (
          <tr key={keyOf(item)} class={classOf?.(item)}>
            {columns.map(([heading, cell, className], column) => (
              <td key={column} class={className} style={{ '--heading': JSON.stringify(heading) }}>
                {cell(item)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface SearchProps {
  readonly label: string;
  readonly value: string;
  readonly onChange: (value: string) => void;
}

export function SearchBox({ label, value, onChange }: SearchProps): VNode {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}
