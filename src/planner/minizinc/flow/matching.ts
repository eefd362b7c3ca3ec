/** A flow says how many VMs leave and arrive. This chooses which they are, and which goes where. */
import { NOWHERE, type Step } from '../../../core/problem.ts';
import { obligationsOf } from '../../bounds/obligations.ts';
import { Assignment } from '../../search/assignment.ts';
import { Space } from '../../search/space.ts';
import { changeOf, stepAt } from '../data/steps.ts';
import { runs } from '../subproblem/scope.ts';
import type { Event, Flow } from './decode.ts';
import type { Arrival, Departure, Network } from './network.ts';

/** What a fault weighs against a second of cost, and a migration in the place of a start or a resume, or the reverse. */
const FAULT_WEIGHT = 1e6;
const WRONG_WAY_WEIGHT = 1e3;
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

/** Pairs the travellers off with the arrivals so that no rule is broken and no host is overloaded, as far as it can. */
class Matching {
  readonly byStream: readonly Traveller[][];
  private readonly assignment: Assignment;
  private readonly homeOf: ReadonlyMap<number, number>;
  private readonly idlestFirst: readonly number[];

  constructor(network: Network, flow: Flow) {
    const { problem, streams, gatherings } = network;
    const assignment = (this.assignment = new Assignment(new Space(problem), false));
    assignment.loadWeight.fill(FAULT_WEIGHT);
    for (const term of assignment.terms) term.weight = FAULT_WEIGHT;
    this.homeOf = new Map(gatherings.flatMap((vms, index) => vms.map((vm) => [vm, flow.homes[index]])));
    this.byStream = streams.map(({ until }, stream) => (until < Infinity ? [] : travellersOf(network, flow, stream)));
    for (const { vm, arrival } of this.byStream.flat()) assignment.set(vm, arrival.host);
    assignment.commit();
    const events = new Int32Array(problem.cluster.hosts.length);
    for (const { host } of [...flow.leaving, ...flow.arriving]) events[host]++;
    this.idlestFirst = [...events.keys()].sort((a, b) => events[a] - events[b]);
  }

  /** Makes every change that gains, once. False if there was none. */
  sweep(): boolean {
    let changes = 0;
    for (const travellers of this.byStream) {
      for (const one of travellers) {
        if (!this.isAmiss(one)) continue;
        for (const other of travellers) if (one !== other && this.swap(one, other)) changes++;
        for (const twin of one.departure?.group.vms ?? [])
          if (!travellers.some(({ vm }) => vm === twin) && this.replace(one, twin)) changes++;
      }
    }
    if (changes > 0 || this.assignment.valid) return changes > 0;
    // A stream hides how much its larger VMs need, and the rules that hold between them and others.
    for (const one of this.byStream.flat())
      if (this.isAmiss(one) && this.idlestFirst.some((host) => this.divert(one, host))) changes++;
    return changes > 0;
  }

  private isAmiss(traveller: Traveller): boolean {
    const { assignment } = this;
    const { vm, arrival } = traveller;
    const isBlamed = assignment.termsOf(vm).some((term) => term.value > 0 && term.blames(vm, assignment.hosts));
    return isBlamed || assignment.isOverloaded(arrival.host) || this.misfit(traveller) > 0;
  }

  private swap(one: Traveller, other: Traveller): boolean {
    return this.tryOut([
      [one, { arrival: other.arrival }],
      [other, { arrival: one.arrival }],
    ]);
  }

  private replace(traveller: Traveller, twin: number): boolean {
    this.assignment.set(traveller.vm, traveller.departure!.host);
    return this.tryOut([[traveller, { vm: twin }]]);
  }

  private divert(traveller: Traveller, host: number): boolean {
    return this.tryOut([[traveller, { arrival: { ...traveller.arrival, host } }]], LEAST_FAULT * FAULT_WEIGHT);
  }

  private tryOut(changes: readonly (readonly [Traveller, Partial<Traveller>])[], leastGain = 1e-3): boolean {
    const { assignment } = this;
    let gain = 0;
    for (const [traveller, change] of changes) {
      const changed = { ...traveller, ...change };
      assignment.set(changed.vm, changed.arrival.host);
      gain += this.misfit(traveller) - this.misfit(changed);
    }
    if (gain - assignment.delta < leastGain) {
      assignment.undo();
      return false;
    }
    assignment.commit();
    for (const [traveller, change] of changes) Object.assign(traveller, change);
    return true;
  }

  /** How far a traveller strays from the flow, which the assignment does not count. */
  private misfit({ vm, departure, arrival: { host, start, migrates } }: Traveller): number {
    const isAstray = this.homeOf.has(vm) ? this.homeOf.get(vm) !== host : host === departure?.host;
    return (
      (isAstray || !this.assignment.space.mayEnd(vm, host) ? 2 * FAULT_WEIGHT : 0) +
      (migrates === (departure !== undefined) ? 0 : WRONG_WAY_WEIGHT) +
      Math.abs(start - (departure?.start ?? start))
    );
  }
}

/** The actions that lead straight to the flow's end state, or to one near it, at the flow's times. They may not be a valid plan. */
export function stepsOf(network: Network, flow: Flow): Step[] {
  const { problem } = network;
  const { origin, wanted } = problem;
  const matching = new Matching(network, flow);
  for (let sweeps = 0; sweeps < MOST_SWEEPS && matching.sweep();) sweeps++;
  const step = (vm: number, start: number, to: number): Step => {
    const kind = changeOf(problem, vm) ?? 'migrate';
    return stepAt(problem, start, kind, vm, origin[vm], kind === 'stop' ? NOWHERE : to);
  };
  const endings = obligationsOf(problem).stateChanges.filter((vm) => wanted[vm] !== 'running');
  const travellers = matching.byStream.flat().filter(({ departure, arrival }) => arrival.host !== departure?.host);
  return [
    ...endings.map((vm) => step(vm, 0, origin[vm])),
    ...travellers.map(({ vm, departure, arrival }) =>
      step(vm, Math.max(arrival.start, departure?.start ?? 0), arrival.host),
    ),
  ];
}
