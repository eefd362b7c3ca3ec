import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

export interface Gain {
  readonly seconds: number;
  readonly stage: string;
  readonly score?: number;
  /** Null once the goal is proved impossible. */
  readonly lowerBound?: number | null;
}

export interface Measurement {
  /** Null when the process was killed. */
  readonly status: number | null;
  readonly seconds: number;
  /** Of the process and its descendants together. Absent where there is no /proc. */
  readonly peakMiB?: number;
  /** The JSON lines on its standard error, timed from outside as they came. */
  readonly progress: readonly Gain[];
  /** The other lines. */
  readonly messages: readonly string[];
}

const SAMPLE_MS = 20;

function treePeakKiB(pid: number): number {
  try {
    const own = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0);
    const children = readdirSync(`/proc/${pid}/task`).flatMap(
      (thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').match(/\d+/g) ?? [],
    );
    return children.reduce((sum, child) => sum + treePeakKiB(Number(child)), own);
  } catch {
    // It has just ended.
    return 0;
  }
}

/** Runs a whole process, with its standard output going to a file. */
export async function measure(
  [program, ...args]: readonly string[],
  outputPath: string,
  killAfterMs: number,
): Promise<Measurement> {
  const output = openSync(outputPath, 'w');
  const startMs = performance.now();
  const child = spawn(program, args, {
    stdio: ['ignore', output, 'pipe'],
    timeout: Math.ceil(killAfterMs),
    killSignal: 'SIGKILL',
  });
  closeSync(output);
  const elapsed = (): number => (performance.now() - startMs) / 1000;
  const progress: Gain[] = [];
  const messages: string[] = [];
  createInterface(child.stderr!).on('line', (line) => {
    if (/^\{.*\}$/.test(line)) progress.push({ seconds: elapsed(), ...(JSON.parse(line) as Omit<Gain, 'seconds'>) });
    else messages.push(line);
  });
  let peakKiB = 0;
  const sampler = setInterval(() => (peakKiB = Math.max(peakKiB, treePeakKiB(child.pid!))), SAMPLE_MS);
  try {
    await once(child, 'close');
    return {
      status: child.exitCode,
      seconds: elapsed(),
      peakMiB: peakKiB > 0 ? peakKiB / 1024 : undefined,
      progress,
      messages,
    };
  } finally {
    clearInterval(sampler);
  }
}
