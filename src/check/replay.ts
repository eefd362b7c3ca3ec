import type { Cluster, VmState } from '../core/cluster.ts';
import { append } from '../core/collections.ts';
import { transition } from '../core/life-cycle.ts';
import { indexesByName } from '../core/name-index.ts';
import type { Action, Violation } from '../core/plan.ts';
import { NOWHERE, placeName, type Problem, type Step } from '../core/problem.ts';
import { stepSeconds } from '../core/timing.ts';
import { describeChange } from './describe.ts';

/** An action that was legal when its turn came. */
export interface Played extends Step {
  readonly action: Action;
  /** The host on which the VM begins or ceases to run, or NOWHERE. Image stores are neither. */
  readonly enters: number;
  readonly leaves: number;
}

const NO_STEPS: readonly Played[] = [];

function placeIndex({ hosts, stores }: Cluster, name: string | undefined): number | undefined {
  if (name === undefined) return NOWHERE;
  const store = stores && indexesByName(stores).get(name);
  return store === undefined ? indexesByName(hosts).get(name) : hosts.length + store;
}

/**
 * Where a plan takes each VM and host, and the violations found so far.
 * An action that could not be carried out is reported and then left out, so that the rest can still be judged.
 */
export class Replay {
  readonly problem: Problem;
  readonly violations: Violation[] = [];
  /** By start time, as are all the lists of steps. */
  readonly steps: Played[] = [];
  readonly stepsByVm = new Map<number, Played[]>();
  readonly arrivalsByHost = new Map<number, Played[]>();
  readonly powerSteps = new Map<number, Played>();
  /** Where each VM runs before and after the plan, or NOWHERE. */
  readonly firstHost: Int32Array;
  readonly lastHost: Int32Array;
  readonly lastState: VmState[];
  /** Like `problem.origin`, after the plan. */
  readonly lastPlace: Int32Array;
  private readonly acts: Uint8Array;
  private readonly firstResident: Int32Array;
  private readonly nextResident: Int32Array;

  /** `actions` have well-formed times and are sorted by start. */
  constructor(problem: Problem, actions: readonly Action[]) {
    const { hosts, vms } = problem.cluster;
    this.problem = problem;
    this.lastState = vms.map((vm) => vm.state);
    this.lastPlace = problem.origin.slice();
    this.firstHost = new Int32Array(vms.length).fill(NOWHERE);
    this.acts = new Uint8Array(vms.length);
    this.firstResident = new Int32Array(hosts.length).fill(-1);
    this.nextResident = new Int32Array(vms.length);
    for (let vm = vms.length - 1; vm >= 0; vm--) {
      const host = problem.origin[vm];
      if (this.lastState[vm] !== 'running' || host === NOWHERE) continue;
      this.firstHost[vm] = host;
      this.nextResident[vm] = this.firstResident[host];
      this.firstResident[host] = vm;
    }
    this.lastHost = this.firstHost.slice();
    for (const action of actions) this.play(action);
  }

  stepsOf(vm: number): readonly Played[] {
    return this.acts[vm] ? this.stepsByVm.get(vm)! : NO_STEPS;
  }

  arrivalsAt(host: number): readonly Played[] {
    return this.arrivalsByHost.get(host) ?? NO_STEPS;
  }

  /** The VMs that run on any of `hosts` at some time, each once. */
  visitorsOf(hosts: readonly number[]): number[] {
    const visitors: number[] = [];
    for (const host of hosts) {
      for (let vm = this.firstResident[host]; vm >= 0; vm = this.nextResident[vm]) visitors.push(vm);
      for (const step of this.arrivalsAt(host)) visitors.push(step.vm);
    }
    return hosts.some((host) => this.arrivalsByHost.has(host)) ? [...new Set(visitors)] : visitors;
  }

  lastPower(host: number): 'online' | 'offline' | 'unreachable' {
    const step = this.powerSteps.get(host);
    if (!step) return this.problem.cluster.hosts[host].state;
    return step.kind === 'powerOn' ? 'online' : 'offline';
  }

  vmName(vm: number): string {
    return this.problem.cluster.vms[vm].name;
  }

  placeName(place: number): string {
    return placeName(this.problem.cluster, place);
  }

  report(
    when: Violation['when'],
    rule: string,
    message: string,
    vms: readonly number[],
    places: readonly number[],
  ): void {
    const hostCount = this.problem.cluster.hosts.length;
    this.violations.push({
      when,
      rule,
      message,
      vms: [...new Set(vms)].filter((vm) => vm >= 0).map((vm) => this.vmName(vm)),
      hosts: [...new Set(places)]
        .filter((place) => place >= 0 && place < hostCount)
        .map((host) => this.placeName(host)),
    });
  }

