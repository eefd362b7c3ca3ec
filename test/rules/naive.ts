/**
 * Each rule as the manual states it. A case draws a rule's arguments, and gives the rule as a cluster file has it, the
 * same as BtrPlace's constraints where there are any, and a predicate over a plan's timeline.
 */
import { HOSTS, RACKS, VMS } from './scene.ts';

const some = (random, items, count) => random.shuffled(items).slice(0, count);
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const distinct = (items) => new Set(items).size;
const others = (vms) => VMS.filter((vm) => !vms.includes(vm));
const itself = (host) => host;
const rackOf = (host) => RACKS[host];
const RACK_LISTS = [['n1', 'n2'], ['n3', 'n5'], ['n6']];
/** The host that a migration leaves. A resume's `from` holds only an image. */
const sourceOf = (arrival) => (arrival.kind === 'migrate' ? [arrival.from] : []);

function apart(plan, sets, groupOf, continuous) {
  return sets.every((set) => {
    const rivals = sets.filter((other) => other !== set).flat();
    const rivalGroupsAt = (time) => rivals.flatMap((vm) => plan.hostsAt(vm, time)).map(groupOf);
    const joins = (arrival) =>
      !sourceOf(arrival).map(groupOf).includes(groupOf(arrival.to)) &&
      rivalGroupsAt(arrival.start).includes(groupOf(arrival.to));
    const endsApart = plan.endHostsOf(set).every((host) => !rivalGroupsAt(Infinity).includes(groupOf(host)));
    return endsApart && !(continuous && plan.arrivalsOf(set).some(joins));
  });
}

function together(plan, vms, groupOf, continuous) {
  const oneGroup = (hosts) => distinct(hosts.map(groupOf)) <= 1 && hosts.every(groupOf);
  const first = vms.flatMap((vm) => plan.hostsAt(vm, -1));
  const running = vms.filter((vm) => plan.hostsAt(vm, -1).length > 0);
  const isAlone = running.length === 1 && plan.endHostsOf(running).length === 1;
  const others = vms.filter((vm) => !running.includes(vm));
  if (continuous && isAlone && !before(plan.arrivalsOf(running), plan.arrivalsOf(others))) return false;
  const onTheWay = [...(oneGroup(first) && !isAlone ? first : []), ...plan.arrivalsOf(vms).map(({ to }) => to)];
  return oneGroup([...plan.endHostsOf(vms), ...(continuous ? onTheWay : [])]);
}

function within(plan, hosts, weightOf, most, continuous) {
  const inside = (list) => list.some((host) => hosts.includes(host));
  const loadAt = (time) => sum(VMS, (vm) => (inside(plan.hostsAt(vm, time)) ? weightOf(plan.vm(vm)) : 0));
  const entries = plan.arrivalsOf(VMS).filter((arrival) => inside([arrival.to]) && !inside(sourceOf(arrival)));
  return [Infinity, ...(continuous ? entries.map(({ start }) => start) : [])].every((time) => loadAt(time) <= most);
}

const keptTo = (plan, vms, allowed) =>
  [...plan.endHostsOf(vms), ...plan.arrivalsOf(vms).map(({ to }) => to)].every(allowed);
const before = (first, second) => first.every((a) => second.every((b) => a.end <= b.start));
const atOnce = (actions, most) =>
  actions.every(({ start }) => actions.filter((other) => other.start <= start && start < other.end).length <= most);
const perHost = (migrations, most) =>
  HOSTS.every((host) =>
    atOnce(
      migrations.filter(({ from, to }) => from === host || to === host),
      most,
    ),
  );

/** Left out, `continuous` takes the rule's default. */
function timed(byDefault, make) {
  return (random, scene) => {
    const continuous = random.pick([true, false, undefined]);
    const { rule, btrplace, holds } = make(random, continuous ?? byDefault, scene);
    const [[key, body]] = Object.entries(rule);
    return {
      rule: { [key]: { ...body, continuous } },
      btrplace: btrplace?.map((one) => ({ ...one, continuous })),
      holds,
    };
  };
}

const state = (key, wanted, from) => (random, scene) => {
  const vm = random.pick(scene.vms);
  if (!from.includes(vm.state)) return undefined;
  // The rule takes the place of the VM's own wish.
  vm.want = vm.state;
  return {
    rule: { [key]: vm.name },
    btrplace: [{ id: key, vm: vm.name }],
    holds: (plan) => plan.endStateOf(vm.name) === wanted,
  };
};

