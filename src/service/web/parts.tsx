import { type ComponentChildren, Fragment, type VNode } from 'preact';

/** What has a view of its own. The address names the one that is open, as in `#vm=db-1`. */
export const SUBJECTS = ['plan', 'host', 'vm', 'restore'] as const;
export type Subject = (typeof SUBJECTS)[number];

export const addressOf = (subject: Subject, name: string | number): string =>
  `#${new URLSearchParams({ [subject]: String(name) }).toString()}`;

interface LinkProps {
  readonly to: Subject;
  readonly name: string | number;
  readonly children?: ComponentChildren;
}

export function Link({ to, name, children }: LinkProps): VNode {
  return <a href={addressOf(to, name)}>{children ?? name}</a>;
}

/** Those without a value are left out. */
export function Facts({ facts }: { readonly facts: Readonly<Record<string, ComponentChildren>> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([label, value]) =>
          value && (
            <Fragment key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </Fragment>
          ),
      )}
    </dl>
  );
}

/** Stands for an answer that has not come. */
export function Waiting({ failure }: { readonly failure?: Error }): VNode {
  return <p class={failure ? 'warning' : 'quiet'}>{failure?.message ?? 'Reading…'}</p>;
}

export const timeText = (iso: string | undefined): string => (iso ? new Date(iso).toLocaleString() : '');
