import type { VNode } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import { type Column, Table } from '../../formats/report/browser/table.tsx';
import { clockTime, counted, memoryText } from '../../formats/report/browser/wording.ts';
import type { JobListView, JobView } from '../views/schemas.ts';
import { pathOf } from './api.ts';
import { Command, send, SessionContext } from './commands.tsx';
import { useList } from './lists.tsx';

/** It is sent on Enter, or when the box is left. What is being typed outlives the list's updates. */
function Priority({ job: { name, priority } }: { readonly job: JobView }): VNode {
  const [draft, setDraft] = useState<string>();
  const change = async ({ valueAsNumber }: HTMLInputElement): Promise<void> => {
    const path = `${pathOf('jobs', name)}/priority`;
    const isSet =
      !Number.isNaN(valueAsNumber) && (await send('The priority', 'PUT', path, { priority: valueAsNumber }));
    if (!isSet || valueAsNumber === priority) setDraft(undefined);
  };
  useEffect(() => setDraft((typed) => (Number(typed) === priority ? undefined : typed)), [priority]);
  return (
    <input
      type="number"
      step="any"
      aria-label={`Priority of ${name}`}
      readOnly={!useContext(SessionContext).isConnected}
      value={draft ?? priority}
      onInput={(event) => setDraft(event.currentTarget.value)}
      onChange={(event) => void change(event.currentTarget)}
    />
  );
}

function JobCommands({ job: { name, held } }: { readonly job: JobView }): VNode {
  const path = pathOf('jobs', name);
  return (
    <nav>
      {held ? <Command label="Release" path={`${path}/release`} /> : <Command label="Hold" path={`${path}/hold`} />}
      <Command label="Cancel" path={`${path}/cancel`} question={`Stop ${name} for good?`} />
    </nav>
  );
}

export function Queue(): VNode {
  const { who } = useContext(SessionContext);
  const { answer, pager, searchBox } = useList<JobListView>('jobs', 25, ['jobs', 'job']);
  const mayChange = ({ owner, outcome }: JobView): boolean =>
    !outcome && (who.role === 'operator' || (who.role === 'submitter' && owner === who.name));
  const columns: Column<JobView>[] = [
    ['Job', ({ name, owner }) => [name, <small class="quiet"> {owner}</small>]],
    ['State', ({ state, outcome }) => <span class={outcome}>{state === 'terminated' ? outcome : state}</span>],
    ['Priority', (job) => (mayChange(job) ? <Priority job={job} /> : job.priority)],
    [
      'Size',
      ({ vmCount, memoryMiB }) => [`${counted(vmCount, 'VM')}, `, <span class="figure">{memoryText(memoryMiB)}</span>],
    ],
    ['Has run', ({ ranSeconds }) => clockTime(ranSeconds), 'figure'],
    ['Why', ({ reason }) => reason],
    ['', (job) => mayChange(job) && <JobCommands job={job} />],
  ];
  return (
    <section aria-label="Queue" class="queue">
      <header>
        <h2>Queue</h2>
        {searchBox('Search jobs')}
      </header>
      {pager}
      <Table label="Jobs" columns={columns} items={answer?.jobs ?? []} keyOf={({ id }) => id} />
      {answer?.total === 0 && <p class="quiet">No jobs to show.</p>}
    </section>
  );
}
