import { createContext, type VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import type { Identity } from '../views/schemas.ts';
import { call, type CallFailure, type Method } from './api.ts';
import { emit } from './live.ts';

interface Session {
  readonly who: Identity;
  readonly isConnected: boolean;
}

export const SessionContext = createContext<Session>({ who: { name: '', role: 'reader' }, isConnected: false });

export const useIsOperator = (): boolean => useContext(SessionContext).who.role === 'operator';

/** A failure is shown by the page, since what the command belongs to may be gone by then. */
export async function send<Answer>(
  label: string,
  method: Method,
  path: string,
  body?: object,
): Promise<Answer | undefined> {
  try {
    const answer = await call<Answer>(method, path, body);
    emit({ type: 'commandEnded', data: undefined });
    return answer;
  } catch (error) {
    const { status, message } = error as CallFailure;
    const data = status ? `${label} was refused: ${message}` : `${label} may not have been carried out: ${message}.`;
    emit({ type: 'commandEnded', data });
    return undefined;
  } finally {
    emit({ type: 'changed', data: undefined });
  }
}

interface CommandProps<Answer> {
  readonly label: string;
  readonly path: string;
  readonly body?: object;
  /** Asked first, for what cannot be undone. */
  readonly question?: string;
  readonly isPrimary?: boolean;
  readonly onDone?: (answer: Answer) => void;
}

/** A controller that hangs would carry a command out whenever it wakes, so none is sent while it is silent. */
export function Command<Answer>({ label, path, body, question, isPrimary, onDone }: CommandProps<Answer>): VNode {
  const [isBusy, setBusy] = useState(false);
  const isOff = !useContext(SessionContext).isConnected || isBusy;
  const press = async (): Promise<void> => {
    if (isOff || (question !== undefined && !confirm(question))) return;
    setBusy(true);
    const answer = await send<Answer>(label, 'POST', path, body);
    setBusy(false);
    if (answer !== undefined) onDone?.(answer);
  };
  // A disabled button would drop the focus. The second click of a double one may land on the next view's button.
  return (
    <button
      class={isPrimary ? 'primary' : undefined}
      aria-disabled={isOff}
      onClick={({ detail }) => detail < 2 && void press()}
    >
      {label}
    </button>
  );
}
