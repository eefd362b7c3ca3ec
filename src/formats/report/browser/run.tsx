import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Gauge, JobState, RunPicture } from '../data.ts';
import { Chart, tooltipOf } from './chart.tsx';
import { type Bar, Gantt, Legend } from './gantt.tsx';
import { Plan } from './plan.tsx';
import { clockTime, rounded } from './wording.ts';

const [BLUE, GREEN, ORANGE, RED, GREY] = ['#2f6fdd', '#1d9a6c', '#e08a1e', '#c8453b', '#aab2bf'];
const JOB_COLOURS: Record<JobState, string> = { waiting: GREY, running: GREEN, sleeping: ORANGE, switching: BLUE };

type Line = readonly [gauge: Gauge, name: string, colour: string];

const CHARTS: Record<string, readonly Line[]> = {
  'CPU, in cores': [
    ['cpuPowered', 'powered', GREY],
    ['cpuDemand', 'in demand', ORANGE],
    ['cpuUsed', 'used', BLUE],
  ],
  'Memory, in GiB': [
    ['memoryPoweredMiB', 'powered', GREY],
    ['memoryUsedMiB', 'used', BLUE],
  ],
  Hosts: [
    ['hostsPowered', 'powered', GREY],
    ['hostsOverloaded', 'overloaded', RED],
  ],
  Jobs: [
    ['jobsWaiting', 'waiting', GREY],
    ['jobsRunning', 'running', GREEN],
    ['jobsSleeping', 'sleeping', ORANGE],
  ],
};

function gaugeOption({ seconds, gauges }: RunPicture, lines: readonly Line[]) {
  const describe = (points: { seriesName: string; value: [number, number] }[]): HTMLElement =>
    tooltipOf([
      clockTime(points[0].value[0]),
      ...points.map((point) => `${point.seriesName}: ${rounded(point.value[1])}`),
    ]);
  return {
    grid: { left: 8, right: 32, top: 32, bottom: 8, containLabel: true },
    legend: { top: 0, right: 24, icon: 'rect', itemWidth: 12, itemHeight: 4 },
    tooltip: { trigger: 'axis', confine: true, formatter: describe },
    xAxis: {
      type: 'value',
      max: 'dataMax',
      splitLine: { show: false },
      axisLabel: { formatter: clockTime, hideOverlap: true },
    },
    yAxis: { type: 'value', minInterval: 1, splitNumber: 3, axisLabel: { formatter: rounded } },
    series: lines.map(([gauge, name, color]) => ({
      type: 'line',
      name,
      color,
      step: 'end',
      showSymbol: false,
      lineStyle: { width: 1.5 },
      data: seconds.map((time, index) => [
        time,
        (gauges[gauge][index] ?? gauges[gauge].at(-1)) / (gauge.endsWith('MiB') ? 1024 : 1),
      ]),
    })),
  };
}

function jobBars({ jobs }: RunPicture): Bar[] {
  return jobs.flatMap(({ name, summary, spans }, row) =>
    spans.map(([state, from, to]) => ({
      row,
      from,
      to,
      colour: JOB_COLOURS[state],
      tooltip: () => [name, summary, `${state} from ${clockTime(from)} to ${clockTime(to)}`],
    })),
  );
}

function Switches({ run: { switches, contextSwitches } }: { readonly run: RunPicture }): VNode {
  const sizes = switches.map(({ picture }) => picture.actions.length);
  const [chosen, choose] = useState(sizes.indexOf(Math.max(...sizes)));
  return (
    <div>
      <h3>Context switches</h3>
      <label>
        {switches.length < contextSwitches ? `The ${switches.length} largest of ${contextSwitches}` : 'Show'}{' '}
        <select value={chosen} onChange={(event) => choose(Number(event.currentTarget.value))}>
          {switches.map(({ label }, index) => (
            <option key={index} value={index}>
              {label}
            </option>
          ))}
        </select>
      </label>
      <Plan key={chosen} picture={switches[chosen].picture} />
    </div>
  );
}

export function Run({ run }: { readonly run: RunPicture }): VNode {
  const [rows, bars] = useMemo(() => [run.jobs.map(({ name }) => name), jobBars(run)], [run]);
  return (
    <div>
      {rows.length > 0 && (
        <div>
          <h3>Each job</h3>
          <Legend colours={Object.entries(JOB_COLOURS)} />
          <Gantt label="Jobs over time" rows={rows} bars={bars} timeText={clockTime} />
        </div>
      )}
      <div class="pair">
        {Object.entries(CHARTS).map(([title, lines]) => (
          <div key={title}>
            <h3>{title}</h3>
            <Chart label={title} height={190} option={gaugeOption(run, lines)} />
          </div>
        ))}
      </div>
      {run.switches.length > 0 && <Switches run={run} />}
    </div>
  );
}
