import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { RestoreView } from '../views/schemas.ts';
import { Command, useIsOperator } from './commands.tsx';
import { useLive } from './live.ts';
import { Waiting } from './parts.tsx';

export function Restore(): VNode {
  const { answer, failure } = useLive<RestoreView>('/restore', ['changed']);
  const [dropped, setDropped] = useState<readonly string[]>([]);
  const isOperator = useIsOperator();
  if (!answer) return <Waiting failure={failure} />;
  if (!answer.awaited) return <p>No restored backup is waiting to be accepted.</p>;
  const jobs = [...new Set(answer.differences.flatMap(({ job }) => job ?? []))];
  const toggle = (job: string): void =>
    setDropped(dropped.includes(job) ? dropped.filter((each) => each !== job) : [...dropped, job]);
  return (
    <div>
      <p>The controller does nothing until the backup is accepted.</p>
      {answer.differences.length === 0 && <p>The hosts agree with it.</p>}
      <ul>
        {answer.differences.map(({ message }) => (
          <li key={message}>{message}</li>
        ))}
      </ul>
      {isOperator && (
        <div>
          {jobs.map((job) => (
            <p key={job}>
              <label>
                <input type="checkbox" checked={dropped.includes(job)} onChange={() => toggle(job)} /> Forget job {job},
                and leave its VMs as they are
              </label>
            </p>
          ))}
          <Command
            label="Accept"
            path="/restore/accept"
            body={{ forget: dropped.filter((job) => jobs.includes(job)) }}
            question="Let the controller act on this backup?"
            isPrimary
          />
        </div>
      )}
    </div>
  );
}
