import { spawnSync } from 'node:child_process';
import { describe, it } from 'vitest';

export function hasProgram(name: string) {
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  return spawnSync('sh', ['-c', 'command -v "$0"', name], { env }).status === 0;
}

/** A suite that needs real programs. Without them it is skipped with the remedy shown, and fails under CI. */
export function describeWith(
  needs: { programs: string[]; install: string; root?: boolean },
  title: string,
  suite: () => void,
) {
  const missing = needs.programs.filter((name) => !hasProgram(name));
  const lacksRoot = needs.root && process.getuid?.() !== 0;
  if (missing.length === 0 && !lacksRoot) return void describe(title, suite);
  const remedy = missing.length ? `needs ${missing.join(', ')}: ${needs.install}` : 'needs root, for its namespaces';
  if (process.env.CI === 'true') {
    it(title, () => {
      throw new Error(remedy);
    });
  } else {
    console.warn(`Skipped "${title}", which ${remedy}`);
    it.skip(`${title} (${remedy})`, () => {});
  }
}
