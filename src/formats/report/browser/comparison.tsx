import type { CustomSeriesRenderItem } from 'echarts';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Gauge, MetricCell, MetricRow, Report, RunPicture } from '../data.ts';
import { Chart, type Draw, LETTER_PIXELS } from './chart.tsx';
import { Gauges, spanOfRuns } from './gauges.tsx';
import { shortened } from './labels.ts';
import { type Palette, policyColour } from './palette.ts';
import { useZoom } from './zoom.tsx';

type Metrics = NonNullable<Report['metrics']>;

const GAUGE_NAMES: Record<Gauge, string> = {
  jobsWaiting: 'Jobs waiting',
  jobsRunning: 'Jobs running',
  jobsSleeping: 'Jobs sleeping',
  cpuUsed: 'Cores used',
  cpuDemand: 'Cores in demand',
  cpuPowered: 'Cores powered',
  memoryUsedMiB: 'GiB of memory used',
  memoryPoweredMiB: 'GiB of memory powered',
  hostsPowered: 'Hosts powered',
  hostsOverloaded: 'Hosts overloaded',
};

export function Figure({ cell: { text, change, verdict } }: { readonly cell: MetricCell }): VNode {
  return (
    <>
      <span class="figure">{text}</span> <small class={`figure ${verdict ?? 'quiet'}`}>{change}</small>
    </>
  );
}

/** A tile for each of `rows`, with every policy in it. */
export function ComparedTiles({ policies, rows }: Pick<Metrics, 'policies' | 'rows'>): VNode {
  return (
    <dl class="tiles compared" aria-label="Headline">
      {rows.map(({ key, label, cells }) => (
        <div key={key}>
          <dt>{label}</dt>
          {cells.map((cell, index) => (
            <dd key={index} style={{ borderColor: policyColour(index) }}>
              {policies[index]}{' '}
              <b>
                <Figure cell={cell} />
              </b>
            </dd>
          ))}
        </div>
      ))}
    </dl>
  );
}

/** Each mean as a bar from zero, with its confidence interval, under the table's own words for it. */
function drawMeans(cells: readonly MetricCell[], { ink }: Palette): CustomSeriesRenderItem {
  return ({ dataIndex }, api) => {
    const { mean, margin, text, change } = cells[dataIndex];
    const xOf = (value: number): number => api.coord([value, dataIndex])[0];
    const [x, y] = api.coord([0, dataIndex]);
    const [middle, low, high] = [0, -1, 1].map((side) => xOf((mean ?? 0) + side * (margin ?? 0)));
    const whiskers = [low, high].flatMap((end) => [0, 14, 7].map((down) => [end, y + down]));
    whiskers.splice(3, 0, [high, y + 7]);
    return {
      type: 'group',
      children: [
        { type: 'rect', shape: { x, y, width: middle - x, height: 14 }, style: { fill: policyColour(dataIndex) } },
        { type: 'polyline', ignore: !margin, shape: { points: whiskers }, style: { stroke: ink, fill: 'none' } },
        { type: 'text', style: { x: x + 4, y: y - 15, text: change ? `${text}  (${change})` : text, fill: ink } },
      ],
    };
  };
}

function meansDrawing(policies: readonly string[], { cells }: MetricRow): Draw {
  const ends = cells.flatMap(({ mean, margin }) => [-1, 1].map((side) => (mean ?? 0) + side * (margin ?? 0)));
  return (width, palette) => ({
    plotHeight: Math.max(190, 44 * cells.length),
    option: {
      xAxis: { type: 'value', show: false, min: Math.min(0, ...ends), max: Math.max(...ends) || 1 },
      yAxis: { type: 'category', inverse: true, data: shortened(policies, Math.floor(width / 4 / LETTER_PIXELS)) },
      series: [
        {
          type: 'custom',
          silent: true,
          encode: { x: 0, y: 1 },
          data: cells.map((_, index) => [0, index]),
          renderItem: drawMeans(cells, palette),
        },
      ],
    },
  });
}

interface ChoiceProps<Key> {
  readonly label: string;
  readonly options: readonly (readonly [key: Key, name: string])[];
  readonly value: Key;
  readonly onChange: (key: Key) => void;
}

function Choice<Key extends string>({ label, options, value, onChange }: ChoiceProps<Key>): VNode {
  return (
    <label class="tools">
      {label}{' '}
      <select value={value} onChange={(event) => onChange(event.currentTarget.value as Key)}>
        {options.map(([key, name]) => (
          <option key={key} value={key}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}

interface ComparisonProps {
  readonly metrics: Metrics;
  readonly headline: readonly MetricRow[];
  readonly runs: readonly RunPicture[];
}

/** All the policies on one axis: any figure of the table, and any gauge over time. */
export function Comparison({ metrics: { policies, rows }, headline, runs }: ComparisonProps): VNode {
  const differs = ({ cells }: MetricRow): boolean => cells.some(({ text }) => text !== cells[0].text);
  const [key, chooseFigure] = useState((headline.find(differs) ?? rows[0]).key);
  const [gauge, chooseGauge] = useState<Gauge>(runs[0].jobs.length > 0 ? 'jobsWaiting' : 'hostsPowered');
  const zoom = useZoom(spanOfRuns(runs));
  const row = rows.find((each) => each.key === key)!;
  const lines = runs.map((run, index) => ({ run, gauge, name: run.policy, colour: policyColour(index) }));
  const gauges = Object.entries(GAUGE_NAMES) as [Gauge, string][];
  return (
    <section>
      <h2>Side by side</h2>
      <div class="pair">
        <div>
          <Choice
            label="Figure"
            options={rows.map((each) => [each.key, each.label])}
            value={key}
            onChange={chooseFigure}
          />
          <Chart title={`${row.label}, by policy`} draw={meansDrawing(policies, row)} />
        </div>
        <div>
          <Choice label="Over time" options={gauges} value={gauge} onChange={chooseGauge} />
          <Gauges title={`${GAUGE_NAMES[gauge]}, with seed ${runs[0].seed}`} lines={lines} zoom={zoom} />
        </div>
      </div>
    </section>
  );
}
