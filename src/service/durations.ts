/** Refines the duration model with measured actions. */
import type { ActionResult } from '../controller/execution.ts';
import type { Vm } from '../core/cluster.ts';
import { DEFAULT_DURATIONS, type DurationFormula, type DurationKind, type DurationModel } from '../core/durations.ts';
import type { Change as Deed } from '../core/plan.ts';
import { LIMITS } from '../rules/limits.ts';
import type { Change, Moments } from './store/records.ts';

/** Each measurement leaves the earlier ones this much of their weight, so about the last fifty count. */
const DECAY = 0.98;
const LEAST_WEIGHT = 2.5;

export function durationKindOf(deed: Deed): DurationKind {
  if (deed.kind !== 'suspend' && deed.kind !== 'resume') return deed.kind;
  return `${deed.kind}${deed.from === deed.to ? 'Local' : 'Remote'}`;
}

/** A stop of a VM that did not run, and a move that copies disks or reboots, say nothing of the usual kind. */
function isTypical({ action, status }: ActionResult, vm: Vm | undefined): boolean {
  if (status !== 'done' || vm?.durations) return false;
  if (action.kind === 'stop') return vm?.state === 'running';
  return action.kind !== 'migrate' || (action.method ?? 'live') === 'live';
}

export function measure(
  known: ReadonlyMap<string, Moments>,
  results: readonly ActionResult[],
  vms: ReadonlyMap<string, Vm>,
): Change[] {
  const changed = new Map<string, Moments>();
  for (const result of results) {
    const vm = 'vm' in result.action ? vms.get(result.action.vm) : undefined;
    if (!isTypical(result, vm)) continue;
    const kind = durationKindOf(result.action);
    const [x, y] = [(vm?.memoryMiB ?? 0) / 1024, (result.endedAtMs - result.startedAtMs!) / 1000];
    const before = changed.get(kind) ?? known.get(kind);
    const add = (sum: keyof Moments, term: number): number => DECAY * (before?.[sum] ?? 0) + term;
    changed.set(kind, {
      count: add('count', 1),
      x: add('x', x),
      y: add('y', y),
      xx: add('xx', x * x),
      xy: add('xy', x * y),
    });
  }
  return [...changed].map(([kind, moments]) => ['durations', kind, moments]);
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
