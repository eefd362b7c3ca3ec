import type { Objective } from '../../../core/plan.ts';
import type { Progress } from '../../../planner/options.ts';
import { SCORE_PER_POINT } from '../../../core/balance.ts';
import { formatGap } from './plan-text.ts';

export type ProgressStyle = 'auto' | 'json' | 'none';

export interface ProgressDisplay {
  readonly update: (progress: Progress) => void;
  readonly end: () => void;
}

/** A solve that ends sooner shows nothing. */
const QUIET_MS = 300;
const REDRAW_MS = 100;
const CLEAR_LINE = '\r\u001b[K';

export function showProgress(style: ProgressStyle, objective: Objective): ProgressDisplay {
  if (style === 'json') return { update: printJsonLine, end: () => {} };
  if (style === 'auto' && process.stderr.isTTY && process.env.TERM !== 'dumb') return statusLine(objective);
  return { update: () => {}, end: () => {} };
}

function printJsonLine(progress: Progress): void {
  process.stderr.write(`${JSON.stringify({ elapsedMs: Math.round(performance.now()), ...progress })}\n`);
}

function statusLine(objective: Objective): ProgressDisplay {
  let latest: Partial<Progress> = {};
  let nextDrawMs = performance.now() + QUIET_MS;
  const draw = (): void => {
    const nowMs = performance.now();
    if (nowMs < nextDrawMs) return;
    nextDrawMs = nowMs + REDRAW_MS / 2;
    const { score, lowerBound = 0 } = latest;
    const state =
      score === undefined
        ? `${lowerBound === Infinity ? 'impossible; finding out why' : 'no plan yet'}. Ctrl-C stops.`
        : objective === 'balance'
          ? `unevenness ${score / SCORE_PER_POINT}. Ctrl-C takes this plan.`
          : `${objective} ${score}, bound ${lowerBound}, gap ${formatGap(score, lowerBound)}. Ctrl-C takes this plan.`;
    // A line that wraps could not be erased.
    const width = (process.stderr.columns || 80) - 1;
    process.stderr.write(CLEAR_LINE + `Planning ${(nowMs / 1000).toFixed(1)}s: ${state}`.slice(0, width));
  };
  const timer = setInterval(draw, REDRAW_MS);
  return {
    update(progress) {
      latest = progress;
      draw();
    },
    end() {
      clearInterval(timer);
      process.stderr.write(CLEAR_LINE);
    },
  };
}
