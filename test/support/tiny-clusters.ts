// Seeded clusters of 3 or 4 nearly full hosts and 6 VMs, with durations short enough to search exhaustively.
import { Random } from '../../src/core/random.ts';

const GiB = 1024;
const perGiB = (seconds, secondsPerGiB = 0) => ({ seconds, secondsPerGiB });
const DURATIONS = {
  start: perGiB(1),
  stop: perGiB(2),
  migrate: perGiB(0, 1),
  suspendLocal: perGiB(0, 1),
  suspendRemote: perGiB(1, 2),
  resumeLocal: perGiB(1),
  resumeRemote: perGiB(1, 2),
  powerOn: perGiB(3),
  powerOff: perGiB(2),
};

type Draft = { random: Random; hosts: any[]; vms: any[]; rules: any[]; cluster: any; goal: any };

const on = ({ vms }: Draft, host) => vms.filter((vm) => vm.host === host.name && vm.state === 'running');
const total = (vms, field) => vms.reduce((sum, vm) => sum + vm[field], 0);
const names = (items) => items.map((item) => item.name);
const some = ({ random }: Draft, items, count) => random.shuffled<any>(items).slice(0, count);

/** Sizes each host to hold what runs on it, with a little to spare. */
function fit(draft: Draft, spareGiB = [0, 1, 1, 2, 3], spareCpu = [0, 1, 2, 3]) {
  for (const host of draft.hosts) {
    host.memoryMiB = Math.max(2 * GiB, total(on(draft, host), 'memoryMiB') + draft.random.pick(spareGiB) * GiB);
    host.cpu = Math.max(2, total(on(draft, host), 'cpu') + draft.random.pick(spareCpu));
  }
}

function overload(draft: Draft) {
  const host = draft.random.pick(draft.hosts.filter((candidate) => on(draft, candidate).length > 1));
  if (host) host.cpu = Math.max(1, total(on(draft, host), 'cpu') - 1);
}

/** Two VMs that must trade places on hosts with no room for both. */
function swap(draft: Draft) {
  const [a, b] = draft.vms;
  b.memoryMiB = a.memoryMiB;
  b.cpu = a.cpu;
  fit(draft, [0, 1, 2, 3], [1, 2, 3]);
  for (const host of draft.hosts.slice(0, 2)) host.memoryMiB = total(on(draft, host), 'memoryMiB');
  draft.rules.push({ fence: { vms: [a.name], hosts: [b.host] } }, { ban: { vms: [b.name], hosts: [b.host] } });
}

/** Makes a job of some VMs. A sleeping job's images stay on its VMs' hosts. */
function job(draft: Draft, name, vms, state, wanted, settings = {}) {
  for (const vm of vms) Object.assign(vm, { job: name, state });
  if (state === 'waiting') for (const vm of vms) delete vm.host;
  (draft.cluster.jobs ??= []).push({ name, ...settings });
  (draft.goal.jobs ??= {})[name] = wanted;
}

