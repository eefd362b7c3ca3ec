import { exhaustive } from './exhaustive.ts';

export const PHENOMENA = [
  'wait',
  'cycle',
  'needed pivot',
  'cheaper pivot',
  'impossible',
  'CPU exceeded in passing',
  'start',
  'stop',
  'local suspend',
  'remote suspend',
  'local resume',
  'remote resume',
  'powerOn',
  'powerOff',
  'penalty',
];

/** What makes a tiny cluster worth testing, read from its cheapest plan. */
export function phenomenaOf(cluster, goal, optimum = exhaustive(cluster, goal)): string[] {
  if (optimum === 'impossible') return ['impossible'];
  const { moves, score, cpuExceededInPassing } = optimum;
  const found = new Set<string>();
  for (const { kind, from, to, start } of moves) {
    if (start > 0) found.add('wait');
    if (kind === 'suspend' || kind === 'resume') found.add(`${from === to ? 'local' : 'remote'} ${kind}`);
    else if (kind !== 'migrate') found.add(kind);
  }
  if (cpuExceededInPassing) found.add('CPU exceeded in passing');
  if (score > moves.reduce((sum, move) => sum + move.end, 0)) found.add('penalty');
  const migrations = moves.filter((move) => move.kind === 'migrate');
  // Only moves on a cycle survive the removal, again and again, of those that lead to a host which none leaves.
  const onCycle = migrations.reduce(
    (left) => left.filter((move) => left.some((next) => next.from === move.to)),
    migrations,
  );
  if (new Set(onCycle.map((move) => move.vm)).size > 1) found.add('cycle');
  const migrated = migrations.map((move) => move.vm);
  if (new Set(migrated).size < migrated.length) {
    const direct = exhaustive(cluster, goal, 'cost', { maxMigrations: 1 });
    if (direct === 'impossible' || direct.cpuExceededInPassing !== cpuExceededInPassing) found.add('needed pivot');
    else if (direct.score > score) found.add('cheaper pivot');
  }
  return [...found];
}
