// The data of models/flow.mzn.
import { append, largest, range, sumOf } from '../../../core/collections.ts';
import { cheapestCureOf } from '../../bounds/by-host/cure.ts';
import { quickestChangeSeconds } from '../../bounds/earliest.ts';
import { crowdedHostsOf, obligationsOf } from '../../bounds/obligations.ts';
import { unavoidableBoots } from '../../bounds/power.ts';
import { slotsOf } from '../../bounds/queues.ts';
import { jobOfVm } from '../../graph/dependencies.ts';
import { changesState, nativesOf, runningDimensionsOf, type Dimension } from '../../problem/loads.ts';
import { bounded, column, indexSet, runsOf, set, table, UNLIMITED, type Data } from '../data/dzn.ts';
import { runs, suspends } from '../subproblem/scope.ts';
import type { Instance } from '../solver/solver.ts';
import { decodeFlow, type Flow } from './decode.ts';
import type { Departure, Network } from './network.ts';
import { untilOf } from './streams.ts';

/** Amounts under this share of a host's spare room are not worth a constraint. */
const TRIFLE = 0.05;
/** A stream is bulky if no more than this share of the hosts have room for one of its VMs. */
const FEW_HOSTS = 0.25;

function roomData({ problem, streams, departures }: Network, periods: readonly number[]): Data {
  const measures = runningDimensionsOf(problem);
  const largestAmounts = measures.map((_, at) => largest(streams.map(({ amounts }) => amounts[at])));
  // Slots let few migrations in at a time, so with room for any one of them only the end state is likely to be short of it.
  const ample =
    streams.every(({ vms }) => vms.every((vm) => runs(problem, vm))) && slotsOf(problem) < Infinity ? 1 : TRIFLE;
  const endRoom = ({ endCapacity, endLoad }: Dimension, host: number): number =>
    Math.max(0, endCapacity[host]) - endLoad[host];
  const rooms = departures.flatMap((_, host) => {
    const ending = nativesOf(problem)[host].filter((vm) => runs(problem, vm) && untilOf(problem, vm) < Infinity);
    return periods.flatMap((_, period) =>
      measures.map((measure, at) => {
        const { duringCapacity, restingLoad, leaving } = measure;
        const isLast = period === periods.length - 1;
        const gone = ending.filter((vm) => untilOf(problem, vm) < periods[period + 1]);
        const room = isLast
          ? endRoom(measure, host)
          : duringCapacity[host] - restingLoad[host] + sumOf(gone, (vm) => leaving[vm]);
        return largestAmounts[at] <= (isLast ? TRIFLE : ample) * room ? UNLIMITED : room;
      }),
    );
  });
  const unitsOf = (measure: Dimension, at: number): string => {
    const isBulky = (amount: number): boolean =>
      departures.filter((_, host) => endRoom(measure, host) >= amount).length <= FEW_HOSTS * departures.length;
    const amount = largest(streams.map(({ amounts, isExpected }) => (isExpected ? amounts[at] : 0)));
    return set(amount > 1 && isBulky(amount) ? [amount] : []);
  };
  const all = departures.flat();
  return {
    Measure: indexSet(measures),
    units: column(measures, unitsOf),
    stream_amount: table(
      ['Stream', 'Measure'],
      streams.flatMap(({ amounts }) => amounts),
    ),
    departure_holds: table(
      ['Departure', 'Measure'],
      all.flatMap(({ holds }) => holds),
    ),
    departure_frees: table(
      ['Departure', 'Measure'],
      all.flatMap(({ frees }) => frees),
    ),
    room: table(['Host', 'Period', 'Measure'], rooms.map(bounded)),
  };
}

function affinityData(
  { problem, streams, arrivals, rivalries, gatherings }: Network,
  numberOf: (vm: number) => number,
): Data {
  const members = gatherings.flatMap((vms, index) => vms.map((vm) => ({ vm, gathering: index + 1 })));
  const numbers = new Map(arrivals.flat().map((arrival, index) => [arrival, index + 1]));
  const visits = members.map(({ vm, gathering }, index) =>
    [...new Set(gatherings[gathering - 1].map((other) => problem.origin[other]))]
      .filter((host) => host !== problem.origin[vm])
      .flatMap((host) =>
        arrivals[host].filter(({ way, stream }) => way === 'Migration' && streams[stream].vms.includes(vm)),
      )
      .map((arrival) => ({ member: index + 1, arrival })),
  );
  return {
    Rivalry: indexSet(rivalries),
    Camp: indexSet(rivalries.flat()),
    rivalry_camps: runsOf(rivalries),
    camp_departures: column(rivalries.flat(), (camp) => set(camp.map(numberOf))),
    Gathering: indexSet(gatherings),
    Member: indexSet(members),
    member_gathering: column(members, ({ gathering }) => gathering),
    member_departure: column(members, ({ vm }) => numberOf(vm)),
    member_visits: runsOf(visits),
    Visit: indexSet(visits.flat()),
    visit_member: column(visits.flat(), ({ member }) => member),
    visit_host: column(visits.flat(), ({ arrival }) => arrival.host + 1),
    visit_arrival: column(visits.flat(), ({ arrival }) => numbers.get(arrival)!),
    member_host: column(members, ({ vm }) => problem.origin[vm] + 1),
  };
}

