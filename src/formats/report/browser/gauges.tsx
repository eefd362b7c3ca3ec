import type { VNode } from 'preact';
import type { Gauge, RunPicture } from '../data.ts';
import { Chart, type Draw, tooltipOf } from './chart.tsx';
import { clockTime, rounded } from './wording.ts';
import { type Span, spanOf, timeAxis, type Zoom } from './zoom.tsx';

export interface Line {
  readonly name: string;
  readonly colour: string;
  readonly run: RunPicture;
  readonly gauge: Gauge;
}

const valueAt = ({ run: { gauges }, gauge }: Line, index: number): number =>
  (gauges[gauge][index] ?? gauges[gauge].at(-1) ?? 0) / (gauge.endsWith('MiB') ? 1024 : 1);

/** Runs have their own sample times, so the library would name only the line whose sample is nearest. */
function describe(lines: readonly Line[], time: number): HTMLElement {
  const values = lines.map((line) => {
    const { seconds } = line.run;
    if (time > seconds.at(-1)!) return `${line.name}: ended`;
    return `${line.name}: ${rounded(
      valueAt(
        line,
        seconds.findLastIndex((from) => from <= time),
      ),
    )}`;
  });
  return tooltipOf([clockTime(time), ...values]);
}

interface GaugesProps {
  readonly title: string;
  readonly lines: readonly Line[];
  readonly zoom: Zoom;
}

/** Gauges over time, of one run or of several. Memory is in GiB. */
export function Gauges({ title, lines, zoom }: GaugesProps): VNode {
  const draw: Draw = (width) => ({
    plotHeight: 170,
    legend: lines.map(({ name }) => name),
    option: {
      tooltip: { trigger: 'axis', formatter: ([{ axisValue }]: { axisValue: number }[]) => describe(lines, axisValue) },
      xAxis: timeAxis(zoom.shown, width, clockTime),
      yAxis: {
        type: 'value',
        minInterval: 1,
        splitNumber: 3,
        axisLine: { show: false },
        axisTick: { show: false },
        axisLabel: { formatter: rounded },
      },
      series: lines.map((line) => ({
        type: 'line',
        name: line.name,
        color: line.colour,
        step: 'end',
        showSymbol: false,
        lineStyle: { width: 1.5 },
        data: line.run.seconds.map((time, index) => [time, valueAt(line, index)]),
      })),
    },
  });
  return <Chart title={title} draw={draw} zoom={zoom} />;
}

export const spanOfRuns = (runs: readonly RunPicture[]): Span =>
  spanOf(runs, ({ seconds }) => [[seconds[0], seconds.at(-1)!]]);
