// Seeded clusters in which any feature of hosts, VMs, jobs and rules may meet any other.
import { Random } from '../../src/core/random.ts';
import { GiB } from './clusters.ts';

const CHANGES = [
  ['running', 'running'],
  ['waiting', 'running'],
  ['sleeping', 'running'],
  ['sleeping', 'terminated'],
  ['sleeping', 'sleeping'],
  ['running', 'sleeping'],
  ['running', 'terminated'],
  ['running', 'waiting'],
];

const names = (items) => items.map(({ name }) => name);

function rulesFor(random: Random, hosts: string[], vms: string[], hasLinks: boolean) {
  const someVms = (count) => random.shuffled(vms).slice(0, count);
  const someHosts = (count) => random.shuffled(hosts).slice(0, count);
  const twoSets = ([a, b, c] = someVms(3)) => [[a, b], [c]];
  const continuous = () => random.below(2) === 0;
  const [earlier, later] = twoSets();
  const half = Math.ceil(hosts.length / 2);
  return [
    { among: { vms: someVms(2), by: 'rack', continuous: continuous() } },
    { ban: { vms: someVms(3), hosts: someHosts(half - 1) } },
    { deadline: { vms: someVms(2), within: '10m' } },
    { drain: someHosts(1) },
    { fence: { vms: someVms(2), hosts: someHosts(half) } },
    { gather: { vms: someVms(2), continuous: continuous() } },
    { lonely: { vms: someVms(1 + random.below(2)), continuous: continuous() } },
    { maxMigrations: random.pick<any>([{ perHost: 1 }, { perCluster: 2 }, { perHost: 1, vms: someVms(4) }]) },
    { maxOnline: { count: hosts.length - 1, continuous: continuous() } },
    { maxVcpusPerCore: 1 },
    { maxVms: { hosts: someHosts(2), count: 2 } },
    { nPlusOne: true },
    { noDelay: someVms(1) },
    { offline: someHosts(1) },
    { online: someHosts(1) },
    { overbook: { resource: 'cpu', ratio: 1.5 } },
    { precedence: { first: earlier, second: later } },
    { preserve: { vms: someVms(2), resource: 'cpu', amount: 3 } },
    { quarantine: someHosts(1) },
    { resourceCapacity: { hosts: someHosts(2), resource: 'cpu', amount: 8, continuous: continuous() } },
    { root: someVms(2) },
    { runningCapacity: { hosts: someHosts(2), count: 4, continuous: continuous() } },
    { seq: someVms(3) },
    { serialize: someVms(4) },
    { split: { sets: twoSets(), continuous: continuous() } },
    { splitAmong: { sets: twoSets(), by: 'rack', continuous: continuous() } },
    { spread: { vms: someVms(3), continuous: continuous() } },
    { spread: { vms: someVms(2), by: 'rack', continuous: continuous() } },
    { sync: { vms: someVms(2) } },
    ...(hasLinks ? [{ traffic: { vms: someVms(3) } }] : []),
  ];
}

