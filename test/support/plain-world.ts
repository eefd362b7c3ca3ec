// The semantics of a plan, written naively on names and plain rules. It shares no code with the product.
import { plainBreaches } from './plain-breaches.ts';

export type Move = { kind: string; vm?: string; host?: string; from?: string; to?: string; seconds: number };
export type TimedMove = Move & { start: number; end: number };

/** How things will stand once the moves under way have ended. */
export interface World {
  vms: Record<string, { state: string; place?: string; migrations: number }>;
  online: Record<string, boolean>;
}

const KNOWN_RULES =
  'spread gather lonely ban fence drain root offline maxVms maxMigrations maxOnline serialize nPlusOne traffic'.split(
    ' ',
  );
const MEGABITS_PER_GIB = (8 * 2 ** 30) / 1e6;

const sum = (amounts: number[]) => amounts.reduce((a, b) => a + b, 0);
const product = (choices: Move[][]): Move[][] =>
  choices.reduce<Move[][]>((all, options) => all.flatMap((chosen) => options.map((one) => [...chosen, one])), [[]]);

/** `cluster.durations` must be complete, and rules must list their members by name. */
export function plainSemantics(
  cluster,
  goal,
  { strictCpu, maxMigrations }: { strictCpu: boolean; maxMigrations: number },
) {
  const softness = (rule) => Object.values<any>(rule)[0].soft;
  const hard = (goal.rules ?? []).filter((rule) => !softness(rule));
  const soft = (goal.rules ?? []).filter(softness);
  for (const rule of hard) {
    if (!KNOWN_RULES.includes(Object.keys(rule)[0])) throw new Error(`No plain meaning for ${JSON.stringify(rule)}`);
  }
  const rules = Object.fromEntries(
    KNOWN_RULES.map((key) => [key, hard.flatMap((rule) => (key in rule ? [rule[key]] : []))]),
  );
  const hostNames: string[] = cluster.hosts.map((host) => host.name);
  const vmNames: string[] = cluster.vms.map((vm) => vm.name);
  const storeNames: string[] = (cluster.stores ?? []).map((store) => store.name);
  const spec = Object.fromEntries(
    [...cluster.hosts, ...cluster.vms, ...(cluster.stores ?? [])].map((item) => [item.name, item]),
  );
  const wanted = (vm) => goal.jobs?.[spec[vm].job] ?? goal.vms?.[vm] ?? spec[vm].state;
  const membersOf = (job) => vmNames.filter((vm) => spec[vm].job === job);
  const mates = Object.fromEntries(vmNames.map((vm) => [vm, spec[vm].job ? membersOf(spec[vm].job) : [vm]]));
  const goingOff: string[] = rules.offline.flat();
  const drained: string[] = rules.drain.flat();

  const path = (a, b) => (cluster.links ?? []).filter((link) => link.hosts.includes(a) !== link.hosts.includes(b));
  const fullMbps = Math.floor(MEGABITS_PER_GIB / cluster.durations.migrate.secondsPerGiB);
  const mbps = (move) => Math.min(fullMbps, ...path(move.from, move.to).map((link) => link.bandwidthMbps));

  function vmMove(kind: string, vm: string, from?: string, to?: string): Move {
    const where = kind === 'suspend' || kind === 'resume' ? (from === to ? 'Local' : 'Remote') : '';
    const model = cluster.durations[kind + where];
    const rate = kind === 'migrate' ? mbps({ from, to }) : fullMbps;
    const perGiB = rate < fullMbps ? MEGABITS_PER_GIB / rate : model.secondsPerGiB;
    const seconds =
      spec[vm].durations?.[kind] ?? Math.max(1, Math.ceil(model.seconds + (perGiB * spec[vm].memoryMiB) / 1024));
    return { kind, vm, from, to, seconds };
  }

  const runningOn = (world: World, host) =>
    vmNames.filter((vm) => world.vms[vm].place === host && world.vms[vm].state === 'running');
  const hostsOf = (world: World, vms) =>
    vms.filter((vm) => world.vms[vm].state === 'running').map((vm) => world.vms[vm].place);
  const isForbidden = (vm, host) =>
    drained.includes(host) ||
    rules.ban.some((ban) => ban.vms.includes(vm) && ban.hosts.includes(host)) ||
    rules.fence.some((fence) => fence.vms.includes(vm) && !fence.hosts.includes(host));
  const mayArrive = (vm, host) =>
    !isForbidden(vm, host) && spec[vm].vcpus <= (spec[host].cores ?? Math.ceil(spec[host].cpu));
  const fits = (vms: string[], host, field) => sum(vms.map((vm) => spec[vm][field])) <= spec[host][field];
  const isCrowded = (vms: string[], host) =>
    rules.maxVms.some((limit) => limit.hosts.includes(host) && vms.length > limit.count);

  function hasRoom(world: World, underWay: Move[], vm: string, host: string) {
    const leaving = underWay.filter(
      (move) =>
        move.from === host && move.kind !== 'resume' && (move.kind !== 'stop' || spec[move.vm!].state === 'running'),
    );
    const others = [...runningOn(world, host), ...leaving.map((move) => move.vm!)];
    const all = [...others, vm];
    return (
      fits(all, host, 'memoryMiB') &&
      (!strictCpu || spec[vm].cpu === 0 || fits(all, host, 'cpu')) &&
      !isCrowded(all, host) &&
      mayArrive(vm, host) &&
      !rules.spread.some((vms) => vms.includes(vm) && others.some((other) => vms.includes(other)))
    );
  }

  function hasBandwidth(underWay: Move[], move: Move) {
    const migrations = [...underWay.filter((other) => other.kind === 'migrate'), move];
    const touching = (host) => migrations.filter((other) => other.from === host || other.to === host).length;
    const used = (link) => sum(migrations.filter((other) => path(other.from, other.to).includes(link)).map(mbps));
    return (
      rules.maxMigrations.every(
        ({ perHost = Infinity, perCluster = Infinity }) =>
          migrations.length <= perCluster && touching(move.from) <= perHost && touching(move.to) <= perHost,
      ) &&
      rules.serialize.every((vms) => migrations.filter(({ vm }) => vms.includes(vm)).length <= 1) &&
      path(move.from, move.to).every((link) => used(link) <= link.bandwidthMbps)
    );
  }

  function imagesFit(world: World, underWay: Move[], suspends: Move[]) {
    const images = [
      ...vmNames.filter((vm) => world.vms[vm].state === 'sleeping').map((vm) => [vm, world.vms[vm].place]),
      ...underWay
        .filter((move) => move.kind !== 'migrate' && spec[move.vm!]?.state === 'sleeping')
        .map((move) => [move.vm, move.from]),
      ...suspends.map((move) => [move.vm, move.to]),
    ];
    const held = (store) => sum(images.filter(([, place]) => place === store).map(([vm]) => spec[vm!].memoryMiB));
    return suspends.every(({ to }) => held(to) <= (spec[to!].imageCapacityMiB ?? spec[to!].capacityMiB ?? Infinity));
  }

  /** Each choice is the moves that would start together: one, or all of a job's suspends. */
  function choicesOfVm(world: World, underWay: Move[], vm: string): Move[][] {
    const isBusy = (name) => underWay.some((move) => move.vm === name);
    const isUp = (place) =>
      storeNames.includes(place) || (world.online[place] && !underWay.some((move) => move.host === place));
    const hasChanged = (name) =>
      world.vms[name].state === wanted(name) && !underWay.some((move) => move.vm === name && move.kind !== 'migrate');
    const { state, place, migrations } = world.vms[vm];
    if (isBusy(vm) || (place !== undefined && !isUp(place))) return [];
    const arrivals = (kind) =>
      hostNames
        .filter((host) => (kind !== 'migrate' || host !== place) && isUp(host) && hasRoom(world, underWay, vm, host))
        .map((host) => vmMove(kind, vm, place, host));
    const choices: Move[][] = [];
    const isPinned = spec[vm].migratable === false || rules.root.flat().includes(vm);
    const isPaused = spec[vm].state === 'sleeping' && !mates[vm].every(hasChanged);
    if (state === 'running' && migrations < maxMigrations && !isPinned && !isPaused) {
      for (const move of arrivals('migrate')) if (hasBandwidth(underWay, move)) choices.push([move]);
    }
    if (state === wanted(vm)) return choices;
    if (wanted(vm) === 'running') {
      const awaited = (cluster.jobs?.find((job) => job.name === spec[vm].job)?.after ?? []).flatMap(membersOf);
      if (!awaited.every((other) => wanted(other) === 'running' && hasChanged(other))) return [];
      return arrivals(state === 'sleeping' ? 'resume' : 'start').map((move) => [move]);
    }
    if (wanted(vm) !== 'sleeping') return [...choices, [vmMove('stop', vm, place)]];
    if (vm !== mates[vm][0] || mates[vm].some(isBusy)) return choices;
    const stores = [...hostNames, ...storeNames].filter(isUp);
    const suspends = product(
      mates[vm].map((mate) => stores.map((store) => vmMove('suspend', mate, world.vms[mate].place, store))),
    );
    return [...choices, ...suspends.filter((moves) => imagesFit(world, underWay, moves))];
  }

  /** Only `maxOnline` gains from powering off a host that may stay on, so that is not tried otherwise. */
  function choicesOfHost(world: World, underWay: Move[], host: string): Move[][] {
    const mayGoOff = rules.maxOnline.length > 0 && spec[host].state === 'online' && !drained.includes(host);
    const kind = goingOff.includes(host) || mayGoOff ? 'powerOff' : 'powerOn';
    if (spec[host].powerControl === false || world.online[host] === (kind === 'powerOn')) return [];
    const isInUse =
      vmNames.some((vm) => world.vms[vm].place === host) ||
      underWay.some((move) => move.from === host || move.to === host);
    return kind === 'powerOff' && isInUse ? [] : [[{ kind, host, seconds: cluster.durations[kind].seconds }]];
  }

  function after(world: World, moves: Move[]): World {
    const next = { vms: { ...world.vms }, online: { ...world.online } };
    for (const { kind, vm, host, to } of moves) {
      if (host) next.online[host] = kind === 'powerOn';
      else if (kind === 'migrate')
        next.vms[vm!] = { state: 'running', place: to, migrations: world.vms[vm!].migrations + 1 };
      else next.vms[vm!] = { state: wanted(vm), place: to, migrations: 0 };
    }
    return next;
  }

  function canRestart(world: World, failed: string, [vm, ...rest]: string[]): boolean {
    if (vm === undefined) return keepsRules(world);
    return hostNames.some((host) => {
      const all = [...runningOn(world, host), vm];
      if (
        host === failed ||
        !world.online[host] ||
        !mayArrive(vm, host) ||
        !fits(all, host, 'memoryMiB') ||
        !fits(all, host, 'cpu')
      )
        return false;
      return canRestart(after(world, [{ kind: 'migrate', vm, to: host, seconds: 0 }]), failed, rest);
    });
  }

  function meetsGoal(world: World) {
    if (vmNames.some((vm) => world.vms[vm].state !== wanted(vm)) || goingOff.some((host) => world.online[host]))
      return false;
    return (
      rules.maxOnline.every((count) => hostNames.filter((host) => world.online[host]).length <= count) &&
      keepsRules(world) &&
      (rules.nPlusOne.length === 0 || hostNames.every((host) => canRestart(world, host, runningOn(world, host))))
    );
  }

  function keepsRules(world: World) {
    const isViable = (host) => {
      const vms = runningOn(world, host);
      return (
        fits(vms, host, 'cpu') &&
        fits(vms, host, 'memoryMiB') &&
        !isCrowded(vms, host) &&
        !vms.some((vm) => isForbidden(vm, host)) &&
        rules.lonely.every((set) => new Set(vms.map((vm) => set.includes(vm))).size < 2)
      );
    };
    const labelsOf = (job) => hostsOf(world, membersOf(job.name)).map((host) => spec[host].labels[job.within]);
    return (
      hostNames.every(isViable) &&
      rules.spread.every((vms) => new Set(hostsOf(world, vms)).size === hostsOf(world, vms).length) &&
      rules.gather.every((vms) => new Set(hostsOf(world, vms)).size < 2) &&
      (cluster.jobs ?? []).every((job) => !job.within || new Set(labelsOf(job)).size < 2)
    );
  }

  function penalty(world: World) {
    const wishes = (goal.preferences ?? []).map(
      ({ vms, hosts, avoid = false, weight }) =>
        weight * hostsOf(world, vms).filter((host) => hosts.includes(host) === avoid).length,
    );
    const traffic = rules.traffic.flatMap(({ vms, weight }) =>
      hostsOf(world, vms).flatMap((a, index, hosts) => hosts.slice(index + 1).map((b) => weight * path(a, b).length)),
    );
    return sum(wishes) + sum(traffic) + (soft.length > 0 ? softPenalty(world) : 0);
  }

  function softPenalty(world: World) {
    const hosts = cluster.hosts.map((host) => ({ cores: Math.ceil(host.cpu), ...host }));
    const ended = cluster.vms
      .filter(({ name }) => world.vms[name].state === 'running')
      .map(({ name, state, host, vcpus, memoryMiB }) => ({
        name,
        host: world.vms[name].place,
        from: state === 'running' ? host : undefined,
        amounts: { vcpus, memory: memoryMiB / 1024 },
      }));
    return sum(
      soft.map((rule) => (softness(rule) === true ? 100_000 : softness(rule)) * plainBreaches(rule, ended, hosts)),
    );
  }

  const first: World = {
    vms: Object.fromEntries(
      cluster.vms.map((vm) => [vm.name, { state: vm.state, place: vm.host ?? vm.store, migrations: 0 }]),
    ),
    online: Object.fromEntries(cluster.hosts.map((host) => [host.name, host.state === 'online'])),
  };
  /** For each VM and host, what it could begin now. */
  const actors = [
    ...vmNames.map((vm) => (world: World, underWay: Move[]) => choicesOfVm(world, underWay, vm)),
    ...hostNames.map((host) => (world: World, underWay: Move[]) => choicesOfHost(world, underWay, host)),
  ];
  return { first, actors, after, meetsGoal, penalty };
}
