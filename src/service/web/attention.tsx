import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { counted } from '../../formats/report/browser/wording.ts';
import type { RuleView, StatusView } from '../views/schemas.ts';
import { pathOf } from './api.ts';
import { Command, useIsOperator } from './commands.tsx';
import { useLive } from './live.ts';
import { Link } from './parts.tsx';
import { PlanCard, usePlanCards, wentWrong } from './plan-cards.tsx';

const FEW_UNMET = 10;

function warningsOf({ role, leader, alarms, unmet, shortfall }: StatusView): StatusView['alarms'] {
  const isAlarm = (text: string): boolean => alarms.some(({ message }) => message.includes(text));
  const left = unmet.filter(({ message }) => !isAlarm(message));
  const others = [
    ...(role === 'standby' ? [`This controller is on standby. The leader is ${leader ?? 'not yet chosen'}.`] : []),
    ...(shortfall && !isAlarm(shortfall.summary) ? [shortfall.summary] : []),
    ...(shortfall?.remedies ?? []).map((remedy) => `Would help: ${remedy}`),
    ...left.slice(0, FEW_UNMET).map(({ rule, message }) => `${rule}: ${message}`),
    ...(left.length > FEW_UNMET ? [`And ${left.length - FEW_UNMET} more: vmshift status lists them.`] : []),
  ];
  return [...alarms, ...others.map((message) => ({ kind: '', message }))];
}

function Warning({ kind, message, vm }: StatusView['alarms'][number]): VNode {
  const isOperator = useIsOperator();
  return (
    <div class="warning">
      {message}
      <nav>
        {kind === 'restore' && (
          <Link to="restore" name="">
            Review the differences
          </Link>
        )}
        {vm !== undefined && <Link to="vm" name={vm} />}
        {vm !== undefined && isOperator && <Command label="Leave it stopped" path={`${pathOf('vms', vm)}/dismiss`} />}
      </nav>
    </div>
  );
}

/** Everything that comes and goes has this place to itself, so that the rest of the page stays still. */
export function Attention({ status }: { readonly status: StatusView }): VNode {
  const [isPointedAt, setPointedAt] = useState(false);
  const [plans, dismiss] = usePlanCards(status, isPointedAt);
  const warnings = warningsOf(status);
  const minute = status.observedAt?.slice(0, 16);
  const { answer: rules = [] } = useLive<RuleView[]>(status.role === 'leader' ? '/rules' : undefined, ['plan'], minute);
  const countOf = (state: string): number => plans.filter((plan) => plan.state === state).length;
  const counts = [
    countOf('pending') > 0 && `${countOf('pending')} to approve`,
    countOf('executing') > 0 && `${countOf('executing')} under way`,
    plans.some(wentWrong) && `${plans.filter(wentWrong).length} failed`,
    warnings.length > 0 && counted(warnings.length, 'alarm'),
  ];
  return (
    <aside
      aria-label="Plans and alarms"
      onPointerEnter={({ pointerType }) => setPointedAt(pointerType === 'mouse')}
      onPointerLeave={() => setPointedAt(false)}
    >
      <details open={matchMedia('(min-width: 900px)').matches}>
        <summary>
          <h2>Plans and alarms</h2>{' '}
          <span role="status" class={counts.some(Boolean) ? 'busy' : 'quiet'}>
            {counts.filter(Boolean).join(', ') || 'none'}
          </span>
        </summary>
        {plans.map((plan) => (
          <PlanCard key={plan.id} plan={plan} onDismiss={() => dismiss(plan.id)} />
        ))}
        {warnings.map((warning) => (
          <Warning key={warning.message} {...warning} />
        ))}
        {rules.map(
          ({ bent }, index) =>
            bent && (
              <p key={index} class="quiet">
                A soft rule is bent: {bent.message}
              </p>
            ),
        )}
      </details>
    </aside>
  );
}
