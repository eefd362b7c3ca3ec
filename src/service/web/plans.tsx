import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { PlanDetailView, PlanListView, Role } from '../views/schemas.ts';
import { Plan } from '../../formats/report/browser/plan.tsx';
import { useLive } from './api.ts';
import { Command, Heading, timeText, useList } from './controls.tsx';

/** Give it its plan's number as `key`, so that Approve never stands beside another plan's actions. */
export function PlanDetail({ id, role }: { readonly id: number; readonly role: Role }): VNode | null {
  const plan = useLive<PlanDetailView>(`/plans/${id}`, ['plan', 'action']);
  if (!plan) return null;
  return (
    <div>
      <header>
        <h2>
          Plan {id}, {plan.state}: {plan.summary}
        </h2>
        {plan.state === 'pending' && role === 'operator' && (
          <nav>
            <Command label="Approve" path={`/plans/${id}/approve`} isPrimary />
            <Command label="Reject" path={`/plans/${id}/reject`} />
          </nav>
        )}
        {plan.state === 'executing' && <progress value={plan.actionsEnded} max={plan.actionCount} />}
      </header>
      <p class="quiet">
        About {plan.makespan}s. Cost {plan.cost}, {plan.status}.
        {plan.state === 'pending' && plan.expiresAt && ` It expires at ${timeText(plan.expiresAt)}.`} {plan.message}
      </p>
      {plan.cpuExceededInPassing && <p class="warning">CPU is exceeded in passing: no plan was found without that.</p>}
      {plan.unmet.map(({ rule, message }) => (
        <p key={rule + message} class="warning">
          Left unmet, {rule}: {message}
        </p>
      ))}
      <Plan picture={plan} />
    </div>
  );
}

export function History({ role }: { readonly role: Role }): VNode {
  const { answer, pager } = useList<PlanListView>('plans', 10, ['plan']);
  const [opened, open] = useState<number>();
  return (
    <section aria-label="History">
      <h2>History</h2>
      <table>
        <Heading columns={['Plan', 'Proposed', 'Actions', 'State', 'Decided by', 'Note']} />
        <tbody>
          {answer?.plans.map(({ id, proposedAt, summary, state, decidedBy, message }) => (
            <tr key={id}>
              <td>
                <button aria-pressed={id === opened} onClick={() => open(id === opened ? undefined : id)}>
                  {id}
                </button>
              </td>
              <td class="figure">{timeText(proposedAt)}</td>
              <td>{summary}</td>
              <td class={state}>{state}</td>
              <td>{decidedBy}</td>
              <td>{message}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {answer?.total === 0 && <p class="quiet">No plans yet.</p>}
      {pager}
      {opened !== undefined && <PlanDetail key={opened} id={opened} role={role} />}
    </section>
  );
}
