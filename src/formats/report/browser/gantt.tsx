import type { CustomSeriesRenderItem } from 'echarts';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { range } from '../../../core/collections.ts';
import { Chart, type Draw, LETTER_PIXELS, tooltipOf } from './chart.tsx';
import { shortened } from './labels.ts';
import { useMedium } from './medium.ts';
import { HUES, type Palette } from './palette.ts';
import { rounded } from './wording.ts';
import { type Span, timeAxis, type Zoom } from './zoom.tsx';

const ROW_PIXELS = 24;
/** More rows than fit in this are drawn thinner. */
const MOST_PIXELS = 840;
const ROWS_PER_SHEET = MOST_PIXELS / ROW_PIXELS;
const MOST_SHEETS = 30;

export interface Bar {
  readonly from: number;
  readonly to: number;
  /** A key of the chart's colours. */
  readonly kind: string;
  /** The share that is drawn solid. Default: all. */
  readonly filled?: number;
  readonly isFailed?: boolean;
  readonly tooltip: () => readonly (string | undefined)[];
}

export interface Row {
  readonly name: string;
  readonly bars: readonly Bar[];
}

interface GanttProps<T> {
  readonly title: string;
  readonly items: readonly T[];
  readonly rowOf: (item: T) => Row;
  readonly waitsFor?: (item: T, other: T) => boolean;
  readonly colours: Readonly<Record<string, string>>;
  readonly timeText: (seconds: number) => string;
  readonly zoom: Zoom;
}

type PlacedBar = Bar & { readonly row: number; readonly colour: string };

function drawBars(bars: readonly PlacedBar[], height: number): CustomSeriesRenderItem {
  return ({ dataIndex }, api) => {
    const { row, from, to, colour, filled = 1, isFailed } = bars[dataIndex];
    const [[x, middle], [end]] = [api.coord([from, row]), api.coord([to, row])];
    const shape = { x, y: middle - height / 2, width: Math.max(end - x, 2), height };
    const outline = { type: 'rect' as const, shape, style: { fill: 'none', stroke: HUES.red, lineWidth: 2 } };
    return {
      type: 'group',
      children: [
        ...(filled < 1 ? [{ type: 'rect' as const, shape, style: { fill: colour, opacity: 0.3 } }] : []),
        { type: 'rect', shape: { ...shape, width: shape.width * filled }, style: { fill: colour } },
        ...(isFailed ? [outline] : []),
      ],
    };
  };
}

/** From the end of each row that it waits for, along that row, and down to its own start. */
function drawLinks(rows: readonly Row[], awaited: readonly number[][], { ink }: Palette): CustomSeriesRenderItem {
  return ({ dataIndex }, api) => {
    const [x, y] = api.coord([rows[dataIndex].bars[0].from, dataIndex]);
    const links = awaited[dataIndex].map((row) => {
      const origin = api.coord([rows[row].bars.at(-1)!.to, row]);
      const shape = { points: [origin, [x, origin[1]], [x, y]] };
      return { type: 'polyline' as const, shape, style: { stroke: ink, fill: 'none', opacity: 0.5 } };
    });
    const dot = { type: 'circle' as const, shape: { cx: x, cy: y, r: 3 }, style: { fill: ink } };
    return { type: 'group', children: links.length > 0 ? [...links, dot] : [] };
  };
}

function ganttDrawing<T>({ items, rowOf, waitsFor, colours, timeText }: GanttProps<T>, span: Span): Draw {
  const rows = items.map(rowOf);
  const bars = rows.flatMap((each, row) => each.bars.map((bar) => ({ ...bar, row, colour: colours[bar.kind] })));
  const legend = Object.keys(colours).filter((name) => bars.some(({ kind }) => kind === name));
  const awaited = waitsFor && items.map((item) => range(items.length).filter((row) => waitsFor(item, items[row])));
  const rowPixels = Math.min(ROW_PIXELS, MOST_PIXELS / rows.length);
  const custom = { type: 'custom', clip: true, progressive: 0, encode: { x: 0, y: 1 } };
  return (width, palette) => ({
    plotHeight: 28 + rowPixels * rows.length,
    legend,
    option: {
      tooltip: { formatter: ({ dataIndex }: { dataIndex: number }) => tooltipOf(bars[dataIndex].tooltip()) },
      xAxis: timeAxis(span, 0.75 * width, timeText),
      yAxis: {
        type: 'category',
        inverse: true,
        axisLine: { onZero: false },
        data: shortened(
          rows.map(({ name }) => name),
          Math.floor(Math.min(280, 0.4 * width) / LETTER_PIXELS),
        ),
      },
      series: [
        { ...custom, data: bars.map(({ from, row }) => [from, row]), renderItem: drawBars(bars, 0.6 * rowPixels) },
        ...(awaited
          ? [
              {
                ...custom,
                data: rows.map((_, row) => [0, row]),
                renderItem: drawLinks(rows, awaited, palette),
                silent: true,
                z: 3,
              },
            ]
          : []),
        ...legend.map((name) => ({ type: 'line', name, color: colours[name], data: [] })),
      ],
    },
  });
}

function Sheet<T>(props: GanttProps<T>): VNode {
  const { title, items, zoom } = props;
  const draw = useMemo(() => ganttDrawing(props, zoom.shown), [items, ...zoom.shown]);
  return <Chart title={title} draw={draw} zoom={zoom} />;
}

/** A row for each item. On paper it is cut into charts that each fit a sheet. */
export function Gantt<T>(props: GanttProps<T>): VNode {
  const { title, items } = props;
  const isPaper = useMedium() === 'paper';
  if (!isPaper || items.length <= ROWS_PER_SHEET) return <Sheet {...props} />;
  const sheets = Math.ceil(items.length / ROWS_PER_SHEET);
  const printed = Math.min(sheets, MOST_SHEETS);
  return (
    <div>
      {range(printed).map((sheet) => (
        <Sheet
          key={sheet}
          {...props}
          title={`${title}, part ${sheet + 1} of ${sheets}`}
          items={items.slice(sheet * ROWS_PER_SHEET, (sheet + 1) * ROWS_PER_SHEET)}
        />
      ))}
      {printed < sheets && (
        <p class="warning">
          Only the first {rounded(printed * ROWS_PER_SHEET)} of {rounded(items.length)} rows are drawn on paper.
        </p>
      )}
    </div>
  );
}
