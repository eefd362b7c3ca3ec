import { describe, expect, it } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { Random } from '../../src/core/random.ts';
import { toBtrPlacePlan } from '../../src/formats/btrplace/write-plan.ts';
import { parsePlanFile } from '../../src/formats/plan-file.ts';
import { parseProblemFile } from '../../src/formats/problem-file.ts';
import { planProblem } from '../../src/planner/plan.ts';
import { RULES } from '../../src/rules/catalogue.ts';
import { CASES } from './naive.ts';
import { clusterFileOf, instanceOf, randomScene, timelineOf } from './scene.ts';

const SCENES = 300;
const PLANNED_SCENES = 25;
const UNLIMITED = { maxMigrations: { perHost: 'unlimited' } };
const sourceOf = (data) => ({ name: 'scene.json', text: JSON.stringify(data) });

function draw(name, count) {
  return Array.from({ length: count }, (_, seed) => {
    const random = new Random(seed);
    const scene = randomScene(random);
    const drawn = CASES[name](random, scene);
    return drawn ? [{ ...drawn, seed, scene, expected: drawn.holds(timelineOf(scene, scene.actions)) }] : [];
  }).flat();
}

it('has a naive predicate for every rule that can be broken', () => {
  const cases = Object.keys(CASES).map((name) => draw(name, 20)[0]);
  const covered = (list) => [...new Set(list.map(({ rule }) => Object.keys(rule)[0]))].sort();
  expect(covered(cases)).toEqual([...RULES.keys()].filter((key) => key !== 'traffic').sort());
  expect(covered(cases.filter(({ btrplace }) => btrplace))).toEqual(
    [...RULES.keys()].filter((key) => RULES.get(key).btrplace).sort(),
  );
});

describe.each(Object.keys(CASES))('%s', (name) => {
  const cases = draw(name, SCENES);

  it('in a cluster file refuses exactly the plans that break it', async () => {
    for (const { seed, scene, rule, expected } of cases) {
      const { problem } = await parseProblemFile(sourceOf(clusterFileOf(scene, [rule, UNLIMITED])));
      const violations = checkPlan(problem, { actions: scene.actions, barriers: [] }, { timesOnly: true });
      expect(violations.length === 0, `seed ${seed}: ${JSON.stringify({ rule, violations })}`).toBe(expected);
    }
    const kept = cases.filter(({ expected }) => expected).length;
    expect(Math.min(kept, cases.length - kept)).toBeGreaterThanOrEqual(10);
  });

  if (cases[0].btrplace) {
    it("in BtrPlace's format refuses exactly the plans that break it", async () => {
      for (const { seed, scene, btrplace, expected } of cases) {
        const file = await parseProblemFile(sourceOf(instanceOf(scene, btrplace)));
        const written = toBtrPlacePlan(file.instance, file.problem, { actions: scene.actions, barriers: [] });
        const plan = parsePlanFile(sourceOf({ actions: written.actions, origin: {} }), file);
        const violations = [...checkPlan(file.problem, plan.graph, plan), ...plan.violations];
        expect(violations.length === 0, `seed ${seed}: ${JSON.stringify({ btrplace, violations })}`).toBe(expected);
      }
    });
  }

  it('is kept by the planner, which never calls it impossible where a plan keeps it', async () => {
    let planned = 0;
    for (const { seed, scene, rule, holds, expected } of cases.slice(0, PLANNED_SCENES)) {
      const { problem } = await parseProblemFile(sourceOf(clusterFileOf(scene, [rule, UNLIMITED])));
      const result = await planProblem(problem, { seed, work: { iterations: 2000, solves: 0, failsPerSolve: 0 } });
      if (expected) expect(result.outcome, `seed ${seed}`).not.toBe('impossible');
      if (result.outcome !== 'planned') continue;
      planned++;
      expect(holds(timelineOf(scene, result.plan.actions)), `seed ${seed}`).toBe(true);
    }
    expect(planned).toBeGreaterThan(0);
  });
});
