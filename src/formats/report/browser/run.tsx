import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { Search } from '../../../core/search.ts';
import type { GanttJob, Gauge, JobState, RunPicture } from '../data.ts';
import { Gantt, type Row } from './gantt.tsx';
import { Gauges, spanOfRuns } from './gauges.tsx';
import { usePage } from './pages.tsx';
import { HUES } from './palette.ts';
import { Plan } from './plan.tsx';
import { type Column, SearchBox, Table } from './table.tsx';
import { clockTime, counted } from './wording.ts';
import { spanOf, useZoom, type Zoom } from './zoom.tsx';

const { blue, green, orange, red, grey } = HUES;
const JOB_COLOURS: Record<JobState, string> = { waiting: grey, running: green, sleeping: orange, switching: blue };
const PAGE_SIZES = [25, 100, 400];

const CHARTS: Record<string, readonly (readonly [gauge: Gauge, name: string, colour: string])[]> = {
  'CPU, in cores': [
    ['cpuPowered', 'powered', grey],
    ['cpuDemand', 'in demand', orange],
    ['cpuUsed', 'used', blue],
  ],
  'Memory, in GiB': [
    ['memoryPoweredMiB', 'powered', grey],
    ['memoryUsedMiB', 'used', blue],
  ],
  Hosts: [
    ['hostsPowered', 'powered', grey],
    ['hostsOverloaded', 'overloaded', red],
  ],
  Jobs: [
    ['jobsWaiting', 'waiting', grey],
    ['jobsRunning', 'running', green],
    ['jobsSleeping', 'sleeping', orange],
  ],
};

function jobRow({ name, summary, spans, unmet }: GanttJob): Row {
  const bars = spans.map(([kind, from, to]) => ({
    kind,
    from,
    to,
    tooltip: () => [name, summary, `${kind} from ${clockTime(from)} to ${clockTime(to)}`],
  }));
  return { name: unmet ? `${name} (${unmet.outcome})` : name, bars };
}

function Jobs({ jobs, zoom }: { readonly jobs: readonly GanttJob[]; readonly zoom: Zoom }): VNode {
  const [search, setSearch] = useState('');
  const [size, setSize] = useState(PAGE_SIZES[0]);
  const found = useMemo(() => new Search(search).among(jobs, ({ name }) => [name]), [jobs, search]);
  const [shown, pager] = usePage(found, size, search);
  // A few jobs of a long trace would be specks on the whole run's axis.
  const fitted = spanOf(shown, ({ spans }) => spans.map(([, from, to]) => [from, to]));
  const view = zoom.chosen || shown.length === jobs.length ? zoom : { ...zoom, shown: fitted };
  return (
    <div>
      {jobs.length > PAGE_SIZES[0] && (
        <nav class="tools">
          <SearchBox label="Find a job" value={search} onChange={setSearch} />
          <select aria-label="Jobs on a page" onChange={(event) => setSize(Number(event.currentTarget.value))}>
            {PAGE_SIZES.map((count) => (
              <option key={count} value={count}>
                {count} at a time
              </option>
            ))}
          </select>
          {pager}
        </nav>
      )}
      {shown.length === 0 ? (
        <p class="quiet">No job matches.</p>
      ) : (
        <Gantt title="Each job" items={shown} rowOf={jobRow} colours={JOB_COLOURS} timeText={clockTime} zoom={view} />
      )}
    </div>
  );
}

const UNMET_COLUMNS: readonly Column<GanttJob>[] = [
  ['Job', ({ name }) => name],
  ['Outcome', ({ unmet }) => unmet!.outcome],
  ['Why', ({ unmet }) => unmet!.reason],
];

function NotCompleted({ run: { jobs, unusableRecords } }: { readonly run: RunPicture }): VNode | null {
  const left = useMemo(() => jobs.filter(({ unmet }) => unmet), [jobs]);
  const [shown, pager] = usePage(left, 10);
  if (left.length + unusableRecords === 0) return null;
  return (
    <div>
      <h3>Not completed</h3>
      {pager}
      <Table label="Not completed" columns={UNMET_COLUMNS} items={shown} keyOf={({ name }) => name} />
      {unusableRecords > 0 && <p>Skipped: {counted(unusableRecords, 'record')} of the trace with no job that ran.</p>}
    </div>
  );
}

function Switches({ run: { switches, contextSwitches } }: { readonly run: RunPicture }): VNode {
  const sizes = switches.map(({ picture }) => picture.actions.length);
  const [chosen, choose] = useState(sizes.indexOf(Math.max(...sizes)));
  return (
    <div>
      <h3>Context switches</h3>
      <label class="tools">
        {switches.length < contextSwitches ? `The ${switches.length} largest of ${contextSwitches}` : 'Show'}{' '}
        <select value={chosen} onChange={(event) => choose(Number(event.currentTarget.value))}>
          {switches.map(({ label }, index) => (
            <option key={index} value={index}>
              {label}
            </option>
          ))}
        </select>
      </label>
      <p class="printed">
        One of {contextSwitches}: {switches[chosen].label}
      </p>
      <Plan key={chosen} picture={switches[chosen].picture} />
    </div>
  );
}

export function Run({ run }: { readonly run: RunPicture }): VNode {
  const zoom = useZoom(spanOfRuns([run]));
  return (
    <div>
      {run.jobs.length > 0 && <Jobs jobs={run.jobs} zoom={zoom} />}
      <NotCompleted run={run} />
      <div class="pair">
        {Object.entries(CHARTS).map(([title, lines]) => (
          <Gauges
            key={title}
            title={title}
            lines={lines.map(([gauge, name, colour]) => ({ run, gauge, name, colour }))}
            zoom={zoom}
          />
        ))}
      </div>
      {run.switches.length > 0 && <Switches run={run} />}
    </div>
  );
}
