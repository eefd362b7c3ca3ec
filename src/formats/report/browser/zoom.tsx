import type { ECharts } from 'echarts/core';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';

export type Span = readonly [fromSeconds: number, toSeconds: number];

const LEAST_SECONDS = 2;
const LEAST_DRAG_PIXELS = 8;

/** The stretch of time that one or more charts show. */
export interface Zoom {
  /** Absent while each shows all that it has. */
  readonly chosen?: Span;
  readonly shown: Span;
  readonly choose: (span?: Span) => void;
}

/** `whole` is what the charts have to show. */
export function useZoom([first, last]: Span): Zoom {
  const [chosen, setChosen] = useState<Span>();
  const choose = (span?: Span): void => {
    const length = span ? Math.max(LEAST_SECONDS, Math.ceil(span[1] - span[0])) : Infinity;
    if (!span || length >= last - first) return setChosen(undefined);
    const from = Math.floor(Math.max(first, Math.min(span[0], last - length)));
    setChosen([from, from + length]);
  };
  return { chosen, shown: chosen ?? [first, last], choose };
}

export function ZoomButtons({ zoom: { chosen, shown, choose } }: { readonly zoom: Zoom }): VNode {
  const [from, to] = shown;
  const step = (to - from) / 2;
  const buttons: [label: string, sign: string, span?: Span][] = [
    ['Zoom in', '+', [from + step / 2, to - step / 2]],
    ['Zoom out', '−', [from - step, to + step]],
    ['Earlier', '←', [from - step, to - step]],
    ['Later', '→', [from + step, to + step]],
    ['All the time', 'All'],
  ];
  return (
    <>
      {buttons.map(([label, sign, span], index) => (
        <button
          key={label}
          title={label}
          aria-label={label}
          aria-disabled={index > 0 && !chosen}
          onClick={() => choose(span)}
        >
          {sign}
        </button>
      ))}
    </>
  );
}

type PointerHandlers = Partial<Record<`onPointer${'Down' | 'Move' | 'Up' | 'Cancel'}`, (event: PointerEvent) => void>>;

/** The handlers for a chart's box, and the mark of what is being dragged over. */
export function useDragToZoom(chart: { readonly current?: ECharts }, zoom?: Zoom): [PointerHandlers, VNode?] {
  const [drag, setDrag] = useState<readonly [start: number, end: number]>();
  if (!zoom) return [{}];
  const boxOf = (event: PointerEvent): Element => event.currentTarget as Element;
  const xOf = (event: PointerEvent): number => event.clientX - boxOf(event).getBoundingClientRect().left;
  const handlers: PointerHandlers = {
    onPointerDown: (event) => event.button === 0 && setDrag([xOf(event), xOf(event)]),
    onPointerMove(event) {
      if (!drag) return;
      boxOf(event).setPointerCapture(event.pointerId);
      setDrag([drag[0], xOf(event)]);
    },
    onPointerUp(event) {
      setDrag(undefined);
      if (!drag || Math.abs(xOf(event) - drag[0]) < LEAST_DRAG_PIXELS) return;
      const times = [drag[0], xOf(event)].map((x) => chart.current!.convertFromPixel({ xAxisIndex: 0 }, x));
      zoom.choose([Math.min(...times), Math.max(...times)]);
    },
    onPointerCancel: () => setDrag(undefined),
  };
  return [
    handlers,
    drag && <i style={{ left: `${Math.min(...drag)}px`, width: `${Math.abs(drag[1] - drag[0])}px` }} />,
  ];
}

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400];

/** Its ticks fall on round minutes, hours and days. */
export function timeAxis([min, max]: Span, width: number, timeText: (seconds: number) => string): object {
  const least = (max - min) / Math.max(3, width / 80);
  const step = TICK_SECONDS.find((seconds) => seconds >= least) ?? 86_400 * Math.ceil(least / 86_400);
  const customValues: number[] = [];
  for (let time = step * Math.ceil(min / step); time <= max; time += step) customValues.push(time);
  return {
    type: 'value',
    min,
    max,
    splitLine: { show: false },
    axisLine: { onZero: false },
    axisTick: { show: true, customValues },
    axisLabel: { formatter: timeText, customValues },
  };
}

/** From the first start to the last end. */
export function spanOf<T>(items: readonly T[], spansOf: (item: T) => readonly Span[]): Span {
  let [first, last] = [Infinity, 0];
  for (const [from, to] of items.flatMap(spansOf)) [first, last] = [Math.min(first, from), Math.max(last, to)];
  return first === Infinity ? [0, 1] : [first, Math.max(last, first + 1)];
}
