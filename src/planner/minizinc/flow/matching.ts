/** A flow says how many VMs leave and arrive. This chooses which they are, and which goes where. */
import { sumOf } from '../../../core/collections.ts';
import { NOWHERE, type Step } from '../../../core/problem.ts';
import { obligationsOf } from '../../bounds/obligations.ts';
import { Assignment } from '../../search/assignment.ts';
import { Space } from '../../search/space.ts';
import { changeOf, stepAt } from '../data/steps.ts';
import { runs } from '../subproblem/scope.ts';
import type { Event, Flow } from './decode.ts';
import type { Arrival, Departure, Network } from './network.ts';

/** What a fault weighs against a second of cost. */
const FAULT_WEIGHT = 1e6;
/** A VM leaves the flow's hosts only to mend this much of a fault. */
const LEAST_FAULT = 0.1;
const MOST_SWEEPS = 10;

interface Traveller {
  vm: number;
  /** For one that migrates, when it leaves, and the VMs that could go in its place. */
  readonly departure?: Event<Departure>;
  arrival: Event<Arrival>;
}

/** One stream's VMs, each with some arrival. A guest that moves on is sent straight to its last host. */
function travellersOf({ problem, streams }: Network, flow: Flow, stream: number): Traveller[] {
  const arrivals = flow.arriving.filter(({ group }) => group.stream === stream).sort((a, b) => a.start - b.start);
  const take = (isWanted: (arrival: Event<Arrival>) => boolean): Event<Arrival> =>
    arrivals.splice(Math.max(0, arrivals.findIndex(isWanted)), 1)[0];
  const left = new Map<Departure, number>();
  const leavers = flow.leaving.flatMap((departure) => {
    const { group, host } = departure;
    if (group.stream !== stream) return [];
    const vm = group.vms.at(left.get(group) ?? 0);
    left.set(group, (left.get(group) ?? 0) + 1);
    if (vm === undefined) take((each) => each.host === host && (each.migrates || each.group.way === 'LocalResume'));
    return vm === undefined ? [] : [{ vm, departure }];
  });
  const newcomers = streams[stream].vms.filter((vm) => !runs(problem, vm));
  const isAtImage = (vm: number) => (each: Event<Arrival>) =>
    each.group.way === 'LocalResume' && each.group.vms.includes(vm);
  const local = new Map(newcomers.flatMap((vm) => (arrivals.some(isAtImage(vm)) ? [[vm, take(isAtImage(vm))]] : [])));
  return [
    ...leavers.map((each) => ({
      ...each,
      arrival: take(({ migrates, start }) => migrates && start === each.departure.start),
    })),
    ...newcomers.map((vm) => ({
      vm,
      arrival: local.get(vm) ?? take(({ group, migrates }) => !migrates && group.vms.includes(vm)),
    })),
  ];
}

/** The actions that lead straight to the flow's end state, or to one near it, at the flow's times. They may not be a valid plan. */
export function stepsOf(network: Network, flow: Flow): Step[] {
  const { problem, streams, gatherings } = network;
  const { origin } = problem;
  const assignment = new Assignment(new Space(problem), false);
  const { space } = assignment;
  assignment.loadWeight.fill(FAULT_WEIGHT);
  for (const term of assignment.terms) term.weight = FAULT_WEIGHT;
  const homeOf = new Map(gatherings.flatMap((vms, index) => vms.map((vm) => [vm, flow.homes[index]])));
  const byStream = streams.map(({ until }, stream) => (until < Infinity ? [] : travellersOf(network, flow, stream)));
  for (const { vm, arrival } of byStream.flat()) assignment.set(vm, arrival.host);
  assignment.commit();

  /** What the assignment does not count. */
  const misfit = (vm: number, { departure }: Traveller, { host, start, migrates }: Event<Arrival>): number => {
    const isWrong = homeOf.has(vm) ? homeOf.get(vm) !== host : departure && host === origin[vm];
    const faults = 2 * Number(isWrong || !space.mayEnd(vm, host)) + Number(migrates !== !!departure) / 1e3;
    return FAULT_WEIGHT * faults + Math.abs(start - (departure?.start ?? start));
  };
  const isKept = (change: number): boolean => {
    const gains = assignment.delta + change < -1e-3;
    if (gains) assignment.commit();
    else assignment.undo();
    return gains;
  };
  const swap = (a: Traveller, b: Traveller): boolean => {
    assignment.set(a.vm, b.arrival.host);
    assignment.set(b.vm, a.arrival.host);
    const before = misfit(a.vm, a, a.arrival) + misfit(b.vm, b, b.arrival);
    if (!isKept(misfit(a.vm, a, b.arrival) + misfit(b.vm, b, a.arrival) - before)) return false;
    [a.arrival, b.arrival] = [b.arrival, a.arrival];
    return true;
  };
  const replace = (traveller: Traveller, twin: number): boolean => {
    const { vm, arrival } = traveller;
    if (assignment.to[twin] !== origin[twin]) return false;
    assignment.set(vm, origin[vm]);
    assignment.set(twin, arrival.host);
    if (!isKept(misfit(twin, traveller, arrival) - misfit(vm, traveller, arrival))) return false;
    traveller.vm = twin;
    return true;
  };
  // A stream hides how much its larger VMs need, and the rules that hold between them and others.
  const busy = [...flow.leaving, ...flow.arriving];
  const idleFirst = [...problem.cluster.hosts.keys()]
    .map((host) => ({ host, events: busy.filter((each) => each.host === host).length }))
    .sort((a, b) => a.events - b.events);
  const divert = (traveller: Traveller): boolean =>
    idleFirst.some(({ host }) => {
      const { vm, arrival } = traveller;
      const other = { ...arrival, host };
      assignment.set(vm, host);
      const change = misfit(vm, traveller, other) - misfit(vm, traveller, arrival);
      if (!isKept(change + LEAST_FAULT * FAULT_WEIGHT)) return false;
      traveller.arrival = other;
      return true;
    });
  for (let [sweep, changes] = [0, 1]; sweep < MOST_SWEEPS && changes > 0; sweep++) {
    changes = sumOf(byStream, (travellers) =>
      sumOf(
        travellers,
        (one) =>
          sumOf(travellers, (other) => Number(one.arrival !== other.arrival && swap(one, other))) +
          sumOf(one.departure?.group.vms ?? [], (twin) => Number(replace(one, twin))),
      ),
    );
    if (changes === 0 && !assignment.valid) changes = sumOf(byStream.flat(), (one) => Number(divert(one)));
  }

  const endings = obligationsOf(problem).stateChanges.filter((vm) => problem.wanted[vm] !== 'running');
  return [
    ...endings.map((vm) => {
      const kind = changeOf(problem, vm)!;
      return stepAt(problem, 0, kind, vm, origin[vm], kind === 'stop' ? NOWHERE : origin[vm]);
    }),
    ...byStream
      .flat()
      .filter(({ vm, departure, arrival }) => !departure || arrival.host !== origin[vm])
      .map(({ vm, departure, arrival: { host, start } }) =>
        stepAt(
          problem,
          Math.max(start, departure?.start ?? 0),
          changeOf(problem, vm) ?? 'migrate',
          vm,
          origin[vm],
          host,
        ),
      ),
  ];
}