export function mixedCluster(seed: number) {
  const random = new Random(seed);
  const oneIn = (count) => random.below(count) === 0;
  const hosts: any[] = Array.from({ length: 4 + random.below(4) }, (_, index) => ({
    name: `h${index}`,
    state: index >= 3 && oneIn(4) ? random.pick(['offline', 'offline', 'unreachable']) : 'online',
    cpu: 6 + random.below(5),
    memoryMiB: (8 + 2 * random.below(5)) * GiB,
    labels: { rack: `r${index % 2}` },
    resources: { gpu: random.below(3) },
    imageCapacityMiB: random.pick([undefined, undefined, 0, 4 * GiB]),
    powerControl: oneIn(6) ? false : undefined,
  }));
  const stores = oneIn(2) ? [{ name: 'nas', capacityMiB: random.pick([undefined, 12 * GiB]) }] : [];
  const links = oneIn(2)
    ? [
        ...hosts.map(({ name }) => ({ name: `nic-${name}`, hosts: [name], bandwidthMbps: 1000 })),
        { name: 'uplink', hosts: names(hosts.filter(({ labels }) => labels.rack === 'r0')), bandwidthMbps: 500 },
      ]
    : [];
  const [vms, jobs, wantedJobs]: any[] = [[], [], {}];
  const addVm = (state, more = {}) => {
    const place = random.pick(hosts.filter((host) => state === 'sleeping' || host.state !== 'offline'));
    const inStore = state === 'sleeping' && stores.length > 0 && oneIn(2);
    vms.push({
      name: `v${vms.length}`,
      state,
      ...(state !== 'waiting' && (inStore ? { store: 'nas' } : { host: place.name })),
      vcpus: 2,
      cpu: 1 + random.below(2),
      memoryMiB: (1 + random.below(3)) * GiB,
      ...(oneIn(10) && { resources: { gpu: 1 } }),
      ...(oneIn(15) && { migratable: false }),
      ...more,
    });
  };
  for (let count = hosts.length + random.below(hosts.length); count > 0; count--) addVm('running');
  for (let count = random.below(4); count > 0; count--) {
    const [name, [state, wanted]] = [`j${count}`, random.pick(CHANGES)];
    const after = jobs.length > 0 && wanted === 'running' && wantedJobs[jobs.at(-1).name] === 'running' && oneIn(2);
    jobs.push({ name, ...(after && { after: [jobs.at(-1).name] }), ...(oneIn(4) && { within: 'rack' }) });
    wantedJobs[name] = wanted;
    for (let size = 1 + random.below(3); size > 0; size--) addVm(state, { job: name });
  }
  const catalogue = rulesFor(random, names(hosts), names(vms), links.length > 0);
  const rules = [{ drain: 'h0' }, ...random.shuffled(catalogue)].slice(random.below(2), 2 + random.below(4));
  const preferences = oneIn(4) ? [{ vms: ['v0', 'v1'], hosts: ['h1'], avoid: oneIn(2), weight: 50 }] : [];
  return {
    cluster: { hosts, vms, jobs, stores, links },
    goal: { jobs: wantedJobs, rules, preferences },
    objective: random.pick(['cost', 'cost', 'makespan', 'migrations']),
  };
}

/** The same with little room to spare, a few more VMs and durations of any proportions, so that actions wait. */
export function crampedCluster(seed: number) {
  const random = new Random(~seed);
  const { cluster, goal, objective } = mixedCluster(seed);
  const seconds = (most) => ({ seconds: 1 + random.below(most), secondsPerGiB: random.below(most) });
  const kinds = 'start stop migrate suspendLocal suspendRemote resumeLocal resumeRemote powerOn powerOff'.split(' ');
  const durations = Object.fromEntries(kinds.map((kind) => [kind, seconds(random.pick([2, 4, 9]))]));
  for (const host of cluster.hosts.filter(({ state }) => state === 'online')) {
    for (let count = random.below(3); count > 0; count--) {
      const size = { vcpus: 2, cpu: random.below(3), memoryMiB: (1 + random.below(4)) * GiB };
      cluster.vms.push({ name: `v${cluster.vms.length}`, state: 'running', host: host.name, ...size });
    }
    const guests = cluster.vms.filter((vm) => vm.host === host.name && vm.state === 'running');
    const total = (field) => guests.reduce((sum, vm) => sum + vm[field], 0);
    host.memoryMiB = Math.max(2 * GiB, total('memoryMiB') + random.pick([0, 1, 2, 3, 4, 6]) * GiB);
    host.cpu = Math.max(2, total('cpu') + random.pick([-2, 0, 2, 3, 4, 6]));
  }
  const someVms = (count) => random.shuffled(names(cluster.vms)).slice(0, count);
  const common = [{ gather: someVms(2) }, { gather: someVms(3) }, { spread: someVms(3) }, { spread: someVms(4) }];
  const soft = () => random.pick([3, 20, 200]);
  const bendable = [
    { spread: { vms: someVms(4), soft: soft() } },
    { gather: { vms: someVms(3), soft: soft() } },
    { lonely: { vms: someVms(1), soft: soft() } },
    { ban: { vms: someVms(4), hosts: ['h0', 'h1'], soft: soft() } },
    { maxVms: { count: 2, soft: soft() } },
  ];
  const rules = [
    ...goal.rules.slice(random.below(2)),
    ...random.shuffled(common).slice(0, random.below(3)),
    { maxMigrations: { perHost: 1 + random.below(2) } },
    ...random.shuffled(bendable).slice(0, random.pick([0, 0, 1, 2])),
  ];
  return { cluster: { ...cluster, durations }, goal: { ...goal, rules }, objective };
}
