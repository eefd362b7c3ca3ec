/** A tiny random cluster and a plan for it that breaks nothing while there is no rule, in both file formats. */
import { Random } from '../../src/core/random.ts';

export const RACKS = { n1: 'a', n2: 'a', n3: 'b', n4: undefined, n5: 'b', n6: 'c' };
export const HOSTS = Object.keys(RACKS);
export const VMS = ['v1', 'v2', 'v3', 'v4', 'v5'];
const BUSY_HOSTS = HOSTS.slice(0, 4);
const STATE_RULES = { running: 'running', waiting: 'ready', sleeping: 'sleeping', terminated: 'killed' };

export function randomScene(random: Random) {
  const hosts = HOSTS.map((name) => ({ name, online: BUSY_HOSTS.includes(name) || random.below(2) === 0 }));
  const actions = [];
  const add = (change, start, seconds) =>
    actions.push({ ...change, id: `a${actions.length}`, start, end: start + seconds, after: [], reason: '' });
  const elsewhere = (host) => random.pick(BUSY_HOSTS.filter((other) => other !== host));
  const vms = VMS.map((vm) => {
    const state = random.pick(['running', 'running', 'running', 'running', 'waiting', 'sleeping']);
    const from = state === 'waiting' ? undefined : random.pick(BUSY_HOSTS);
    const [start, seconds, to] = [random.below(3), 1 + random.below(2), elsewhere(from)];
    const migrate = { kind: 'migrate', vm, from, to };
    const [want, ...changes] = random.pick(
      {
        waiting: [['waiting'], ['running', { kind: 'start', vm, to }]],
        sleeping: [['sleeping'], ['running', { kind: 'resume', vm, from, to }]],
        running: [
          ['running'],
          ['running'],
          ['running', migrate],
          ['running', migrate],
          ['running', migrate],
          ['running', migrate, { kind: 'migrate', vm, from: to, to: elsewhere(to) }],
          ['sleeping', { kind: 'suspend', vm, from, to: from }],
          ['waiting', { kind: 'stop', vm, from, leaves: 'waiting' }],
          ['terminated', { kind: 'stop', vm, from, leaves: 'terminated' }],
        ],
      }[state],
    );
    changes.forEach((change, at) => add(change, start + at * seconds, seconds));
    return { name: vm, state, host: from, want, seconds, disk: 1 + random.below(3), vcpus: 1 + random.below(2) };
  });
  for (const { name, online } of hosts.slice(BUSY_HOSTS.length)) {
    if (random.below(2) === 0) add({ kind: online ? 'powerOff' : 'powerOn', host: name }, random.below(3), 1);
  }
  return { hosts, vms, actions: actions.sort((a, b) => a.start - b.start), diskCapacity: 100 };
}

const changing = (scene) => scene.vms.filter(({ state, want }) => state !== want);

export function clusterFileOf(scene, rules) {
  const kinds = ['start', 'stop', 'migrate', 'suspend', 'resume'];
  return {
    hosts: scene.hosts.map(({ name, online }) => ({
      name,
      state: online ? 'online' : 'offline',
      cpu: 16,
      memory: '64GiB',
      resources: { disk: scene.diskCapacity },
      labels: { name, ...(RACKS[name] && { rack: RACKS[name] }) },
      durations: { powerOn: '1s', powerOff: '1s' },
    })),
    vms: scene.vms.map(({ name, state, host, want, seconds, disk, vcpus }) => ({
      name,
      state,
      host,
      want: want === state ? undefined : want,
      vcpus,
      memory: '1GiB',
      resources: { disk },
      labels: { size: `d${disk}` },
      durations: Object.fromEntries(kinds.map((kind) => [kind, `${seconds}s`])),
    })),
    rules,
  };
}

/** Names become numbers that are not their indexes, and `ns` views give the names back. */
export function instanceOf(scene, constraints) {
  const ids = new Map([...HOSTS.map((name, at) => [name, 10 + at]), ...VMS.map((name, at) => [name, 50 - at])]);
  const names = (type, list) => ({
    id: 'ns',
    type,
    map: Object.fromEntries(list.map((name) => [name, ids.get(name)])),
  });
  const byId = (items, value) => Object.fromEntries(items.map((item) => [ids.get(item.name), value(item)]));
  const idsOf = (items) => items.map(({ name }) => ids.get(name));
  const held = (state, host) => idsOf(scene.vms.filter((vm) => vm.state === state && vm.host === host));
  const kinds = ['boot', 'shutdown', 'kill', 'migrate', 'suspend', 'resume'];
  const wishes = changing(scene).map(({ name, want }) => ({ id: STATE_RULES[want], vm: name }));
  return {
    model: {
      mapping: {
        onlineNodes: byId(
          scene.hosts.filter(({ online }) => online),
          ({ name }) => ({ runningVMs: held('running', name), sleepingVMs: held('sleeping', name) }),
        ),
        offlineNodes: idsOf(scene.hosts.filter(({ online }) => !online)),
        readyVMs: held('waiting', undefined),
      },
      attributes: { vms: byId(scene.vms, ({ seconds }) => Object.fromEntries(kinds.map((kind) => [kind, seconds]))) },
      views: [
        names('node', HOSTS),
        names('vm', VMS),
        {
          id: 'shareableResource',
          rcId: 'disk',
          defCapacity: scene.diskCapacity,
          nodes: {},
          vms: byId(scene.vms, ({ disk }) => disk),
        },
      ],
    },
    constraints: JSON.parse(JSON.stringify([...wishes, ...constraints], (_, value) => ids.get(value) ?? value)),
  };
}

/** What a plan does, second by second, worked out in the slowest and plainest way. */
export function timelineOf(scene, actions) {
  const isArrival = ({ kind }) => ['start', 'resume', 'migrate'].includes(kind);
  const actionsOf = (vms) => actions.filter(({ vm }) => vms.includes(vm));
  const vm = (name) => scene.vms.find((other) => other.name === name);
  const hostsAt = (name, time) => {
    let hosts = vm(name).state === 'running' ? [vm(name).host] : [];
    for (const action of actionsOf([name])) {
      if (isArrival(action) && action.start <= time) hosts.push(action.to);
      if (action.end <= time) hosts = isArrival(action) ? [action.to] : [];
    }
    return hosts;
  };
  const isPoweredAt = (name, time) => {
    const action = actions.find(({ host }) => host === name);
    if (!action) return scene.hosts.find((host) => host.name === name).online;
    return action.kind === 'powerOn' ? action.start <= time : time < action.end;
  };
  return {
    vm,
    actions,
    actionsOf,
    hostsAt,
    isPoweredAt,
    arrivalsOf: (vms) => actionsOf(vms).filter(isArrival),
    migrationsOf: (vms) => actionsOf(vms).filter(({ kind }) => kind === 'migrate'),
    endHostsOf: (vms) => vms.flatMap((name) => hostsAt(name, Infinity)),
    endStateOf(name) {
      const last = actionsOf([name]).findLast(({ kind }) => kind !== 'migrate');
      return last ? (last.leaves ?? (last.kind === 'suspend' ? 'sleeping' : 'running')) : vm(name).state;
    },
  };
}
