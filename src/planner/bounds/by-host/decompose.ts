import { append, leastOf, range, sumOf } from '../../../core/collections.ts';
import type { Problem } from '../../../core/problem.ts';
import { domainsOf, settledGroup } from '../../problem/domains.ts';
import { changesState, nativesOf, runningDimensionsOf } from '../../problem/loads.ts';
import { mayResumeLocally, quickestChangeSeconds } from '../earliest.ts';
import { crowdedHostsOf, obligationsOf } from '../obligations.ts';
import { unavoidableBoots } from '../power.ts';
import { leastWait, slotsOf } from '../queues.ts';
import { sortBySize, type SizeLimits } from '../sizes.ts';
import { spreadDimensions } from '../spreads.ts';
import type { Alternative, Amounts, Arrival, Decomposition, Departure, HostPart, Size } from './types.ts';

/** A host's further gatherings and rivalries are left out, which only loosens the bound. */
const MOST_GATHERINGS = 4;
const MOST_SPREADS = 2;
const MOST_ALTERNATIVES = 64;
/** More tolls than this would be slow to settle, and each host would weigh too many arrivals. */
const MOST_SIZES = 16;
/** Stands for no limit, where Infinity would spoil a product. */
const AMPLE = 2 ** 50;

const keepsRunning = (problem: Problem, vm: number): boolean =>
  problem.wanted[vm] === 'running' && !changesState(problem, vm);

/** The sets of running VMs that must end on one host. No VM is in two. */
export function gatheringsOf(problem: Problem): (readonly number[])[] {
  const taken = new Set<number>();
  const counts = new Int32Array(problem.cluster.hosts.length);
  return problem.primitives.flatMap((each) => {
    if (each.kind !== 'sameGroup' || each.groups || settledGroup(problem, each) !== undefined) return [];
    const vms = each.vms.filter((vm) => keepsRunning(problem, vm) && !taken.has(vm));
    const hosts = [...new Set(vms.map((vm) => problem.origin[vm]))];
    if (vms.length < 2 || hosts.some((host) => counts[host] === MOST_GATHERINGS)) return [];
    for (const vm of vms) taken.add(vm);
    for (const host of hosts) counts[host]++;
    return [vms];
  });
}