function jobData({ problem, departures }: Network, numberOf: (vm: number) => number): Data {
  const byJob = new Map<readonly number[], number[]>();
  for (const { vms, until } of departures.flat()) {
    for (const vm of until < Infinity ? vms : [])
      append(byJob, (suspends(problem, vm) && jobOfVm(problem).get(vm)?.vms) || [vm], numberOf(vm));
  }
  const jobs = [...byJob];
  return {
    Job: indexSet(jobs),
    job_size: column(jobs, ([vms]) => Math.max(1, vms.filter((vm) => suspends(problem, vm)).length)),
    job_departures: column(jobs, ([, numbers]) => set(numbers)),
  };
}

function flowData(network: Network, periods: readonly number[], below: number): Data {
  const { problem, streams, rivalries } = network;
  const { cluster, origin, wanted } = problem;
  const [departures, arrivals] = [network.departures.flat(), network.arrivals.flat()];
  const numbers = new Map(departures.flatMap(({ vms }, index) => vms.map((vm) => [vm, index + 1])));
  const numberOf = (vm: number): number => numbers.get(vm)!;
  const { stateChanges } = obligationsOf(problem);
  const slots = slotsOf(problem);
  const crowded = crowdedHostsOf(problem);
  const troubled = new Set([...crowded, ...rivalries.flat(2).map((vm) => origin[vm])]);
  const lines = slots < Infinity ? [...crowded] : [];

  // A migration that ends after its VM would be gone anyway is of no use.
  const lastUse = streams.map(({ vms }) => largest(vms.map((vm) => untilOf(problem, vm))));
  const mostMigrations = (stream: number, seconds: number, until: number, period: number): number => {
    const [start, end = Infinity] = periods.slice(period);
    if (start + seconds >= until) return 0;
    return Math.min(2 * streams[stream].vms.length, slots * Math.ceil((end - start) / seconds));
  };
  const mostLeaving = ({ stream, seconds, until, vms, takesGuests }: Departure, period: number): number => {
    if (!takesGuests) return Math.min(vms.length, mostMigrations(stream, seconds, until, period));
    const mayHaveGuests =
      seconds < (periods[period + 1] ?? Infinity) || streams[stream].vms.some((vm) => !runs(problem, vm));
    return Math.min(mayHaveGuests ? Infinity : vms.length, mostMigrations(stream, seconds, lastUse[stream], period));
  };
  const leastCost = (host: number): number => {
    const cure = nativesOf(problem)[host].some((vm) => changesState(problem, vm))
      ? undefined
      : cheapestCureOf(problem, host);
    return bounded(Math.max(0, Math.ceil((cure?.bound ?? 0) - 1e-3)));
  };
  const countIn = (state: string): string =>
    column(streams, ({ vms }) => vms.filter((vm) => cluster.vms[vm].state === state).length);
  const endings = stateChanges.filter((vm) => wanted[vm] !== 'running');
  return {
    Host: indexSet(cluster.hosts),
    unlimited: UNLIMITED,
    Period: indexSet(periods),
    period_start: column(periods, Number),
    Stream: indexSet(streams),
    stream_until: column(streams, ({ until }) => bounded(until)),
    stream_starts: countIn('waiting'),
    stream_resumes: countIn('sleeping'),
    Departure: indexSet(departures),
    departures_from: runsOf(network.departures),
    departure_stream: column(departures, ({ stream }) => stream + 1),
    departure_seconds: column(departures, ({ seconds }) => seconds),
    departure_size: column(departures, ({ vms }) => vms.length),
    departure_until: column(departures, ({ until }) => bounded(until)),
    departure_is_forced: column(departures, ({ isForced }) => isForced),
    departure_takes_guests: column(departures, ({ takesGuests }) => takesGuests),
    Arrival: indexSet(arrivals),
    arrivals_on: runsOf(network.arrivals),
    arrival_stream: column(arrivals, ({ stream }) => stream + 1),
    arrival_way: column(arrivals, ({ way }) => way),
    arrival_seconds: column(arrivals, ({ seconds }) => seconds),
    arrival_most: column(arrivals, ({ way, vms }) => (way === 'Migration' ? 2 : 1) * vms.length),
    most_leaving: table(
      ['Departure', 'Period'],
      departures.flatMap((departure) => range(periods.length).map((period) => mostLeaving(departure, period))),
    ),
    most_arriving: table(
      ['Arrival', 'Period'],
      arrivals.flatMap(({ way, stream, seconds, vms }) =>
        range(periods.length).map((period) =>
          way === 'Migration' ? mostMigrations(stream, seconds, lastUse[stream], period) : vms.length,
        ),
      ),
    ),
    Troubled: set([...troubled].map((host) => host + 1)),
    slots: bounded(slots),
    Line: indexSet(lines),
    line_least_cost: column(lines, leastCost),
    line_host: column(lines, (host) => host + 1),
    ...roomData(network, periods),
    ...affinityData(network, numberOf),
    ...jobData(network, numberOf),
    fixed_cost: sumOf(endings, (vm) => quickestChangeSeconds(problem, vm)) + sumOf(unavoidableBoots(problem), Number),
    cost_limit: bounded(below - 1),
  };
}

/** `periods` are their starts, from 0 up. Only costs `below` are of interest. */
export function flowInstance(network: Network, periods: readonly number[], below: number): Instance<Flow> {
  return {
    model: 'flow',
    data: flowData(network, periods, below),
    below,
    decode: (output) => decodeFlow(network, periods, output),
  };
}
