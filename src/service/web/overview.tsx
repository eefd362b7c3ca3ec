import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Identity, StatusView } from '../views/schemas.ts';
import { events, follow } from './api.ts';
import { refusals, timeText } from './controls.tsx';
import { Hosts } from './hosts.tsx';
import { History, PlanDetail } from './plans.tsx';
import { Queue } from './queue.tsx';

function tilesOf({ mode, policy, activity, hosts, vms, jobs }: StatusView): [string, string][] {
  const absent = hosts.offline + hosts.unreachable;
  return [
    ['Mode', mode],
    ['Policy', policy],
    ['Activity', activity === 'awaitingApproval' ? 'awaiting approval' : activity],
    ['Hosts online', `${hosts.online} of ${hosts.online + absent}`],
    ['VMs', `${vms.running} run, ${vms.sleeping} sleep`],
    ['Jobs', `${jobs.running} run, ${jobs.waiting + jobs.sleeping} wait`],
  ];
}

function warningsOf({ role, leader, alarms, unmet, shortfall }: StatusView): string[] {
  return [
    ...(role === 'standby' ? [`This controller is on standby. The leader is ${leader ?? 'not yet chosen'}.`] : []),
    ...alarms.map(({ message }) => message),
    ...(shortfall ? [[shortfall.summary, ...shortfall.remedies].join('\n')] : []),
    ...unmet.slice(0, 10).map(({ rule, message }) => `${rule}: ${message}`),
    ...(unmet.length > 10 ? [`And ${unmet.length - 10} more: vmshift status lists them.`] : []),
  ];
}

export function Overview({ who }: { readonly who: Identity }): VNode {
  const [status, setStatus] = useState<StatusView>();
  const [breakCause, setBreakCause] = useState<string>();
  const [refusal, setRefusal] = useState<string>();
  useEffect(() => {
    const stop = new AbortController();
    events.addEventListener('status', (event) => setStatus((event as CustomEvent<StatusView>).detail), stop);
    events.addEventListener('connected', () => setBreakCause(undefined), stop);
    refusals.addEventListener('refusal', (event) => setRefusal((event as CustomEvent<string>).detail), stop);
    void follow(stop.signal, setBreakCause);
    return () => stop.abort();
  }, []);
  return (
    <div>
      <div class="notices" role="alert">
        {breakCause && (
          <p class="warning">
            Not connected: {breakCause}. {status && `What is shown dates from ${timeText(status.now)}.`}
          </p>
        )}
        {refusal && (
          <p class="warning">
            {refusal} <button onClick={() => setRefusal(undefined)}>Dismiss</button>
          </p>
        )}
      </div>
      {status && (
        <div>
          <dl class="tiles">
            {tilesOf(status).map(([label, value]) => (
              <div key={label}>
                <dt>{label}</dt>
                <dd>{value}</dd>
              </div>
            ))}
          </dl>
          {warningsOf(status).map((warning) => (
            <p key={warning} class="warning">
              {warning}
            </p>
          ))}
          {status.plan && (
            <section aria-label="Plan">
              <PlanDetail key={status.plan.id} id={status.plan.id} role={who.role} />
            </section>
          )}
        </div>
      )}
      {status?.role === 'leader' && (
        <div>
          <Hosts role={who.role} />
          <Queue who={who} />
          <History role={who.role} />
        </div>
      )}
    </div>
  );
}
