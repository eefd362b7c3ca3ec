// Seeded clusters of three VMs under the rules that the exhaustive search does not know, and plans for them by chance.
import { transition } from '../../src/core/life-cycle.ts';
import { NOWHERE, type Problem, type Step } from '../../src/core/problem.ts';
import { Random } from '../../src/core/random.ts';
import { stepSeconds } from '../../src/core/timing.ts';
import { Incumbent } from '../../src/planner/incumbent.ts';
import { compile } from '../../src/rules/compile.ts';

const GiB = 1024;
const fixed = (seconds) => ({ seconds, secondsPerGiB: 0 });
const OBJECTIVES = ['cost', 'cost', 'makespan', 'migrations'] as const;
const CHANGES = [
  ['waiting', 'running'],
  ['sleeping', 'running'],
  ['sleeping', 'terminated'],
  ['running', 'sleeping'],
  ['running', 'terminated'],
];

function oddRule(random: Random, hosts: string[], vms: string[]) {
  const [a, b, c] = random.shuffled(vms);
  const [x, y, z] = random.shuffled(hosts);
  const continuous = random.below(3) > 0;
  return random.pick<any>([
    { spread: { vms: [a, b], continuous } },
    { spread: { vms: [a, b], by: [[x, y], [z]], continuous } },
    { split: { sets: [[a, b], [c]], continuous } },
    { lonely: { vms: [a], continuous } },
    { gather: { vms: [a, b], continuous } },
    { among: { vms: [a, b], by: random.pick([[[x, y]], [[x], [y, z]]]), continuous } },
    { runningCapacity: { hosts: [x, y], count: 1 + random.below(2), continuous } },
    { resourceCapacity: { hosts: [x, y], resource: 'cpu', amount: 2 + random.below(3), continuous } },
    { preserve: { vms: [a, b], resource: 'cpu', amount: 1 + random.below(2) } },
    { maxOnline: { count: 2, continuous } },
    { maxMigrations: { perHost: 1 } },
    { serialize: [a, b] },
    { precedence: { first: [a], second: [b, c] } },
    { seq: [a, b, c] },
    { sync: { vms: [a, b], postCopy: random.pick([[], [a]]) } },
    { noDelay: [a] },
    { deadline: { vms: [a, b], within: `${2 + random.below(3)}s` } },
    { quarantine: x },
    { offline: x },
    { online: x },
  ]);
}

export function oddProblem(seed: number): Problem {
  const random = new Random(seed);
  const hosts: any[] = ['h0', 'h1', 'h2'].map((name, index) => ({
    name,
    state: index === 2 && random.below(4) === 0 ? 'offline' : 'online',
    cpu: 3 + random.below(2),
    memoryMiB: (3 + random.below(2)) * GiB,
    imageCapacityMiB: random.pick([undefined, 0, 2 * GiB]),
  }));
  const goal: any = { vms: {} };
  const vms: any[] = ['a', 'b', 'c'].map((name) => {
    const [state, wanted] = random.below(3) === 0 ? random.pick(CHANGES) : ['running', 'running'];
    const places = hosts.filter((host) => state === 'sleeping' || host.state === 'online');
    goal.vms[name] = wanted;
    const host = state === 'waiting' ? undefined : random.pick(places).name;
    const durations = { migrate: 1 + random.below(3) };
    return { name, state, host, vcpus: 1, cpu: 1 + random.below(2), memoryMiB: (1 + random.below(2)) * GiB, durations };
  });
  const names = (items) => items.map(({ name }) => name);
  const evicted = random.shuffled(vms.filter(({ host }) => host)).slice(0, 1 + random.below(2));
  goal.rules = [
    ...evicted.map(({ name, host }) => ({ ban: { vms: [name], hosts: [host] } })),
    ...[1, 2].map(() => oddRule(random, names(hosts), names(vms))),
  ];
  const durations = {
    start: fixed(1),
    stop: fixed(3),
    suspendLocal: fixed(1),
    suspendRemote: fixed(random.pick([2, 6])),
    resumeLocal: fixed(1),
    resumeRemote: fixed(random.pick([2, 6])),
    powerOn: fixed(2),
    powerOff: fixed(1),
  };
  return compile({ hosts, vms, durations }, goal, random.pick(OBJECTIVES));
}

function randomPlan(problem: Problem, random: Random): Step[] {
  const { cluster, origin, wanted } = problem;
  const steps: Step[] = [];
  const add = (kind, vm, from, to, after: number) => {
    const seconds = stepSeconds(problem, kind, vm, from, to);
    const other = steps.length > 0 ? random.pick(steps) : { start: 0, end: 0 };
    const start = Math.max(after, random.pick([0, 0, other.end, other.end, other.end - seconds, random.below(6)]));
    steps.push({ kind, vm, from, to, start, end: start + seconds });
    return start + seconds;
  };
  const act = (vm: number) => {
    const change = transition(cluster.vms[vm].state, wanted[vm]);
    let [place, time] = [origin[vm], 0];
    const arrives = change === 'start' || change === 'resume';
    if (arrives) time = add(change, vm, place, (place = random.below(3)), time);
    const mayMigrate = arrives || cluster.vms[vm].state === 'running';
    for (let hops = mayMigrate ? random.pick([0, 0, 1, 1, 1, 2]) : 0; hops > 0; hops--) {
      time = add('migrate', vm, place, (place = (place + 1 + random.below(2)) % 3), time);
    }
    if (change && !arrives) add(change, vm, place, change === 'stop' ? NOWHERE : random.below(3), time);
  };
  const power = (host: number) => {
    const isOn = cluster.hosts[host].state === 'online';
    if (random.below(isOn ? 8 : 2) === 0) add(isOn ? 'powerOff' : 'powerOn', -1, NOWHERE, host, 0);
  };
  for (const turn of random.shuffled([0, 1, 2, 3, 4, 5])) (turn < 3 ? act : power)(turn % 3);
  return steps;
}

/** The best of many random plans that the checker accepts. */
export function luckiestPlan(problem: Problem, tries: number) {
  const random = new Random(1);
  const incumbent = new Incumbent(problem);
  for (let attempt = 0; attempt < tries; attempt++) incumbent.offer(randomPlan(problem, random), 'first-plan');
  return incumbent.best;
}