  /** Reports a fault of one step. `fault` continues a sentence whose subject is the step. */
  blame(step: Played, rule: string, fault: string, otherVms: readonly number[] = []): void {
    const message = `${describeChange(step.action)} at ${step.start} s ${fault}`;
    this.report('during', rule, message, [step.vm, ...otherVms], [step.to, step.from]);
  }

  private play(action: Action): void {
    const step = this.resolve(action);
    if (typeof step === 'string') return void this.violations.push(malformed(action, 'names', step));
    const isPower = step.vm < 0;
    const fault = isPower ? this.powerFault(step) : this.lifeCycleFault(step);
    if (fault) return this.blame(step, isPower ? 'power' : 'life cycle', `is not possible: ${fault}`);
    const seconds = stepSeconds(this.problem, step.kind, step.vm, step.from, step.to);
    if (step.end - step.start !== seconds) {
      this.blame(step, 'duration', `is given ${step.end - step.start} s, but takes ${seconds} s`);
    }
    this.steps.push(step);
    if (isPower) return void this.powerSteps.set(step.to, step);
    this.acts[step.vm] = 1;
    append(this.stepsByVm, step.vm, step);
    if (step.enters !== NOWHERE) append(this.arrivalsByHost, step.enters, step);
    this.lastHost[step.vm] = step.enters;
    this.lastPlace[step.vm] = step.to;
    if (step.kind !== 'migrate') this.lastState[step.vm] = this.problem.wanted[step.vm];
  }

  /** The action on indexes, or what is wrong with its names. */
  private resolve(action: Action): Played | string {
    const { cluster } = this.problem;
    const { kind, start, end } = action;
    if (action.kind === 'powerOn' || action.kind === 'powerOff') {
      const to = indexesByName(cluster.hosts).get(action.host);
      if (to === undefined) return `names the unknown host ${action.host}`;
      return { kind, vm: -1, from: NOWHERE, to, start, end, action, enters: NOWHERE, leaves: NOWHERE };
    }
    const vm = indexesByName(cluster.vms).get(action.vm);
    if (vm === undefined) return `names the unknown VM ${action.vm}`;
    const fromName = action.kind === 'start' ? undefined : action.from;
    const toName = action.kind === 'stop' ? undefined : action.to;
    const from = placeIndex(cluster, fromName);
    const to = placeIndex(cluster, toName);
    if (from === undefined) return `names the unknown host ${fromName}`;
    if (to === undefined) return `names the unknown host ${toName}`;
    if (to === NOWHERE && kind !== 'stop') return 'has no destination';
    const enters = kind === 'stop' || kind === 'suspend' ? NOWHERE : to;
    if (enters >= cluster.hosts.length) return `would run the VM on ${toName}, which is a store`;
    return { kind, vm, from, to, start, end, action, enters, leaves: this.lastHost[vm] };
  }

  private powerFault({ kind, to }: Played): string | undefined {
    const { name, state, powerControl } = this.problem.cluster.hosts[to];
    if (this.powerSteps.has(to)) return `${name} changes power at most once`;
    if (state !== (kind === 'powerOn' ? 'offline' : 'online')) return `${name} is ${state}`;
    return powerControl === false ? `${name} has no power control` : undefined;
  }

  private lifeCycleFault({ action, vm, from, to }: Played): string | undefined {
    const { name, migrationMethod } = this.problem.cluster.vms[vm];
    const state = this.lastState[vm];
    const wanted = this.problem.wanted[vm];
    if (action.kind === 'migrate') {
      if (state !== 'running') return `${name} is ${state}`;
      if (from === to) return 'it leads nowhere';
      if (action.method && action.method !== 'live' && action.method !== migrationMethod) {
        return `nobody chose the method ${action.method} for ${name}`;
      }
    } else if (transition(state, wanted) !== action.kind || (action.kind === 'stop' && action.leaves !== wanted)) {
      return `${name} is ${state} and is wanted ${wanted}`;
    }
    const place = this.lastPlace[vm];
    if (from === place) return undefined;
    if (place === NOWHERE) return `${name} is on no host`;
    return `${state === 'sleeping' ? `the image of ${name}` : name} is on ${this.placeName(place)}`;
  }
}

/** A violation by an action whose names may be unknown. */
export function malformed(action: Action, rule: string, fault: string): Violation {
  return {
    when: 'during',
    rule,
    message: `${describeChange(action)} (action ${action.id}) ${fault}`,
    vms: 'vm' in action ? [action.vm] : [],
    hosts: 'host' in action ? [action.host] : [],
  };
}
