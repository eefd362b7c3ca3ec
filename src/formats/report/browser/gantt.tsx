import type { CustomSeriesRenderItem } from 'echarts';
import type { VNode } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import { Chart, tooltipOf } from './chart.tsx';

const ROW_PIXELS = 24;
const VISIBLE_ROWS = 25;

export interface Bar {
  readonly row: number;
  readonly from: number;
  readonly to: number;
  readonly colour: string;
  /** The share that is drawn solid. Default: all. */
  readonly filled?: number;
  /** The bars that it waits for. */
  readonly after?: readonly number[];
  readonly tooltip: () => readonly (string | undefined)[];
}

interface GanttProps {
  readonly label: string;
  readonly rows: readonly string[];
  readonly bars: readonly Bar[];
  readonly timeText: (seconds: number) => string;
}

function drawBars(bars: readonly Bar[]): CustomSeriesRenderItem {
  return ({ dataIndex }, api) => {
    const { row, from, to, colour, filled = 1 } = bars[dataIndex];
    const [[x, middle], [end]] = [api.coord([from, row]), api.coord([to, row])];
    const shape = { x, y: middle - 7, width: Math.max(end - x, 2), height: 14, r: 2 };
    return {
      type: 'group',
      children: [
        { type: 'rect', shape, style: { fill: colour, opacity: 0.3 } },
        { type: 'rect', shape: { ...shape, width: shape.width * filled }, style: { fill: colour } },
      ],
    };
  };
}

/** From the end of each bar that it waits for, along that bar's row, and down to its own start. */
function drawLinks(bars: readonly Bar[]): CustomSeriesRenderItem {
  return ({ dataIndex }, api) => {
    const { row, from, after = [] } = bars[dataIndex];
    const [x, y] = api.coord([from, row]);
    const links = after.map((index) => {
      const origin = api.coord([bars[index].to, bars[index].row]);
      const shape = { points: [origin, [x, origin[1]], [x, y]] };
      return { type: 'polyline' as const, shape, style: { stroke: '#3c4657', fill: 'none', opacity: 0.6 } };
    });
    const dot = { type: 'circle' as const, shape: { cx: x, cy: y, r: 3 }, style: { fill: '#3c4657' } };
    return { type: 'group', children: links.length > 0 ? [...links, dot] : [] };
  };
}

function ganttOption({ rows, bars, timeText }: GanttProps, isFirst: boolean) {
  const scrolls = rows.length > VISIBLE_ROWS;
  const series = {
    type: 'custom',
    clip: true,
    progressive: 0,
    encode: { x: [1, 2], y: 0 },
    data: bars.map(({ row, from, to }) => [row, from, to]),
  };
  const window = { yAxisIndex: 0, maxValueSpan: 400, ...(isFirst && { startValue: 0, endValue: VISIBLE_ROWS - 1 }) };
  return {
    grid: { left: 8, right: scrolls ? 56 : 32, top: 8, bottom: 8, containLabel: true },
    tooltip: {
      confine: true,
      formatter: ({ dataIndex }: { dataIndex: number }) => tooltipOf(bars[dataIndex].tooltip()),
    },
    xAxis: {
      type: 'value',
      min: scrolls ? 'dataMin' : 0,
      minInterval: 1,
      axisLabel: { formatter: timeText, hideOverlap: true },
    },
    yAxis: { type: 'category', inverse: true, data: rows, axisLabel: { width: 260, overflow: 'truncate' } },
    dataZoom: scrolls
      ? [{ type: 'slider', right: 8, width: 16, showDetail: false, showDataShadow: false, ...window }]
      : [],
    series: [
      { ...series, renderItem: drawBars(bars) },
      { ...series, renderItem: drawLinks(bars), silent: true, z: 3 },
    ],
  };
}

/** Only the rows in view are drawn, so any number of them will do. */
export function Gantt(props: GanttProps): VNode {
  // Only the first option says which rows are in view, so that live progress does not scroll the chart back.
  const draws = useRef(0);
  const option = useMemo(() => ganttOption(props, draws.current++ === 0), [props.rows, props.bars]);
  const height = 40 + ROW_PIXELS * Math.min(props.rows.length, VISIBLE_ROWS);
  return <Chart label={props.label} height={height} option={option} />;
}

export function Legend({ colours }: { readonly colours: readonly (readonly [string, string])[] }): VNode {
  return (
    <p class="legend">
      {colours.map(([name, colour]) => (
        <span key={name}>
          <i style={{ background: colour }} /> {name}
        </span>
      ))}
    </p>
  );
}
