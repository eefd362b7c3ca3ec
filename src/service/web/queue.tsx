import type { VNode } from 'preact';
import { clockTime, memoryText } from '../../formats/report/browser/wording.ts';
import type { Identity, JobListView, JobView } from '../views/schemas.ts';
import { Command, Heading, useList } from './controls.tsx';

function JobCommands({ job: { name, held } }: { readonly job: JobView }): VNode {
  const path = `/jobs/${encodeURIComponent(name)}`;
  return (
    <nav>
      {held ? <Command label="Release" path={`${path}/release`} /> : <Command label="Hold" path={`${path}/hold`} />}
      <Command label="Cancel" path={`${path}/cancel`} question={`Stop ${name} for good?`} />
    </nav>
  );
}

export function Queue({ who }: { readonly who: Identity }): VNode {
  const { answer, pager, searchBox } = useList<JobListView>('jobs', 25, ['jobs', 'job']);
  const mayChange = ({ owner, outcome }: JobView): boolean =>
    !outcome && (who.role === 'operator' || (who.role === 'submitter' && owner === who.name));
  return (
    <section aria-label="Queue">
      <header>
        <h2>Queue</h2>
        {searchBox}
      </header>
      <table>
        <Heading columns={['Job', 'State', 'Owner', 'Priority', 'VMs', 'Memory', 'Has run', 'Why', '']} />
        <tbody>
          {answer?.jobs.map((job) => (
            <tr key={job.id}>
              <td>{job.name}</td>
              <td class={job.outcome}>{job.state === 'terminated' ? job.outcome : job.state}</td>
              <td>{job.owner}</td>
              <td class="figure">{job.priority}</td>
              <td class="figure">{job.vmCount}</td>
              <td class="figure">{memoryText(job.memoryMiB)}</td>
              <td class="figure">{clockTime(job.ranSeconds)}</td>
              <td>{job.reason}</td>
              <td>{mayChange(job) && <JobCommands job={job} />}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {answer?.total === 0 && <p class="quiet">No jobs to show.</p>}
      {pager}
    </section>
  );
}
