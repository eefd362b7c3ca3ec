/** The ways in which VMs can leave and reach each host, as models/flow/actions.mzn counts them. */
import { append, groupBy, largest, leastOf, range } from '../../../core/collections.ts';
import type { Problem } from '../../../core/problem.ts';
import { gatheringsOf } from '../../bounds/by-host/decompose.ts';
import { mayResumeLocally } from '../../bounds/earliest.ts';
import { obligationsOf } from '../../bounds/obligations.ts';
import { domainsOf } from '../../problem/domains.ts';
import { nativesOf, runningDimensionsOf } from '../../problem/loads.ts';
import { runs } from '../subproblem/scope.ts';
import { untilOf, type Stream } from './streams.ts';

export interface Departure {
  readonly host: number;
  readonly stream: number;
  /** The host's own VMs. There are none in a departure for guests alone. */
  readonly vms: readonly number[];
  readonly seconds: number;
  /** The most that one of them holds during the plan, and at its end. */
  readonly holds: readonly number[];
  readonly frees: readonly number[];
  /** From when leaving frees nothing, since the VM would be gone anyway. */
  readonly until: number;
  readonly isForced: boolean;
  readonly takesGuests: boolean;
}

export interface Arrival {
  readonly host: number;
  readonly stream: number;
  readonly way: 'Migration' | 'Start' | 'LocalResume' | 'RemoteResume';
  /** The VMs that could come this way. */
  readonly vms: readonly number[];
  readonly seconds: number;
}

export interface Network {
  readonly problem: Problem;
  readonly streams: readonly Stream[];
  /** For each host. */
  readonly departures: readonly (readonly Departure[])[];
  readonly arrivals: readonly (readonly Arrival[])[];
  /** For each broken rule, the camps of which only one may stay. */
  readonly rivalries: readonly (readonly (readonly number[])[])[];
  readonly gatherings: readonly (readonly number[])[];
}

function arrivalsOn(problem: Problem, streams: readonly Stream[]): Arrival[][] {
  const { cluster, origin, seconds } = problem;
  const domains = domainsOf(problem);
  const arrivals = cluster.hosts.map((): Arrival[] => []);
  streams.forEach(({ vms }, stream) => {
    const add = (hosts: Iterable<number>, way: Arrival['way'], vms: readonly number[], times: Int32Array): void => {
      const least = leastOf(vms, (vm) => times[vm]);
      for (const host of hosts) {
        if (vms.some((vm) => domains.whyNotArrive(vm, host) === undefined))
          arrivals[host].push({ host, stream, way, vms, seconds: least });
      }
    };
    const [waiting, sleeping] = ['waiting', 'sleeping'].map((state) =>
      vms.filter((vm) => cluster.vms[vm].state === state),
    );
    const byImage = new Map<number, number[]>();
    for (const vm of sleeping) if (mayResumeLocally(problem, vm)) append(byImage, origin[vm], vm);
    if (waiting.length < vms.length) add(cluster.hosts.keys(), 'Migration', vms, seconds.migrate);
    add(cluster.hosts.keys(), 'Start', waiting, seconds.start);
    add(cluster.hosts.keys(), 'RemoteResume', sleeping, seconds.resumeRemote);
    for (const [host, mates] of byImage) add([host], 'LocalResume', mates, seconds.resumeLocal);
  });
  return arrivals;
}

export function networkOf(problem: Problem, streams: readonly Stream[]): Network {
  const { evacuees, faults } = obligationsOf(problem);
  const { migrate } = problem.seconds;
  const measures = runningDimensionsOf(problem);
  const streamOf = new Map(streams.flatMap(({ vms }, stream) => vms.map((vm) => [vm, stream])));
  const mayMove = (vms: readonly number[]): boolean => vms.every((vm) => streamOf.has(vm) && !evacuees.has(vm));
  const gatherings = gatheringsOf(problem).filter((vms) => vms.every((vm) => streamOf.has(vm)));
  const gathered = new Set(gatherings.flat());
  const rivalries = faults.flatMap(({ rivals }) => (rivals?.every(mayMove) ? [rivals] : []));
  const named = new Set([...gathered, ...rivalries.flat(2)]);
  const arrivals = arrivalsOn(problem, streams);

  const departuresFrom = (host: number): Departure[] => {
    // On an overloaded host it matters exactly how much each VM frees.
    const lacking = measures.flatMap(({ endLoad, endCapacity }, at) => (endLoad[host] > endCapacity[host] ? at : []));
    const natives = nativesOf(problem)[host].flatMap((vm): Departure | [] => {
      if (!runs(problem, vm) || !streamOf.has(vm)) return [];
      const until = untilOf(problem, vm);
      return {
        host,
        stream: streamOf.get(vm)!,
        vms: [vm],
        seconds: migrate[vm],
        holds: measures.map(({ leaving, landing }) => Math.min(leaving[vm], until < Infinity ? Infinity : landing[vm])),
        frees: measures.map(({ landing }) => landing[vm]),
        until,
        isForced: evacuees.has(vm),
        takesGuests: false,
      };
    });
    const guests = arrivals[host].flatMap(({ way, stream }): Departure | [] => {
      if (way !== 'Migration') return [];
      const { amounts, seconds, until } = streams[stream];
      return {
        host,
        stream,
        vms: [],
        seconds,
        holds: amounts,
        frees: amounts,
        until,
        isForced: false,
        takesGuests: true,
      };
    });
    const keyOf = ({ vms: [vm], stream, seconds, frees, until, isForced }: Departure): string =>
      named.has(vm) || (vm !== undefined && until < Infinity)
        ? `${vm}`
        : [stream, seconds, isForced, lacking.map((at) => frees[at])].join(' ');
    return groupBy([...natives, ...guests], keyOf).map((alike) => ({
      ...alike[0],
      vms: alike.flatMap(({ vms }) => vms),
      holds: measures.map((_, at) => largest(alike.map(({ holds }) => holds[at]))),
      frees: measures.map((_, at) => largest(alike.map(({ frees }) => frees[at]))),
      takesGuests: alike.some(({ takesGuests }) => takesGuests),
    }));
  };
  const departures = range(problem.cluster.hosts.length).map(departuresFrom);
  return { problem, streams, departures, arrivals, rivalries, gatherings };
}
