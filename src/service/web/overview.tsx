import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Identity, StatusView } from '../views/schemas.ts';
import { Attention } from './attention.tsx';
import { SessionContext } from './commands.tsx';
import { Dialog, useOpened } from './dialog.tsx';
import { Glance } from './glance.tsx';
import { History } from './history.tsx';
import { Hosts } from './hosts.tsx';
import { useEvent, useEventStream } from './live.ts';
import { timeText } from './parts.tsx';
import { Queue } from './queue.tsx';

interface OverviewProps {
  readonly who: Identity;
  /** The token is no longer good. */
  readonly onRefused: (why: string) => void;
}

export function Overview({ who, onRefused }: OverviewProps): VNode {
  const [status, setStatus] = useState<StatusView>();
  const [refusal, setRefusal] = useState<string>();
  const [opened, close] = useOpened();
  const failure = useEventStream();
  useEvent('status', setStatus);
  useEvent('commandEnded', setRefusal);
  useEffect(() => {
    if (failure?.status === 401) onRefused(failure.message);
  }, [failure]);
  const session = useMemo(() => ({ who, isConnected: !failure }), [who, failure]);
  const notices = (
    <div class="notices" role="alert">
      {failure && (
        <p class="warning">
          Not connected: {failure.message}. {status && `What is shown dates from ${timeText(status.now)}.`}
        </p>
      )}
      {refusal && (
        <p class="warning">
          {refusal} <button onClick={() => setRefusal(undefined)}>Dismiss</button>
        </p>
      )}
    </div>
  );
  return (
    <SessionContext.Provider value={session}>
      {status && (
        <div class={failure ? 'overview outdated' : 'overview'}>
          <Glance status={status} />
          <Attention status={status} />
          {status.role === 'leader' && (
            <div>
              <Hosts />
              <Queue />
              <History />
            </div>
          )}
        </div>
      )}
      {opened ? (
        <Dialog {...opened} onClose={close}>
          {notices}
        </Dialog>
      ) : (
        notices
      )}
    </SessionContext.Provider>
  );
}
