import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { routeOf, subjectOf } from '../../formats/report/browser/timeline.tsx';
import { percent } from '../../formats/report/browser/wording.ts';
import type { PlanDetailView, PlanListView, PlanView, StatusView } from '../views/schemas.ts';
import { pathOf } from './api.ts';
import { Command, useIsOperator } from './commands.tsx';
import { useEvent, useLive } from './live.ts';
import { Link } from './parts.tsx';

const DISMISSED_KEY = 'vmshift dismissed plans';
const LINGER_MS = 4000;
/** A page that is opened this soon after a failure shows it too. */
const RECENT_MS = 3_600_000;
const MOST_FAILURES = 5;
const FEW_ACTIONS = 3;

export const wentWrong = ({ state }: PlanView): boolean => state === 'failed' || state === 'interrupted';

/**
 * The plans to show, oldest first, and what dismisses one. A plan that went wrong stays until it is dismissed. Any
 * other stays a moment after its end, and for as long as `isHeld`, so that no other's Approve slides under the pointer.
 */
export function usePlanCards(status: StatusView, isHeld: boolean): [PlanView[], (id: number) => void] {
  const [shown, setShown] = useState<ReadonlyMap<number, PlanView>>(new Map());
  const [dismissed, setDismissed] = useState(
    () => JSON.parse(sessionStorage.getItem(DISMISSED_KEY) ?? '[]') as string[],
  );
  const keyOf = ({ id, proposedAt }: PlanView): string => `${id} ${proposedAt}`;
  const ageOf = ({ endedAt }: PlanView): number => Date.parse(status.now) - Date.parse(endedAt ?? status.now);
  const show = (plans: readonly PlanView[]): void =>
    setShown((last) => new Map([...last, ...plans.map((plan) => [plan.id, plan] as const)]));

  useEvent('plan', (plan) => (shown.has(plan.id) || wentWrong(plan)) && show([plan]));
  const { answer: recent } = useLive<PlanListView>(status.role === 'leader' ? '/plans?limit=50' : undefined, [
    'changed',
  ]);
  useEffect(() => show(recent?.plans.filter((plan) => wentWrong(plan) && ageOf(plan) < RECENT_MS) ?? []), [recent]);
  useEffect(() => {
    const stays = (plan: PlanView): boolean =>
      plan.endedAt !== undefined && (isHeld || wentWrong(plan) || ageOf(plan) < LINGER_MS);
    setShown((last) => new Map([...last].filter(([, plan]) => stays(plan))));
    show(status.plans);
  }, [status]);

  const plans = [...shown.values()].filter((plan) => !dismissed.includes(keyOf(plan))).sort((a, b) => a.id - b.id);
  const older = plans.filter(wentWrong).slice(0, -MOST_FAILURES);
  const dismiss = (id: number): void => {
    const all = [...dismissed, ...[...older, shown.get(id)!].map(keyOf)];
    sessionStorage.setItem(DISMISSED_KEY, JSON.stringify(all));
    setDismissed(all);
  };
  return [plans.filter((plan) => !older.includes(plan)), dismiss];
}

/** Abort is at the other end from Approve, so that a double click does not press both. */
export function PlanCommands({ plan: { id, state, progress } }: { readonly plan: PlanView }): VNode {
  const path = pathOf('plans', id);
  const isOperator = useIsOperator();
  if (state === 'executing')
    return (
      <nav key={state}>
        <progress aria-label="Progress" value={progress} /> <span class="figure">{percent(progress)}</span>
        {isOperator && (
          <Command label="Abort" path={`${path}/abort`} question={`Abort plan ${id}, and cancel what is under way?`} />
        )}
      </nav>
    );
  return (
    <nav key={state}>
      {state === 'pending' && isOperator && (
        <>
          <Command label="Approve" path={`${path}/approve`} isPrimary />
          <Command label="Reject" path={`${path}/reject`} />
        </>
      )}
    </nav>
  );
}

export function PlanCard({ plan, onDismiss }: { readonly plan: PlanView; readonly onDismiss: () => void }): VNode {
  const { id, state, summary, message, makespan, actionCount } = plan;
  const { answer } = useLive<PlanDetailView>(pathOf('plans', id), []);
  return (
    <article aria-label={`Plan ${id}`} class={wentWrong(plan) ? 'plan wrong' : 'plan'}>
      <header>
        <span>
          <b>Plan {id}</b> <span class={state}>{state === 'pending' ? 'awaits approval' : state}</span>
        </span>
        <Link to="plan" name={id}>
          {state === 'pending' ? 'Review' : 'Details'}
        </Link>
      </header>
      {wentWrong(plan) ? (
        <nav>
          <button class="last" onClick={onDismiss}>
            Dismiss
          </button>
        </nav>
      ) : (
        <PlanCommands plan={plan} />
      )}
      <p>
        {summary}, in about {makespan}s
      </p>
      <ul class="quiet" style={{ '--lines': Math.min(actionCount, FEW_ACTIONS) }}>
        {answer?.actions.slice(0, FEW_ACTIONS).map((action) => (
          <li key={action.id} title={action.reason}>
            {subjectOf(action)}: {routeOf(action)}
          </li>
        ))}
      </ul>
      {message && <p class={state}>{message}</p>}
      {state === 'pending' && plan.status === 'partial' && <p class="failed">It does only a part of what was asked.</p>}
      {plan.cpuExceededInPassing && <p class="failed">CPU is exceeded in passing.</p>}
    </article>
  );
}