const FAMILIES = {
  overload(draft: Draft) {
    fit(draft);
    overload(draft);
  },
  cycle(draft: Draft) {
    swap(draft);
    if (draft.random.below(3) === 0) return;
    // With no bystander to move, only a pivot breaks the cycle.
    draft.rules.push({ root: names(draft.vms.slice(3)) });
    draft.hosts[2].memoryMiB += draft.vms[0].memoryMiB;
    draft.hosts[2].cpu += draft.vms[0].cpu;
  },
  /** A quick VM's detour can spare a slow one its wait. */
  detour(draft: Draft) {
    const { random, hosts, vms } = draft;
    for (const vm of vms)
      Object.assign(vm, { memoryMiB: 2 * GiB, cpu: 1, durations: { migrate: random.pick([1, 1, 2, 7]) } });
    const [first, second, third] = vms;
    first.durations.migrate = 1 + random.below(3);
    second.durations.migrate = 1;
    third.durations.migrate = 4 + random.below(5);
    fit(draft, [0], [3]);
    hosts.at(-1).memoryMiB += 4 * GiB;
    if (hosts.length === 3) hosts[0].memoryMiB += random.below(2) * 2 * GiB;
    const leave = (vm, allowed) => draft.rules.push({ fence: { vms: [vm.name], hosts: allowed } });
    leave(first, [second.host]);
    // An end-state rule, so that the second VM may pass through any host.
    const mate = vms.find((vm) => vm !== third && vm.host === third.host) ?? vms[3];
    draft.rules.push({ gather: [second.name, mate.name] }, { root: [mate.name] });
    if (hosts.length === 4) leave(third, [hosts[3].name]);
  },
  /** Memory is plentiful and CPU is not, so a swap may have to exceed CPU in passing. */
  cpuSwap(draft: Draft) {
    swap(draft);
    fit(draft, [3], [0, 0, 0, 1]);
    draft.rules.push({ root: names(draft.vms.slice(3)) });
  },
  drain(draft: Draft) {
    fit(draft, [1, 2, 3], [1, 2, 3]);
    draft.rules.push({ drain: draft.random.pick(draft.hosts).name });
  },
  /** One job makes way for another. */
  contextSwitch(draft: Draft) {
    const { random, hosts } = draft;
    const vms = some(draft, draft.vms, 4);
    job(draft, 'out', vms.slice(0, 2), 'running', random.pick(['sleeping', 'sleeping', 'terminated']));
    job(draft, 'in', vms.slice(2), random.pick(['sleeping', 'sleeping', 'waiting']), 'running');
    fit(draft, [0, 1, 2], [0, 1, 2]);
    if (random.below(3) === 0) hosts.find((host) => host.name === vms[0].host).imageCapacityMiB = 0;
  },
  /** Jobs that start in order, or within a rack, or from a shared store. */
  jobs(draft: Draft) {
    const { random } = draft;
    const vms = some(draft, draft.vms, 4);
    const state = random.pick(['sleeping', 'waiting']);
    job(draft, 'first', vms.slice(0, 2), state, 'running', random.below(2) ? { within: 'rack' } : {});
    job(draft, 'second', [vms[2]], 'waiting', 'running', { after: ['first'] });
    job(draft, 'old', [vms[3]], random.pick(['running', 'running', 'sleeping']), 'terminated');
    if (state === 'sleeping' && random.below(2)) {
      draft.cluster.stores = [{ name: 'nas', capacityMiB: 4 * GiB }];
      delete vms[0].host;
      vms[0].store = 'nas';
    }
    fit(draft, [0, 1, 2], [1, 2]);
  },
  power(draft: Draft) {
    const { random, hosts } = draft;
    const spare = hosts.at(-1);
    for (const vm of on(draft, spare)) vm.host = random.pick(hosts.slice(0, -1)).name;
    fit(draft, [0, 1, 2]);
    Object.assign(spare, { state: 'offline', cpu: 3 + random.below(3), memoryMiB: (3 + random.below(3)) * GiB });
    if (random.below(2)) draft.rules.push({ offline: hosts[0].name });
    else overload(draft);
  },
  rules(draft: Draft) {
    const { random, hosts, vms } = draft;
    fit(draft, [1, 2, 3], [1, 2, 3]);
    const together = hosts.map((host) => on(draft, host)).find((guests) => guests.length > 1)!;
    const choices = [
      { spread: names(together.slice(0, 2)) },
      { spread: names(some(draft, vms, 3)) },
      { gather: names(some(draft, vms, 2)) },
      { lonely: names(some(draft, vms, 1)) },
      { ban: { vms: names(some(draft, vms, 2)), hosts: names(some(draft, hosts, 1)) } },
      { fence: { vms: names(some(draft, vms, 2)), hosts: names(some(draft, hosts, 2)) } },
      { maxVms: { hosts: [together[0].host], count: together.length - 1 } },
    ];
    draft.rules.push(...some(draft, choices, 2));
    random.pick(vms).migratable = false;
  },
  migrationLimit(draft: Draft) {
    const { random, hosts } = draft;
    fit(draft, [2, 3], [2, 3]);
    const limit = random.pick([{ perHost: 1 }, { perCluster: 1 }, { perCluster: 2 }]);
    draft.rules.push(
      { drain: hosts[0].name },
      { maxMigrations: limit },
      { root: names(on(draft, hosts[1]).slice(0, 1)) },
    );
  },
  /** Racks joined by links that carry one migration, at full or half speed. */
  network(draft: Draft) {
    const { random, hosts, vms } = draft;
    fit(draft, [1, 2, 3], [1, 2, 3]);
    draft.cluster.links = ['a', 'b'].map((rack) => ({
      name: `uplink-${rack}`,
      hosts: names(hosts.filter((host) => host.labels.rack === rack)),
      bandwidthMbps: random.pick([4400, 10_000]),
    }));
    draft.rules.push(
      { traffic: { vms: [vms[0].name, vms[2].name], weight: 1 + random.below(4) } },
      { root: [vms[3].name, vms[4].name] },
    );
    if (random.below(2)) draft.rules.push({ drain: hosts[2].name });
    else
      draft.goal.preferences = [{ vms: [vms[1].name], hosts: [vms[1].host], avoid: true, weight: 1 + random.below(6) }];
  },
  failover(draft: Draft) {
    fit(draft, [1, 2, 3], [2, 3]);
    draft.rules.push({ nPlusOne: true }, { root: names(draft.vms.slice(0, 3)) });
  },
};

