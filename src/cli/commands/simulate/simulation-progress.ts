import type { SimulationProgress } from '../../../simulator/simulate.ts';
import { clockTime } from '../../results/figures.ts';
import { printable } from '../../terminal.ts';

const CLEAR_LINE = '\r\u001b[K';

/** One line that is redrawn on a terminal. A log gets a new line now and then. A short run shows nothing. */
export function showSimulationProgress(): {
  update: (progress: SimulationProgress, run?: string) => void;
  end: () => void;
} {
  const redraws = process.stderr.isTTY && process.env.TERM !== 'dumb';
  const everyMs = redraws ? 250 : 10_000;
  let nextMs = performance.now() + everyMs;
  return {
    update({ simulatedSeconds, jobsEnded, fraction }, run) {
      if (performance.now() < nextMs) return;
      nextMs = performance.now() + everyMs;
      const jobs = jobsEnded > 0 ? `, ${jobsEnded} jobs ended` : '';
      const line = `Simulating${run ? ` ${printable(run)}` : ''}: ${Math.floor(100 * fraction)}%, at ${clockTime(simulatedSeconds)}${jobs}`;
      process.stderr.write(redraws ? CLEAR_LINE + line : `${line}\n`);
    },
    end() {
      if (redraws) process.stderr.write(CLEAR_LINE);
    },
  };
}