const power = (key) => (random) => {
  const node = random.pick(HOSTS);
  return {
    rule: { [key]: node },
    btrplace: [{ id: key, node }],
    holds: (plan) => plan.isPoweredAt(node, Infinity) === (key === 'online'),
  };
};

const placement = (key) => (random) => {
  const [vms, hosts] = [some(random, VMS, 2), some(random, HOSTS, 3)];
  return {
    rule: { [key]: { vms, hosts } },
    btrplace: vms.map((vm) => ({ id: key, vm, nodes: hosts })),
    holds: (plan) => keptTo(plan, vms, (host) => hosts.includes(host) === (key === 'fence')),
  };
};

const twoSets = (random) => {
  const vms = random.shuffled(VMS);
  return [vms.slice(0, 2), vms.slice(2, 3)];
};

export const CASES = {
  spread: timed(true, (random, continuous) => {
    const vms = some(random, VMS, 3);
    return {
      rule: { spread: { vms } },
      btrplace: [{ id: 'spread', vms }],
      holds: (plan) =>
        apart(
          plan,
          vms.map((vm) => [vm]),
          itself,
          continuous,
        ),
    };
  }),
  'spread by rack, of VMs chosen by label': timed(true, (random, continuous, scene) => {
    const { disk } = random.pick(scene.vms);
    const sets = scene.vms.filter((vm) => vm.disk === disk).map(({ name }) => [name]);
    return {
      rule: { spread: { vms: { labels: { size: `d${disk}` } }, by: 'rack' } },
      holds: (plan) => apart(plan, sets, rackOf, continuous),
    };
  }),
  split: timed(false, (random, continuous) => {
    const sets = twoSets(random);
    return {
      rule: { split: { sets } },
      btrplace: [{ id: 'split', parts: sets }],
      holds: (plan) => apart(plan, sets, itself, continuous),
    };
  }),
  'split by rack': timed(false, (random, continuous) => {
    const sets = twoSets(random);
    return { rule: { split: { sets, by: 'rack' } }, holds: (plan) => apart(plan, sets, rackOf, continuous) };
  }),
  lonely: timed(false, (random, continuous) => {
    const vms = some(random, VMS, 2);
    return {
      rule: { lonely: { vms } },
      btrplace: [{ id: 'lonely', vms }],
      holds: (plan) => apart(plan, [vms, others(vms)], itself, continuous),
    };
  }),
  gather: timed(false, (random, continuous) => {
    const vms = some(random, VMS, 2);
    return {
      rule: { gather: { vms } },
      btrplace: [{ id: 'gather', vms }],
      holds: (plan) => together(plan, vms, itself, continuous),
    };
  }),
  among: timed(false, (random, continuous) => {
    const vms = some(random, VMS, 2);
    return {
      rule: { among: { vms, by: random.pick(['rack', RACK_LISTS]) } },
      btrplace: [{ id: 'among', vms, parts: RACK_LISTS }],
      holds: (plan) => together(plan, vms, rackOf, continuous),
    };
  }),
  splitAmong: timed(false, (random, continuous) => {
    const sets = twoSets(random);
    return {
      rule: { splitAmong: { sets, by: 'rack' } },
      btrplace: [{ id: 'splitAmong', vParts: sets, pParts: RACK_LISTS }],
      holds: (plan) =>
        sets.every((set) => together(plan, set, rackOf, continuous)) && apart(plan, sets, rackOf, continuous),
    };
  }),
  ban: placement('ban'),
  fence: placement('fence'),
  'drain, of hosts chosen by label'(random) {
    const rack = random.pick(['a', 'b', 'c']);
    const stayOn = (plan) =>
      HOSTS.every((host) => RACKS[host] !== rack || !plan.isPoweredAt(host, -1) || plan.isPoweredAt(host, Infinity));
    return {
      rule: { drain: { labels: { rack } } },
      holds: (plan) => keptTo(plan, VMS, (host) => RACKS[host] !== rack) && stayOn(plan),
    };
  },
  'drain, but for one VM'(random) {
    const [host, except] = [random.pick(HOSTS), random.pick(VMS)];
    const holds = (plan) =>
      plan.arrivalsOf(VMS).every(({ to }) => to !== host) &&
      !plan.endHostsOf(VMS.filter((vm) => vm !== except)).includes(host) &&
      (!plan.isPoweredAt(host, -1) || plan.isPoweredAt(host, Infinity));
    return { rule: { drain: { hosts: host, except } }, holds };
  },
  root(random) {
    const vm = random.pick(VMS);
    return {
      rule: { root: vm },
      btrplace: [{ id: 'root', vm }],
      holds: (plan) => plan.migrationsOf([vm]).length === 0,
    };
  },
  quarantine(random) {
    const node = random.pick(HOSTS);
    return {
      rule: { quarantine: node },
      btrplace: [{ id: 'quarantine', node }],
      holds: (plan) => plan.arrivalsOf(VMS).every((arrival) => ![arrival.to, ...sourceOf(arrival)].includes(node)),
    };
  },
  resourceCapacity: timed(false, (random, continuous) => {
    const [hosts, amount] = [some(random, HOSTS, 2), random.below(7)];
    return {
      rule: { resourceCapacity: { hosts, resource: 'disk', amount } },
      btrplace: [{ id: 'resourceCapacity', nodes: hosts, rc: 'disk', amount }],
      holds: (plan) => within(plan, hosts, (vm) => vm.disk, amount, continuous),
    };
  }),
  runningCapacity: timed(false, (random, continuous) => {
    const [hosts, count] = [some(random, HOSTS, 2), random.below(4)];
    return {
      rule: { runningCapacity: { hosts, count } },
      btrplace: [{ id: 'runningCapacity', nodes: hosts, amount: count }],
      holds: (plan) => within(plan, hosts, () => 1, count, continuous),
    };
  }),
  maxVms: timed(true, (random, continuous) => {
    const [hosts, count] = [some(random, HOSTS, 3), random.below(3)];
    return {
      rule: { maxVms: { hosts, count } },
      holds: (plan) => hosts.every((host) => within(plan, [host], () => 1, count, continuous)),
    };
  }),
  maxVcpusPerCore: timed(true, (random, continuous) => {
    const vcpus = 2 + random.below(3);
    return {
      rule: { maxVcpusPerCore: { ratio: vcpus / 16 } },
      holds: (plan) => HOSTS.every((host) => within(plan, [host], (vm) => vm.vcpus, vcpus, continuous)),
    };
  }),
  overbook(random, scene) {
    const [hosts, ratio] = [some(random, HOSTS, 4), random.pick([1.5, 2])];
    scene.diskCapacity = 3;
    const offered = (host) => (hosts.includes(host) ? 3 * ratio : 3);
    return {
      rule: { overbook: { hosts, resource: 'disk', ratio } },
      btrplace: hosts.map((node) => ({ id: 'overbook', node, rc: 'disk', ratio })),
      holds: (plan) => HOSTS.every((host) => within(plan, [host], (vm) => vm.disk, offered(host), true)),
    };
  },
  preserve(random, scene) {
    const [vm, amount] = [random.pick(VMS), 1 + random.below(6)];
    scene.diskCapacity = 6;
    const holds = (plan) => {
      const { disk } = plan.vm(vm);
      const [move] = plan.actionsOf([vm]);
      const amountOn = (host, time) => {
        if (!move) return time === Infinity ? amount : Math.min(disk, amount);
        return plan.hostsAt(vm, -1).includes(host) && time < move.end ? disk : amount;
      };
      const load = (host, time) =>
        sum(VMS, (name) =>
          plan.hostsAt(name, time).includes(host) ? (name === vm ? amountOn(host, time) : plan.vm(name).disk) : 0,
        );
      return (
        HOSTS.every((host) => load(host, Infinity) <= 6) &&
        plan.arrivalsOf(VMS).every(({ to, start }) => load(to, start) <= 6)
      );
    };
    return {
      rule: { preserve: { vms: vm, resource: 'disk', amount } },
      btrplace: [{ id: 'preserve', vm, rc: 'disk', amount }],
      holds,
    };
  },
  nPlusOne(random, scene) {
    scene.diskCapacity = 3 + random.below(2);
    const fit = ([vm, ...rest], free) =>
      !vm || free.some((room, at) => room >= vm.disk && fit(rest, free.with(at, room - vm.disk)));
    const holds = (plan) => {
      const online = HOSTS.filter((host) => plan.isPoweredAt(host, Infinity));
      const on = (host) => scene.vms.filter(({ name }) => plan.endHostsOf([name]).includes(host));
      const free = (host) => scene.diskCapacity - sum(on(host), (vm) => vm.disk);
      return (
        HOSTS.every((host) => within(plan, [host], (vm) => vm.disk, scene.diskCapacity, true)) &&
        online.every((failed) => fit(on(failed), online.filter((host) => host !== failed).map(free)))
      );
    };
    return { rule: { nPlusOne: true }, holds };
  },
  maxOnline: timed(false, (random, continuous) => {
    const [hosts, count] = [HOSTS.slice(3), 1 + random.below(2)];
    const holds = (plan) => {
      const starts = plan.actions
        .filter(({ kind, host }) => kind === 'powerOn' && hosts.includes(host))
        .map(({ start }) => start);
      return [Infinity, ...(continuous ? starts : [])].every(
        (time) => hosts.filter((host) => plan.isPoweredAt(host, time)).length <= count,
      );
    };
    return {
      rule: { maxOnline: { hosts, count } },
      btrplace: [{ id: 'maxOnline', nodes: hosts, amount: count }],
      holds,
    };
  }),
  online: power('online'),
  offline: power('offline'),
  running: state('running', 'running', ['running', 'waiting', 'sleeping']),
  ready: state('ready', 'waiting', ['running', 'waiting']),
  sleeping: state('sleeping', 'sleeping', ['running', 'sleeping']),
  killed: state('killed', 'terminated', ['running', 'waiting', 'sleeping']),
  noDelay(random) {
    const vm = random.pick(VMS);
    return {
      rule: { noDelay: vm },
      btrplace: [{ id: 'noDelay', vm }],
      holds: (plan) => plan.actionsOf([vm]).every(({ start }) => start === 0),
    };
  },
  deadline(random) {
    const [vms, seconds] = [some(random, VMS, 2), 1 + random.below(3)];
    return {
      rule: { deadline: { vms, within: `${seconds}s` } },
      holds: (plan) => plan.actionsOf(vms).every(({ end }) => end <= seconds),
    };
  },
  'deadline, for a VM that stays running'(random, scene) {
    const [{ name: vm, state: now, want }, seconds] = [random.pick(scene.vms), 1 + random.below(3)];
    return {
      rule: { deadline: { vms: vm, within: `${seconds}s`, stayingRunning: true } },
      btrplace: [{ id: 'Deadline', vm, timestamp: `+00:00:0${seconds}` }],
      holds: (plan) =>
        now !== 'running' || want !== 'running' || plan.actionsOf([vm]).every(({ end }) => end <= seconds),
    };
  },
  seq(random) {
    const vms = some(random, VMS, 4);
    const changes = (plan, list) => plan.actionsOf(list).filter(({ kind }) => kind !== 'migrate');
    return {
      rule: { seq: vms },
      btrplace: [{ id: 'seq', vms }],
      holds: (plan) => vms.every((vm, at) => before(changes(plan, [vm]), changes(plan, vms.slice(at + 1)))),
    };
  },
  precedence(random) {
    const [first, [vm2]] = twoSets(random);
    return {
      rule: { precedence: { first, second: vm2 } },
      btrplace: first.map((vm1) => ({ id: 'precedence', vm1, vm2 })),
      holds: (plan) => before(plan.migrationsOf(first), plan.migrationsOf([vm2])),
    };
  },
  serialize(random) {
    const vms = some(random, VMS, 4);
    return {
      rule: { serialize: vms },
      btrplace: [{ id: 'serialize', vms }],
      holds: (plan) => atOnce(plan.migrationsOf(vms), 1),
    };
  },
  sync(random) {
    const vms = some(random, VMS, 3);
    return {
      rule: { sync: vms },
      btrplace: [{ id: 'sync', vms }],
      holds: (plan) => distinct(plan.migrationsOf(vms).map(({ end }) => end)) <= 1,
    };
  },
  'sync, with post-copy'(random) {
    const vms = some(random, VMS, 3);
    const switchover = ({ vm, start, end }) => (vm === vms[0] ? start : end);
    return {
      rule: { sync: { vms, postCopy: vms[0] } },
      holds: (plan) => distinct(plan.migrationsOf(vms).map(switchover)) <= 1,
    };
  },
  maxMigrations(random) {
    const [vms, host, cluster] = [
      random.pick([undefined, some(random, VMS, 4)]),
      1 + random.below(2),
      1 + random.below(3),
    ];
    return {
      rule: { maxMigrations: { vms, perHost: host, perCluster: cluster } },
      holds: (plan) => perHost(plan.migrationsOf(vms ?? VMS), host) && atOnce(plan.migrationsOf(vms ?? VMS), cluster),
    };
  },
};
