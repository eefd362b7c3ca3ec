import { CustomChart, LineChart } from 'echarts/charts';
import { DataZoomComponent, GridComponent, LegendComponent, TooltipComponent } from 'echarts/components';
import { type ECharts, type EChartsCoreOption, init, use as register } from 'echarts/core';
import { SVGRenderer } from 'echarts/renderers';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';

register([CustomChart, LineChart, DataZoomComponent, GridComponent, LegendComponent, TooltipComponent, SVGRenderer]);

/** A tooltip given as an element, since the library would read a string as HTML. */
export function tooltipOf(lines: readonly (string | undefined)[]): HTMLElement {
  const element = document.createElement('div');
  element.className = 'tooltip';
  element.textContent = lines.filter(Boolean).join('\n');
  return element;
}

interface ChartProps {
  readonly label: string;
  readonly height: number;
  /** A new option is merged into the last, so the user's zoom survives. Give the chart a new `key` to start afresh. */
  readonly option: EChartsCoreOption;
}

export function Chart({ label, height, option }: ChartProps): VNode {
  const element = useRef<HTMLDivElement>(null);
  const chart = useRef<ECharts | undefined>(undefined);
  useEffect(() => {
    const instance = (chart.current = init(element.current, undefined, { renderer: 'svg' }));
    const observer = new ResizeObserver(() => instance.resize());
    observer.observe(element.current!);
    return () => {
      observer.disconnect();
      instance.dispose();
    };
  }, []);
  useEffect(() => chart.current!.setOption({ animation: false, ...option }), [option]);
  return <div ref={element} class="chart" role="img" aria-label={label} style={{ height: `${height}px` }} />;
}
