import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { Plan } from '../../formats/report/browser/plan.tsx';
import type { HostChanges } from '../../formats/report/data.ts';
import type { PlanDetailView } from '../views/schemas.ts';
import { pathOf } from './api.ts';
import { useLive } from './live.ts';
import { Facts, timeText, Waiting } from './parts.tsx';
import { PlanCommands } from './plan-cards.tsx';

export function PlanDetail({ name }: { readonly name: string }): VNode {
  const path = pathOf('plans', name);
  const { answer: plan, failure } = useLive<PlanDetailView>(path, ['plan', 'action', 'status']);
  const isProposed = plan?.state === 'pending' || plan?.state === 'advisory';
  const { answer: effect } = useLive<HostChanges>(isProposed ? `${path}/effect` : undefined, []);
  const picture = useMemo(() => plan && { ...plan, effect: isProposed ? effect : undefined }, [plan, effect]);
  if (!plan) return <Waiting failure={failure} />;
  return (
    <div class="plan">
      <PlanCommands plan={plan} />
      <Facts
        facts={{
          State: <span class={plan.state}>{[plan.state, plan.message].filter(Boolean).join(': ')}</span>,
          Actions: `${plan.summary}, in about ${plan.makespan}s. Cost ${plan.cost}, ${plan.status}.`,
          Origin: plan.origin,
          Proposed: timeText(plan.proposedAt),
          Expires: plan.state === 'pending' && timeText(plan.expiresAt),
          'Decided by': plan.decidedBy,
        }}
      />
      {plan.cpuExceededInPassing && <p class="warning">CPU is exceeded in passing: no plan was found without that.</p>}
      {plan.unmet.map(({ rule, message }) => (
        <p key={rule + message} class="warning">
          Left unmet, {rule}: {message}
        </p>
      ))}
      <Plan picture={picture!} />
    </div>
  );
}
