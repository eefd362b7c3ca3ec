// First-fit decreasing, the usual baseline, as a process: it prints a BtrPlace plan, or exits with status 4.
// It takes the VMs that must move or start, largest first, and gives each the first host with room. It moves no other.
// The argument after the instance says which VMs an overloaded host gives up first: `largest` or `smallest`.
import { type Action, readProblemFile, toBtrPlacePlan } from '../../src/index.ts';

const { problem, instance } = await readProblemFile(process.argv[2]);
const { cluster, origin, wanted, resources, primitives, seconds } = problem;
const hosts = [...cluster.hosts.keys()].filter((host) => cluster.hosts[host].state === 'online');
const hostOf = origin.map((host, vm) => (cluster.vms[vm].state === 'running' ? host : -1));

function giveUp(why: string): never {
  console.error(why);
  process.exit(4);
}

const limits = resources.map(({ capacity }) => capacity.slice());
const conditions = cluster.vms.map((): ((host: number) => boolean)[] => []);
const pinned = new Set<number>();
for (const rule of primitives) {
  if (rule.kind === 'allowedHosts' && rule.vms !== 'all') {
    for (const vm of rule.vms) conditions[vm].push((host) => rule.hosts.includes(host) !== rule.exclude);
  } else if (rule.kind === 'disjoint' && !rule.groups && !rule.againstOthers) {
    const members = rule.sets.flat();
    const meets = (other: number, host: number): boolean =>
      hostOf[other] === host || (hostOf[other] >= 0 && origin[other] === host);
    for (const set of rule.sets)
      for (const vm of set)
        conditions[vm].push((host) => members.every((other) => set.includes(other) || !meets(other, host)));
  } else if (rule.kind === 'sameGroup') {
    const groupOf = (host: number): number => rule.groups?.[host] ?? host;
    const keepsTogether = (host: number): boolean =>
      groupOf(host) >= 0 && rule.vms.every((other) => hostOf[other] < 0 || groupOf(hostOf[other]) === groupOf(host));
    for (const vm of rule.vms) conditions[vm].push(keepsTogether);
  } else if (rule.kind === 'limit' && rule.hosts.length === 1 && resources.some((one) => one === rule.weights)) {
    const limit = limits[resources.findIndex((one) => one === rule.weights)];
    limit[rule.hosts[0]] = Math.min(limit[rule.hosts[0]], rule.max);
  } else if (rule.kind === 'pinned') {
    for (const vm of rule.vms) pinned.add(vm);
  } else if (
    rule.kind !== 'hostPower' ||
    rule.hosts.some((host) => (cluster.hosts[host].state === 'online') !== rule.online)
  ) {
    giveUp(`it does not handle ${rule.rule}`);
  }
}
if (cluster.vms.some(({ state }, vm) => wanted[vm] !== state && (state !== 'waiting' || wanted[vm] !== 'running')))
  giveUp('it only starts and migrates VMs');

const largestHost = resources.map(({ capacity }) => capacity.reduce((a, b) => Math.max(a, b), 1));
const sizes = cluster.vms.map((_, vm) => Math.max(...resources.map(({ next }, r) => next[vm] / largestHost[r])));
const largestFirst = [...cluster.vms.keys()]
  .filter((vm) => wanted[vm] === 'running')
  .sort((a, b) => sizes[b] - sizes[a]);

/** What each host holds at the end, and what departing VMs hold there until they have left. */
const [final, departing] = [0, 1].map(() => resources.map(() => new Float64Array(cluster.hosts.length)));
const book = (vm: number, host: number, sign: number): void =>
  resources.forEach(({ next }, r) => (final[r][host] += sign * next[vm]));
const allowed = (vm: number, host: number): boolean => conditions[vm].every((holds) => holds(host));
for (const vm of largestFirst) if (hostOf[vm] >= 0) book(vm, hostOf[vm], 1);

const stillToLeave = new Int32Array(cluster.hosts.length);
const evictionOrder = process.argv[3] === 'smallest' ? largestFirst.toReversed() : largestFirst;
let pending = evictionOrder.filter((vm) => {
  const host = hostOf[vm];
  if (host < 0) return true;
  const overloads = resources.some(({ next }, r) => next[vm] > 0 && final[r][host] > limits[r][host]);
  if (pinned.has(vm) || (!overloads && allowed(vm, host))) return false;
  book(vm, host, -1);
  resources.forEach(({ now }, r) => (departing[r][host] += now[vm]));
  stillToLeave[host]++;
  hostOf[vm] = -1;
  return true;
});
pending.sort((a, b) => sizes[b] - sizes[a]);

const actions: Action[] = [];
const vacatedAt = new Float64Array(cluster.hosts.length);
function place(vm: number): boolean {
  const from = origin[vm];
  const fits = (host: number, waits: boolean): boolean =>
    host !== from &&
    resources.every(({ next }, r) => final[r][host] + next[vm] + (waits ? 0 : departing[r][host]) <= limits[r][host]) &&
    allowed(vm, host);
  const atOnce = hosts.find((host) => fits(host, false));
  const to = atOnce ?? hosts.find((host) => stillToLeave[host] === 0 && fits(host, true));
  if (to === undefined) return false;
  const start = atOnce === undefined ? vacatedAt[to] : 0;
  const end = start + (from < 0 ? seconds.start : seconds.migrate)[vm];
  const common = {
    id: `a${actions.length}`,
    vm: cluster.vms[vm].name,
    to: cluster.hosts[to].name,
    start,
    end,
    after: [],
    reason: '',
  };
  actions.push(
    from < 0 ? { kind: 'start', ...common } : { kind: 'migrate', from: cluster.hosts[from].name, ...common },
  );
  book(vm, (hostOf[vm] = to), 1);
  if (from >= 0) {
    stillToLeave[from]--;
    vacatedAt[from] = Math.max(vacatedAt[from], end);
  }
  return true;
}

// Hosts whose departures are all settled offer their room to the next round.
while (pending.length > 0) {
  const left = pending.filter((vm) => !place(vm));
  if (left.length === pending.length) giveUp(`${left.length} VMs fit nowhere`);
  pending = left;
}
console.error(JSON.stringify({ stage: 'first-fit', score: actions.reduce((sum, { end }) => sum + end, 0) }));
console.log(JSON.stringify(toBtrPlacePlan(instance!, problem, { actions, barriers: [] })));