/** Three hosts and five VMs, under features that are drawn independently, so that each meets each other. */
export function mixedCluster(seed: number) {
  const random = new Random(seed);
  const hosts: any[] = ['a', 'a', 'b'].map((rack, index) => ({ name: `h${index}`, state: 'online', labels: { rack } }));
  const vms = Array.from({ length: 5 }, (_, index) => ({
    name: `v${index}`,
    state: 'running',
    host: hosts[Math.min(random.below(3), random.below(4))].name,
    vcpus: 1,
    cpu: 1 + random.below(2),
    memoryMiB: (1 + random.below(3)) * GiB,
  }));
  const rules: any[] = [{ maxMigrations: random.pick([{ perHost: 1 }, { perHost: 2 }, { perCluster: 1 }]) }];
  const durations = {
    ...DURATIONS,
    suspendLocal: perGiB(0, 1 + random.below(3)),
    resumeRemote: perGiB(1, random.pick([1, 4])),
  };
  const cluster: any = { hosts, vms, durations };
  const goal: any = { rules };
  const draft = { random, hosts, vms, rules, cluster, goal };
  const chance = (odds) => random.below(odds) === 0;
  if (chance(3))
    job(draft, 'out', vms.slice(0, 1 + random.below(2)), 'running', random.pick(['sleeping', 'terminated']));
  if (chance(2)) {
    job(draft, 'in', vms.slice(3 + random.below(2)), random.pick(['sleeping', 'sleeping', 'waiting']), 'running');
    if (chance(3)) job(draft, 'next', [vms[2]], 'waiting', 'running', { after: ['in'] });
  }
  fit(draft, [0, 1, 2, 4, 6], [1, 2, 4, 5]);
  if (chance(3)) overload(draft);
  if (chance(2) && !vms.some(({ host }) => host === 'h2'))
    Object.assign(hosts[2], { state: 'offline', cpu: 5, memoryMiB: 6 * GiB });
  const [one, two] = [() => names(some(draft, vms, 1)), () => names(some(draft, vms, 2))];
  const choices = [
    { spread: two() },
    { gather: two() },
    { gather: names(some(draft, vms, 3)) },
    { lonely: one() },
    { ban: { vms: two(), hosts: ['h0'] } },
    random.pick([{ drain: 'h1' }, { offline: 'h1' }]),
    { maxVms: { hosts: ['h0'], count: 2 } },
    { maxOnline: 2 },
    { serialize: names(some(draft, vms, 3)) },
    { nPlusOne: true },
    { root: one() },
    { traffic: { vms: two(), weight: 1 + random.below(3) } },
  ];
  rules.push(...some(draft, choices, 1 + random.below(3)));
  if (rules.some((rule) => rule.traffic)) cluster.links = [{ name: 'uplink', hosts: ['h0'], bandwidthMbps: 10_000 }];
  if (chance(5)) goal.preferences = [{ vms: two(), hosts: ['h0'], avoid: chance(2), weight: 1 + random.below(4) }];
  return { cluster, goal };
}

export const FAMILY_NAMES = Object.keys(FAMILIES);

/** Consecutive seeds go through the families in turn. */
export function tinyCluster(seed: number) {
  const random = new Random(seed);
  const family = FAMILY_NAMES[seed % FAMILY_NAMES.length];
  const hosts = Array.from({ length: 3 + random.below(2) }, (_, index) => ({
    name: `h${index}`,
    state: 'online',
    labels: { rack: index < 2 ? 'a' : 'b' },
  }));
  const vms = Array.from({ length: 6 }, (_, index) => ({
    name: `v${index}`,
    state: 'running',
    host: (hosts[index] ?? random.pick(hosts)).name,
    vcpus: 1,
    cpu: 1 + random.below(2),
    memoryMiB: (1 + random.below(3)) * GiB,
  }));
  const rules: any[] = [];
  const cluster: any = { hosts, vms, durations: DURATIONS };
  const goal: any = { rules };
  FAMILIES[family]({ random, hosts, vms, rules, cluster, goal });
  return { family, cluster, goal };
}
