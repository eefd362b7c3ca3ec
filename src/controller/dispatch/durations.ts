/** Refines the duration model with measured actions. */
import type { Vm } from '../../core/cluster.ts';
import {
  DEFAULT_DURATIONS,
  type DurationFormula,
  type DurationKind,
  type DurationModel,
  estimateSeconds,
} from '../../core/durations.ts';
import type { Change } from '../../core/plan.ts';
import { LIMITS } from '../../rules/input/limits.ts';
import type { Step } from '../state/plan-record.ts';
import type { Moments } from '../state/records.ts';

/** Each measurement leaves the earlier ones this much of their weight, so about the last fifty count. */
const DECAY = 0.98;
const LEAST_WEIGHT = 2.5;

export function durationKindOf(change: Change): DurationKind {
  if (change.kind !== 'suspend' && change.kind !== 'resume') return change.kind;
  return `${change.kind}${change.from === change.to ? 'Local' : 'Remote'}`;
}

/** The model's estimate, for a VM that has none of its own. */
export function usualSeconds(change: Change, memoryMiB: number, model?: Partial<DurationModel>): number {
  const kind = durationKindOf(change);
  return estimateSeconds(model?.[kind] ?? DEFAULT_DURATIONS[kind], memoryMiB);
}

/** A stop of a VM that did not run, and a move that copies disks or reboots, say nothing of the usual kind. */
export function isTypical(step: Step, vm: Vm | undefined): boolean {
  if ('copy' in step || step.kind === 'fence' || vm?.durations) return false;
  if (step.kind === 'stop') return vm?.state === 'running';
  return step.kind !== 'migrate' || (step.method ?? 'live') === 'live';
}

export function withMeasurement(before: Moments | undefined, memoryMiB: number, seconds: number): Moments {
  const [x, y] = [memoryMiB / 1024, seconds];
  const add = (sum: keyof Moments, term: number): number => DECAY * (before?.[sum] ?? 0) + term;
  return { count: add('count', 1), x: add('x', x), y: add('y', y), xx: add('xx', x * x), xy: add('xy', x * y) };
}

/** VMs of nearly one size cannot tell fixed time from time per GiB, so then the usual formula is only scaled. */
function fit({ count, x, y, xx, xy }: Moments, usual: DurationFormula): DurationFormula {
  const [gib, seconds] = [x / count, y / count];
  const variance = xx / count - gib * gib;
  if (variance > (0.2 * gib) ** 2 && gib > 0) {
    const secondsPerGiB = Math.min(seconds / gib, Math.max(0, (xy / count - gib * seconds) / variance));
    return { seconds: Math.max(0, seconds - secondsPerGiB * gib), secondsPerGiB };
  }
  const expected = usual.seconds + usual.secondsPerGiB * gib;
  if (seconds < expected) {
    return { seconds: (usual.seconds * seconds) / expected, secondsPerGiB: (usual.secondsPerGiB * seconds) / expected };
  }
  // A small VM's overhead must not be multiplied for a large one.
  const perGiB = usual.secondsPerGiB > 0 ? (seconds - expected) / Math.max(1, gib) : 0;
  return { seconds: usual.seconds + seconds - expected - perGiB * gib, secondsPerGiB: usual.secondsPerGiB + perGiB };
}

export function refinedModel(known: ReadonlyMap<string, Moments>): Partial<DurationModel> {
  const model: Partial<Record<DurationKind, DurationFormula>> = {};
  for (const [kind, moments] of known as ReadonlyMap<DurationKind, Moments>) {
    if (moments.count < LEAST_WEIGHT) continue;
    const { seconds, secondsPerGiB } = fit(moments, DEFAULT_DURATIONS[kind]);
    model[kind] = {
      seconds: +Math.min(seconds, 86_400).toFixed(2),
      secondsPerGiB: +Math.min(secondsPerGiB, LIMITS.secondsPerGiB).toFixed(2),
    };
  }
  return model;
}
