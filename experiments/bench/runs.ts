/** One planner's run on one instance, as a whole process, and the checks of its plan. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Instance } from './instances.ts';
import { measure, type Measurement } from './measure.ts';

export interface Bench {
  /** For instances and plans. */
  readonly folder: string;
  /** Default: by the instance's size. */
  readonly limitSeconds?: number;
  readonly seed: number;
}

export interface Run extends Measurement {
  readonly planPath: string;
}

const CHECK_LIMIT_MS = 600_000;

/** The command for a script, given by its path from this folder. */
export const node = (script: string): string[] => [process.execPath, fileURLToPath(new URL(script, import.meta.url))];
const VMSHIFT = node('../../src/cli/main.js');

export function limitFor({ limitSeconds }: Bench, { hosts }: Instance): number {
  return limitSeconds ?? (hosts <= 50 ? 10 : hosts <= 200 ? 20 : 60);
}

/** BtrPlace's limit leaves out building its model, so a run is killed only long after the limit. */
export async function run(bench: Bench, instance: Instance, command: readonly string[]): Promise<Run> {
  const planPath = join(bench.folder, 'plan.json');
  return { planPath, ...(await measure(command, planPath, (2 * limitFor(bench, instance) + 60) * 1000)) };
}

export function planCommand(bench: Bench, instance: Instance, ...flags: string[]): string[] {
  return [...VMSHIFT, 'plan', instance.path, '--progress=json', `--seed=${bench.seed}`, '--objective=cost', ...flags];
}

export function runVmshift(bench: Bench, instance: Instance): Promise<Run> {
  const limit = `--time-limit=${limitFor(bench, instance)}s`;
  return run(bench, instance, planCommand(bench, instance, '--format=btrplace', limit));
}

export function runFirstFit(bench: Bench, instance: Instance, evicting: string): Promise<Run> {
  return run(bench, instance, [...node('ffd.js'), instance.path, evicting]);
}

export function runParseOnly(bench: Bench, instance: Instance): Promise<Run> {
  return run(bench, instance, [...node('parse-only.js'), instance.path]);
}

export function runBtrPlace(
  bench: Bench,
  instance: Instance,
  harness: readonly string[],
  repair: boolean,
  optimise: boolean,
): Promise<Run> {
  const deadlineMs = Date.now() + Math.round(limitFor(bench, instance) * 1000);
  return run(bench, instance, [...harness, 'solve', instance.path, ...[deadlineMs, repair, optimise].map(String)]);
}

/** Why a run gave no plan. */
export function failureOf({ status, messages }: Measurement): string {
  if (status === 3) return 'impossible';
  if (status === 4) return 'no plan';
  return status === null
    ? 'killed'
    : `failed: ${messages.at(0)?.replace('Exception in thread "main" ', '').slice(0, 200) ?? `status ${status}`}`;
}

/** Every cost in the tables comes from here, and not from a planner's own account. */
export async function checkWithVmshift(
  instance: Instance,
  { planPath }: Run,
): Promise<{ cost?: number; fault?: string }> {
  const verdictPath = `${planPath}.verdict`;
  const check = await measure(
    [...VMSHIFT, 'check', instance.path, planPath, '--format=json'],
    verdictPath,
    CHECK_LIMIT_MS,
  );
  const written = readFileSync(verdictPath, 'utf8');
  if (written === '') return { fault: failureOf(check) };
  const { cost, violations } = JSON.parse(written) as { cost: number; violations: { message: string }[] };
  return { cost, fault: violations.at(0)?.message };
}

export async function checkWithBtrPlace(
  instance: Instance,
  { planPath }: Run,
  harness: readonly string[],
): Promise<string | undefined> {
  const check = await measure([...harness, 'check', instance.path, planPath], `${planPath}.verdict`, CHECK_LIMIT_MS);
  return check.status === 0 ? undefined : failureOf(check);
}

export function boundOf({ progress }: Measurement): number | undefined {
  return progress.at(-1)?.lowerBound ?? undefined;
}

export function firstPlanSeconds({ progress }: Measurement): number | undefined {
  return progress.find(({ score }) => score !== undefined)?.seconds;
}
