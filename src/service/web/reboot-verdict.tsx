import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { HostDetailView, HostView } from '../views/schemas.ts';
import { call, type CallFailure, pathOf } from './api.ts';

const REREAD_MS = 20_000;

type Verdict = HostDetailView['reboot'];

/** Each reading goes to a host, and may hang. Many at once would take all of the browser's connections. */
let lastReading: Promise<unknown> = Promise.resolve();

function Reading({ name }: { readonly name: string }): VNode {
  const [verdict, setVerdict] = useState<Verdict>();
  useEffect(() => {
    let timer: number | undefined;
    let isWanted = true;
    const read = async (): Promise<void> => {
      if (!isWanted) return;
      const latest = await call<HostDetailView>('GET', pathOf('hosts', name)).then(
        ({ reboot }) => reboot,
        ({ message }: CallFailure) => ({
          safe: false,
          lines: [`It is not known if ${name} is safe to reboot: ${message}.`],
        }),
      );
      setVerdict(latest);
      timer = setTimeout(enqueue, REREAD_MS);
    };
    const enqueue = (): void => void (lastReading = lastReading.then(read));
    enqueue();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, []);
  if (!verdict) return <p class="quiet">Checking if it is safe to reboot…</p>;
  const [title, ...reasons] = verdict.lines;
  return (
    <div class="verdict">
      <p class={verdict.safe ? 'done' : 'failed'}>{title}</p>
      {reasons.map((reason) => (
        <p key={reason}>{reason}</p>
      ))}
    </div>
  );
}

/** What `vmshift drain` says of the host. A verdict is dropped as soon as the host has changed. */
export function RebootVerdict({ host: { name, state, maintenance, vms } }: { readonly host: HostView }): VNode {
  return <Reading key={JSON.stringify([name, state, maintenance, vms.map((vm) => [vm.name, vm.state])])} name={name} />;
}