/** Splits a problem into one part for each host. Whatever a part leaves out, such as most rules on arrivals, makes it easier. */
export function decompose(problem: Problem, limits: SizeLimits = { most: MOST_SIZES }): Decomposition {
  const { cluster, origin, wanted, seconds } = problem;
  const domains = domainsOf(problem);
  const { stateChanges, evacuees, faults } = obligationsOf(problem);
  const dimensions = [
    ...runningDimensionsOf(problem),
    // A spread over most of the hosts leaves its VMs few places to go.
    ...spreadDimensions(problem, 0.8 * cluster.hosts.length, MOST_SPREADS),
  ];
  const nothing = dimensions.map(() => 0);
  const landingOf = (vm: number): Amounts => dimensions.map(({ landing }) => landing[vm]);

  const gatherings = gatheringsOf(problem);
  const gatheringOf = new Map(gatherings.flatMap((vms, index) => vms.map((vm) => [vm, index])));
  const rivalries = new Map<number, (readonly (readonly number[])[])[]>();
  for (const { rivals, vms } of faults) {
    if (!rivals || !vms.every((vm) => origin[vm] === origin[vms[0]])) continue;
    append(
      rivalries,
      origin[vms[0]],
      rivals.map((camp) => camp.filter((vm) => !gatheringOf.has(vm))),
    );
  }

  // Where VMs must leave they queue for slots. Others leave only to make room, and then it is room that is short.
  const crowded = new Set([...crowdedHostsOf(problem), ...rivalries.keys()]);
  const isRoomAwaited = stateChanges.some((vm) => wanted[vm] === 'running');
  const queues = (vm: number): boolean =>
    keepsRunning(problem, vm) && (crowded.has(origin[vm]) || !(isRoomAwaited || gatheringOf.has(vm)));
  const prefersHome = (vm: number): boolean =>
    cluster.vms[vm].state === 'sleeping' &&
    wanted[vm] === 'running' &&
    mayResumeLocally(problem, vm) &&
    seconds.resumeLocal[vm] < seconds.resumeRemote[vm];
  const travellers = range(origin.length).filter((vm) => wanted[vm] === 'running' && !gatheringOf.has(vm));
  const byWait = [travellers.filter(queues), travellers.filter((vm) => !queues(vm))];
  const sizeOf = new Int32Array(origin.length).fill(-1);
  const sizes = sortBySize(problem, dimensions, byWait, limits).map((vms, size): Size => {
    for (const vm of vms) sizeOf[vm] = size;
    return {
      amounts: dimensions.map(({ landing }) => leastOf(vms, (vm) => landing[vm])),
      waitsForRoom: !queues(vms[0]),
      vms,
      newcomers: vms.filter((vm) => changesState(problem, vm) && !prefersHome(vm)).length,
      seconds: sumOf(vms, (vm) => seconds.migrate[vm]) / vms.length,
    };
  });

  const departure = (vm: number, fields: Partial<Departure>): Departure => ({
    vm,
    price: fields.price ?? 0,
    size: fields.size ?? -1,
    leastToll: fields.leastToll ?? 0,
    amounts: fields.amounts ?? nothing,
    held: fields.held ?? nothing,
    from: fields.from ?? 0,
    until: fields.until ?? Infinity,
    queues: fields.queues ?? false,
    cancels: fields.cancels,
    key: fields.key ?? '',
  });

  const migration = (vm: number): Departure =>
    departure(vm, {
      price: seconds.migrate[vm],
      size: sizeOf[vm],
      amounts: landingOf(vm),
      held: dimensions.map(({ leaving, landing }) => Math.min(leaving[vm], landing[vm])),
      from: seconds.migrate[vm],
      queues: queues(vm),
      key: `${seconds.migrate[vm]}`,
    });

  /** What a host's VMs may do, before its gatherings and rivalries are settled. */
  const choicesOn = (host: number): Alternative => {
    const [arrivals, forced, optional]: [Arrival[], Departure[], Departure[]] = [[], [], []];
    for (const vm of nativesOf(problem)[host]) {
      const [mayMigrate, migrate] = [!domains.pin(vm), seconds.migrate[vm]];
      if (keepsRunning(problem, vm)) {
        if (!gatheringOf.has(vm) && (mayMigrate || evacuees.has(vm)))
          (evacuees.has(vm) ? forced : optional).push(migration(vm));
      } else if (cluster.vms[vm].state === 'running') {
        const [held, until] = [dimensions.map(({ leaving }) => leaving[vm]), quickestChangeSeconds(problem, vm)];
        forced.push(departure(vm, { held, from: until }));
        // To migrate first frees the room sooner, and puts off the VM's own suspend or stop by as long.
        const early = { price: 2 * migrate, held, from: migrate, until, key: `${migrate} ${until}` };
        if (mayMigrate && migrate < until) optional.push(departure(vm, early));
      } else if (prefersHome(vm)) {
        const [local, remote, amounts, size] = [
          seconds.resumeLocal[vm],
          seconds.resumeRemote[vm],
          landingOf(vm),
          sizeOf[vm],
        ];
        const key = [local, remote, migrate, mayMigrate, amounts].join();
        arrivals.push({ amounts, slotSeconds: 0 });
        optional.push(
          departure(vm, { price: remote - local, size, amounts, cancels: arrivals.at(-1), key: `remote ${key}` }),
        );
        // Or it resumes here and migrates on, which waits for the resume or else pays the toll.
        const onward = { price: migrate, size, leastToll: local, amounts, held: amounts, from: local + migrate, key };
        if (mayMigrate) optional.push(departure(vm, onward));
      }
    }
    return { homes: 0, arrivals, forced, optional };
  };

  const withGathering = (host: number, base: Alternative, vms: readonly number[], bit: number): Alternative[] => {
    const [here, others] = [vms.filter((vm) => origin[vm] === host), vms.filter((vm) => origin[vm] !== host)];
    const away = { ...base, forced: [...base.forced, ...here.map(migration)] };
    const waiting = others.filter((vm) => !queues(vm));
    // Those that are here could go out and come back, so their room is lent meanwhile.
    const lent = here.map(migration).map(({ vm, held, from }) => departure(vm, { held, from }));
    const taken = others.filter(queues).map((vm) => departure(vm, { amounts: landingOf(vm).map((amount) => -amount) }));
    const home = {
      homes: base.homes | bit,
      arrivals: [
        ...base.arrivals,
        ...waiting.map((vm) => ({ amounts: landingOf(vm), slotSeconds: seconds.migrate[vm] })),
      ],
      forced: [...base.forced, ...lent, ...taken],
      optional: base.optional,
    };
    return [
      ...(here.some((vm) => domains.pin(vm)) ? [] : [away]),
      ...(vms.every((vm) => domains.whyNotEnd(vm, host) === undefined) ? [home] : []),
    ];
  };

  const withRivals = (base: Alternative, camps: readonly (readonly number[])[]): Alternative[] =>
    camps.map((staying) => {
      const leaving = new Set(camps.filter((camp) => camp !== staying).flat());
      const forced = [...base.forced, ...base.optional.filter(({ vm }) => leaving.has(vm))];
      return { ...base, forced, optional: base.optional.filter(({ vm }) => !leaving.has(vm)) };
    });

  const partOf = (host: number): HostPart => {
    const own = [...new Set(nativesOf(problem)[host].flatMap((vm) => gatheringOf.get(vm) ?? []))];
    let alternatives = [choicesOn(host)];
    own.forEach((index, at) => {
      alternatives = alternatives.flatMap((base) => withGathering(host, base, gatherings[index], 1 << at));
    });
    for (const camps of rivalries.get(host) ?? []) {
      if (alternatives.length * camps.length > MOST_ALTERNATIVES) continue;
      alternatives = alternatives.flatMap((base) => withRivals(base, camps));
    }
    return {
      room: dimensions.map(({ duringCapacity, restingLoad }) =>
        Math.min(AMPLE, duringCapacity[host] - restingLoad[host]),
      ),
      endRoom: dimensions.map(({ endCapacity, endLoad }) =>
        Math.min(AMPLE, Math.max(0, endCapacity[host]) - endLoad[host]),
      ),
      isOpen: domains.mayHoldVms(host),
      gatherings: own,
      alternatives,
    };
  };

  const slots = slotsOf(problem);
  return {
    fixedCost:
      sumOf(stateChanges, (vm) => quickestChangeSeconds(problem, vm)) + sumOf(unavoidableBoots(problem), Number),
    slots,
    sizes,
    waitsElsewhere: gatherings.map((vms) =>
      leastWait(
        vms.filter((vm) => !queues(vm)).map((vm) => seconds.migrate[vm]),
        slots,
      ),
    ),
    hostCount: cluster.hosts.length,
    partOf,
  };
}
