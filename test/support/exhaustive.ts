// The true optimum of a tiny cluster, by trying every schedule. It shares no code with the product.
import { type Move, plainSemantics, type TimedMove, type World } from './plain-world.ts';

export type Optimum = { score: number; moves: TimedMove[]; cpuExceededInPassing: boolean };

/** Lower bounds on what is still to do. They are infinite when the goal is out of reach. */
type Outlook = { seconds: number; moves: number; longest: number; migrations: number; penalty: number };

type Node = { world: World; now: number; moves: TimedMove[]; nextActor: number; isDone?: boolean };

const NEVER: Outlook = {
  seconds: Infinity,
  moves: Infinity,
  longest: Infinity,
  migrations: Infinity,
  penalty: Infinity,
};

function keyOf({ vms, online }: World) {
  let key = '';
  for (const name in vms) key += vms[name].state[0] + (vms[name].place ?? '') + vms[name].migrations;
  for (const name in online) key += online[name] ? '+' : '-';
  return key;
}

/** The least score and a plan that has it, or 'impossible'. CPU is exceeded in passing only when no plan avoids that. */
export function exhaustive(cluster, goal, objective = 'cost', { maxMigrations = 2 } = {}): Optimum | 'impossible' {
  for (const strictCpu of [true, false]) {
    const best = search(plainSemantics(cluster, goal, { strictCpu, maxMigrations }), objective);
    if (best) return { ...best, cpuExceededInPassing: !strictCpu };
  }
  return 'impossible';
}

/** Any plan stays valid when its moves run one at a time, in the order of their starts. So serial plans bound all plans. */
function outlooks({ actors, after, meetsGoal, penalty }: ReturnType<typeof plainSemantics>) {
  const known = new Map<string, Outlook>();
  return function outlookOf(world: World): Outlook {
    const key = keyOf(world);
    if (known.has(key)) return known.get(key)!;
    const owed = meetsGoal(world) ? penalty(world) : undefined;
    const best =
      owed === undefined ? { ...NEVER } : { seconds: owed, moves: 0, longest: 0, migrations: owed, penalty: owed };
    for (const moves of owed === 0 ? [] : actors.flatMap((choices) => choices(world, []))) {
      const rest = outlookOf(after(world, moves));
      const seconds = moves.map((move) => move.seconds);
      best.seconds = Math.min(
        best.seconds,
        seconds.reduce((a, b) => a + b, rest.seconds),
      );
      best.moves = Math.min(best.moves, rest.moves + moves.length);
      best.longest = Math.min(best.longest, Math.max(rest.longest, ...seconds));
      best.migrations = Math.min(best.migrations, rest.migrations + Number(moves[0].kind === 'migrate'));
      best.penalty = Math.min(best.penalty, rest.penalty);
    }
    known.set(key, best);
    return best;
  };
}

/** Best first. Moves start at 0 or when another ends, since starting one earlier than that never hurts. */
function search(semantics: ReturnType<typeof plainSemantics>, objective: string) {
  const { first, actors, after, meetsGoal, penalty } = semantics;
  const outlookOf = outlooks(semantics);
  const spent = (moves: TimedMove[]) => {
    if (objective === 'cost') return moves.reduce((sum, move) => sum + move.end, 0);
    if (objective === 'makespan') return Math.max(0, ...moves.map((move) => move.end));
    return moves.filter((move) => move.kind === 'migrate').length;
  };
  const bound = ({ world, now, moves }: Node) => {
    const rest = outlookOf(world);
    if (rest.moves === Infinity) return Infinity;
    if (objective === 'cost') return spent(moves) + rest.seconds + now * rest.moves;
    if (objective === 'makespan') return Math.max(spent(moves), now + rest.longest) + rest.penalty;
    return spent(moves) + rest.migrations;
  };
  const byBound: Node[][] = [];
  const reached = new Map<string, { now: number; spent: number }[]>();
  let level = 0;
  const add = (node: Node, score = bound(node)) =>
    score < Infinity && (byBound[Math.max(level, score)] ??= []).push(node);

  add({ world: first, now: 0, moves: [], nextActor: 0 });
  while (level < byBound.length) {
    const node = byBound[level]?.pop();
    if (!node) {
      level++;
      continue;
    }
    const { world, now, moves, nextActor } = node;
    if (node.isDone) return { score: spent(moves) + penalty(world), moves };
    const underWay = moves.filter((move) => move.end > now);
    const key = `${keyOf(world)} ${nextActor} ${underWay.map((move) => `${move.vm ?? move.host}${move.kind}${move.from}${move.end - now}`).sort()}`;
    const rivals = reached.get(key) ?? [];
    if (rivals.some((rival) => rival.now <= now && rival.spent <= spent(moves))) continue;
    reached.set(key, [...rivals, { now, spent: spent(moves) }]);

    if (underWay.length > 0) add({ world, now: Math.min(...underWay.map((move) => move.end)), moves, nextActor: 0 });
    const timed = (move: Move) => ({ ...move, start: now, end: now + move.seconds });
    // Moves that start at one instant are tried in one order only.
    for (let actor = nextActor; actor < actors.length; actor++) {
      for (const chosen of actors[actor](world, underWay)) {
        add({ world: after(world, chosen), now, moves: [...moves, ...chosen.map(timed)], nextActor: actor + 1 });
      }
    }
    if (meetsGoal(world)) add({ ...node, isDone: true }, spent(moves) + penalty(world));
  }
  return undefined;
}

/** Timed moves as a plan with no dependencies, for checking by its times alone. */
export function asGraph(moves: TimedMove[], cluster, goal) {
  const wanted = (name) => goal.jobs?.[cluster.vms.find((vm) => vm.name === name).job] ?? goal.vms?.[name];
  const actions = moves.map(({ seconds: _seconds, ...move }, index) => ({
    ...move,
    ...(move.kind === 'stop' && { leaves: wanted(move.vm) }),
    id: `${index}`,
    after: [],
    reason: '',
  }));
  return { actions, barriers: [] } as any;
}
