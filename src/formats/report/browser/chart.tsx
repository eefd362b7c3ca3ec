import { CustomChart, LineChart } from 'echarts/charts';
import { GridComponent, LegendComponent, TooltipComponent } from 'echarts/components';
import { type ECharts, type EChartsCoreOption, init, use as register, util } from 'echarts/core';
import { SVGRenderer } from 'echarts/renderers';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useMedium } from './medium.ts';
import { DARK, LIGHT, type Palette } from './palette.ts';
import { saveChart } from './save-chart.ts';
import { useDragToZoom, type Zoom, ZoomButtons } from './zoom.tsx';

register([CustomChart, LineChart, GridComponent, LegendComponent, TooltipComponent, SVGRenderer]);

const SAVED_WIDTH = 960;
/** A generous guess, for laying out text before it is drawn. */
export const LETTER_PIXELS = 7;

/** A tooltip given as an element, since the library would read a string as HTML. */
export function tooltipOf(lines: readonly (string | undefined)[]): HTMLElement {
  const element = document.createElement('div');
  element.className = 'tooltip';
  element.textContent = lines.filter(Boolean).join('\n');
  return element;
}

/** A chart at one width. The colours of its text and axes, and its legend, are added to the option. */
export interface Drawing {
  readonly plotHeight: number;
  readonly legend?: readonly string[];
  readonly option: EChartsCoreOption;
}

export type Draw = (width: number, palette: Palette) => Drawing;

function legendHeight(names: readonly string[], width: number): number {
  let [lines, left] = [0, 0];
  for (const name of names) {
    const needed = 28 + LETTER_PIXELS * name.length;
    if (needed > left) [lines, left] = [lines + 1, width];
    left -= needed;
  }
  return 22 * lines;
}

function paint(chart: ECharts, draw: Draw, width: number, palette: Palette): number {
  const { ink, quiet, line, card } = palette;
  const { plotHeight, legend = [], option } = draw(width, palette);
  const top = 10 + legendHeight(legend, width);
  const axis = {
    axisLabel: { color: quiet, hideOverlap: true },
    axisLine: { lineStyle: { color: quiet } },
    splitLine: { lineStyle: { color: line } },
  };
  const baseOption = {
    animation: false,
    backgroundColor: card,
    grid: { left: 4, right: 16, top, bottom: 4 },
    legend: {
      show: legend.length > 0,
      data: legend,
      top: 0,
      left: 0,
      icon: 'roundRect',
      itemWidth: 10,
      itemHeight: 10,
      selectedMode: false,
      textStyle: { color: ink },
    },
    tooltip: { confine: true, backgroundColor: card, borderColor: line, textStyle: { color: ink } },
    xAxis: axis,
    yAxis: structuredClone(axis),
  };
  chart.resize({ width, height: top + plotHeight });
  chart.setOption(util.merge(baseOption, option, true) as EChartsCoreOption, { notMerge: true });
  return top + plotHeight;
}

/** Light, and of one width, whatever the screen: it is meant for a document. */
function svgOf(draw: Draw): string {
  const chart = init(null, undefined, { renderer: 'svg', ssr: true, width: SAVED_WIDTH, height: 1 });
  paint(chart, draw, SAVED_WIDTH, LIGHT);
  const svg = chart.renderToSVGString();
  chart.dispose();
  return svg;
}

interface ChartProps {
  readonly title: string;
  readonly draw: Draw;
  /** For a chart whose horizontal axis is time. */
  readonly zoom?: Zoom;
}

export function Chart({ title, draw, zoom }: ChartProps): VNode {
  const element = useRef<HTMLDivElement>(null);
  const chart = useRef<ECharts | undefined>(undefined);
  const [measuredWidth, setWidth] = useState(0);
  const medium = useMedium();
  const [dragHandlers, selection] = useDragToZoom(chart, zoom);
  useLayoutEffect(() => {
    const instance = (chart.current = init(element.current, undefined, { renderer: 'svg', height: 1 }));
    const observer = new ResizeObserver(([{ contentRect }]) => setWidth(contentRect.width));
    observer.observe(element.current!);
    return () => {
      observer.disconnect();
      instance.dispose();
    };
  }, []);
  useLayoutEffect(() => {
    const { clientWidth, style } = element.current!;
    style.height = `${paint(chart.current!, draw, clientWidth, medium === 'dark' ? DARK : LIGHT)}px`;
  }, [draw, measuredWidth, medium]);
  return (
    <figure aria-label={title}>
      <header>
        <h3>{title}</h3>
        <nav class="tools">
          {zoom && <ZoomButtons zoom={zoom} />}
          {(['svg', 'png'] as const).map((format) => (
            <button key={format} title="Save the chart" onClick={() => void saveChart(title, format, svgOf(draw))}>
              {format.toUpperCase()}
            </button>
          ))}
        </nav>
      </header>
      <div class="plot" {...dragHandlers}>
        <div ref={element} class="chart" role="img" aria-label={title} />
        {selection}
      </div>
    </figure>
  );
}
