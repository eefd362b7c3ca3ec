import { expect, it } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { Random } from '../../src/core/random.ts';
import { compile } from '../../src/rules/compile.ts';
import { asGraph } from '../support/exhaustive.ts';
import { plainSemantics, type TimedMove } from '../support/plain-world.ts';
import { tinyCluster } from '../support/tiny-clusters.ts';

const semanticsOf = (cluster, goal) => plainSemantics(cluster, goal, { strictCpu: true, maxMigrations: Infinity });
const isSame = (a, b) => ['kind', 'vm', 'host', 'from', 'to', 'seconds'].every((key) => a[key] === b[key]);

/** Legal choices made at random, state changes first. Each batch is moves that start together. */
function wander({ first, actors, after }, random: Random) {
  const batches: TimedMove[][] = [];
  let [world, now] = [first, 0];
  for (let turn = 0; turn < 20 && batches.length < 6; turn++) {
    const underWay = batches.flat().filter((move) => move.end > now);
    const choices = actors.flatMap((choose) => choose(world, underWay));
    const changes = choices.filter(([move]) => move.kind !== 'migrate');
    if (choices.length > 0 && random.below(3) > 0) {
      const chosen = random.pick<any>(changes.length > 0 && random.below(4) > 0 ? changes : choices);
      batches.push(chosen.map((move) => ({ ...move, start: now, end: now + move.seconds })));
      world = after(world, chosen);
    } else if (underWay.length > 0) now = Math.min(...underWay.map((move) => move.end));
  }
  return { batches, world };
}

function isLegal({ actors }, world, underWay, batch) {
  return actors.some((choose) =>
    choose(world, underWay).some((choice) => batch.every((move, at) => choice[at] && isSame(move, choice[at]))),
  );
}

function isLegalOnTime(semantics, batches: TimedMove[][]) {
  let world = semantics.first;
  return batches
    .toSorted((a, b) => a[0].start - b[0].start)
    .every((batch, index, sorted) => {
      const underWay = sorted
        .slice(0, index)
        .flat()
        .filter((move) => move.end > batch[0].start);
      if (!isLegal(semantics, world, underWay, batch)) return false;
      world = semantics.after(world, batch);
      return true;
    });
}

function isLegalInEveryOrder(semantics, batches: TimedMove[][], awaited: TimedMove[][]) {
  const moves = batches.flat();
  const seen = new Set<string>();
  const visit = (world, underWay: TimedMove[], ended: TimedMove[]): boolean => {
    const key = moves.map((move) => (ended.includes(move) ? 2 : Number(underWay.includes(move)))).join('');
    if (seen.has(key)) return true;
    seen.add(key);
    const ready = batches.filter(
      ([move], index) =>
        !underWay.includes(move) && !ended.includes(move) && awaited[index].every((other) => ended.includes(other)),
    );
    return (
      ready.every(
        (batch) =>
          isLegal(semantics, world, underWay, batch) &&
          visit(semantics.after(world, batch), [...underWay, ...batch], ended),
      ) &&
      underWay.every((move) =>
        visit(
          world,
          underWay.filter((other) => other !== move),
          [...ended, move],
        ),
      )
    );
  };
  return visit(semantics.first, [], []);
}

/** Random plans that leave no VM in the wrong state, and so no job half changed. */
function* randomPlans(count: number) {
  for (let seed = 0; seed < count; seed++) {
    const { cluster, goal } = tinyCluster(seed);
    const random = new Random(~seed);
    const semantics = semanticsOf(cluster, goal);
    const { batches, world } = wander(semantics, random);
    if (batches.length === 0 || cluster.vms.some((vm) => vm.job && world.vms[vm.name].state !== goal.jobs[vm.job]))
      continue;
    yield { seed, cluster, goal, random, semantics, batches, world, problem: compile(cluster, goal) };
  }
}

const kindsOf = (violations) => violations.map((violation) => violation.rule.replace(/\(.*/, ''));

it('accepts legal plans, and judges their end states as the plain rules do', () => {
  const verdicts = new Set<boolean>();
  for (const { seed, cluster, goal, semantics, batches, world, problem } of randomPlans(1200)) {
    const violations = checkPlan(problem, asGraph(batches.flat(), cluster, goal), { timesOnly: true });
    expect(
      violations.filter(({ when }) => when === 'during'),
      `seed ${seed}`,
    ).toEqual([]);
    expect(violations.length === 0, `seed ${seed}`).toBe(semantics.meetsGoal(world));
    verdicts.add(violations.length === 0);
  }
  expect(verdicts.size).toBe(2);
});

it('agrees with the plain rules on mutated plans', () => {
  const broken = new Set<string>();
  for (const { seed, cluster, goal, random, semantics, batches, problem } of randomPlans(2400)) {
    const index = random.below(batches.length);
    const shift = -random.below(batches[index][0].start + 1);
    const to = random.pick<any>(cluster.hosts).name;
    const mutate = random.pick([
      (move) => ({ ...move, start: move.start + shift, end: move.end + shift }),
      (move) => ({ ...move, start: move.start + 2, end: move.end + 2 }),
      (move) => (move.to ? { ...move, to } : move),
    ]);
    const mutant = batches.with(index, batches[index].map(mutate));
    const faults = checkPlan(problem, asGraph(mutant.flat(), cluster, goal), { timesOnly: true }).filter(
      ({ when }) => when === 'during',
    );
    expect(faults.length === 0, `seed ${seed}: ${faults[0]?.message}`).toBe(isLegalOnTime(semantics, mutant));
    for (const kind of kindsOf(faults)) broken.add(kind);
  }
  const kinds = [
    'capacity',
    'life cycle',
    'duration',
    'power',
    'spread',
    'fence',
    'drain',
    'maxMigrations',
    'link',
    'after',
  ];
  expect([...broken]).toEqual(expect.arrayContaining(kinds));
});

it('calls a dependency graph safe exactly when every interleaving is', () => {
  const broken = new Set<string>();
  let safe = 0;
  for (const { seed, cluster, goal, random, semantics, batches, problem } of randomPlans(2400)) {
    const moves = batches.flat();
    const awaited = batches.map(([move]) => moves.filter((other) => other.end <= move.start && random.below(4) > 0));
    const { actions } = asGraph(moves, cluster, goal);
    moves.forEach((move, index) => {
      actions[index].after = awaited[batches.findIndex((batch) => batch.includes(move))].map(
        (other) => `${moves.indexOf(other)}`,
      );
    });
    const barriers = (cluster.jobs ?? []).flatMap(({ name }) =>
      Object.entries({ pause: 'suspend', unpause: 'resume' }).flatMap(([kind, of]) => {
        const members = actions.filter(
          (action) => action.kind === of && cluster.vms.find((vm) => vm.name === action.vm).job === name,
        );
        return members.length > 0 ? [{ kind, job: name, actions: members.map((action) => action.id) }] : [];
      }),
    );
    const faults = checkPlan(problem, { actions, barriers }).filter(({ when }) => when === 'during');
    expect(faults.length === 0, `seed ${seed}: ${faults[0]?.message}`).toBe(
      isLegalInEveryOrder(semantics, batches, awaited),
    );
    for (const kind of kindsOf(faults)) broken.add(kind);
    if (faults.length === 0) safe++;
  }
  expect([...broken]).toEqual(
    expect.arrayContaining(['capacity', 'life cycle', 'power', 'spread', 'maxMigrations', 'link', 'after']),
  );
  expect(safe).toBeGreaterThan(300);
});
