import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { HostDetail } from './host-detail.tsx';
import { type Subject, SUBJECTS } from './parts.tsx';
import { PlanDetail } from './plan-detail.tsx';
import { Restore } from './restore.tsx';
import { VmDetail } from './vm-detail.tsx';

interface Opened {
  readonly subject: Subject;
  readonly name: string;
}

const VIEWS: Record<Subject, readonly [title: string, view: (props: { readonly name: string }) => VNode]> = {
  plan: ['Plan', PlanDetail],
  host: ['Host', HostDetail],
  vm: ['VM', VmDetail],
  restore: ['Restored backup', Restore],
};

function openedByAddress(): Opened | undefined {
  const address = new URLSearchParams(location.hash.slice(1));
  const subject = SUBJECTS.find((each) => address.has(each));
  return subject && { subject, name: address.get(subject)! };
}

/** The view that the address names, and what closes it. */
export function useOpened(): [Opened | undefined, () => void] {
  const [opened, open] = useState(openedByAddress);
  useLayoutEffect(() => {
    const stop = new AbortController();
    addEventListener('hashchange', () => open(openedByAddress()), stop);
    return () => stop.abort();
  }, []);
  const close = (): void => {
    history.pushState(null, '', location.pathname);
    open(undefined);
  };
  return [opened, close];
}

interface DialogProps extends Opened {
  readonly onClose: () => void;
  readonly children: ComponentChildren;
}

/** It lies over the page, so that nothing on that moves. */
export function Dialog({ subject, name, onClose, children }: DialogProps): VNode {
  const element = useRef<HTMLDialogElement>(null);
  const [kind, View] = VIEWS[subject];
  const title = `${kind} ${name}`.trim();
  useLayoutEffect(() => element.current!.showModal(), []);
  return (
    <dialog ref={element} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <button onClick={() => element.current!.close()}>Close</button>
      </header>
      <View key={title} name={name} />
      {children}
    </dialog>
  );
}
