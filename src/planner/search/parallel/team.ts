import { MessageChannel, receiveMessageOnPort, Worker, type MessagePort } from 'node:worker_threads';
import { range } from '../../../core/collections.ts';
import type { Random } from '../../../core/random.ts';
import { siblingModule } from '../../../core/sibling-module.ts';
import type { Annealer } from '../annealer.ts';
import type { Candidate, Route } from '../candidate.ts';
import { DIAL, stateOf, unpackRoutes, type SearchState, type Shift, type WorkerSetup } from './messages.ts';
import { partAt, splitPlaces, wholeOf, type Part } from './parts.ts';

/** A part with fewer actions than this leaves them too little choice. */
export const ACTIONS_PER_PART = 100;
/** A shift lasts this long, and longer for each action, since handing a plan over takes time in proportion to it. */
const SHIFT_MS = 100;
const SHIFT_MS_PER_ACTION = 0.08;

export const maySplit = (actions: number): boolean => actions >= 2 * ACTIONS_PER_PART;

interface Member {
  readonly worker: Worker;
  readonly port: MessagePort;
  state: 'starting' | 'idle' | 'working';
  /** In the present shift, what it may change, and what it has made of that. */
  part?: Part;
  result?: SearchState;
}

/**
 * Lends a search more threads. In each shift the hosts are split anew, each thread anneals one part at the same
 * temperature, and the parts are put together. Any fault that this makes across parts is mended like any other.
 */
export class Team {
  private readonly candidate: Candidate;
  private readonly annealer: Annealer;
  private readonly random: Random;
  private readonly members: readonly Member[];
  private readonly dial = new Float64Array(new SharedArrayBuffer(DIAL.size * Float64Array.BYTES_PER_ELEMENT));
  private shift = 0;
  private shiftEndsMs: number | undefined;
  private failure: Error | undefined;

  constructor(candidate: Candidate, annealer: Annealer, random: Random, threads: number) {
    this.candidate = candidate;
    this.annealer = annealer;
    this.random = random;
    this.members = range(threads).map(() => {
      const { port1, port2 } = new MessageChannel();
      const { problem } = candidate.space;
      const workerData: WorkerSetup = { problem, seed: random.below(2 ** 30), dial: this.dial, port: port2 };
      const worker = new Worker(siblingModule(import.meta.url, 'worker'), { workerData, transferList: [port2] });
      worker.on('error', (error) => (this.failure = error));
      return { worker, port: port1, state: 'starting' };
    });
  }

  /** Call it between slices of annealing. It ends a shift that is over, and begins the next. */
  steer(cooled: number, roundTries: number): void {
    this.dial[DIAL.cooled] = cooled;
    this.dial[DIAL.roundTries] = roundTries;
    if (this.shiftEndsMs !== undefined && performance.now() < this.shiftEndsMs) return;
    if (this.finishShift()) this.beginShift();
  }

  /** Asks for the workers' parts. Once all have come it puts them into the candidate, and is true. */
  finishShift(): boolean {
    if (this.failure) throw this.failure;
    this.dial[DIAL.lastEndedShift] = this.shift;
    for (const member of this.members) {
      const received = member.state === 'idle' ? undefined : receiveMessageOnPort(member.port);
      if (!received) continue;
      if (member.state === 'working' && member.part) member.result = received.message as SearchState;
      member.state = 'idle';
    }
    if (this.members.some(({ part, result }) => part && !result)) return false;
    if (this.shiftEndsMs !== undefined) this.merge();
    this.abandonShift();
    return true;
  }

  /** Goes on without whatever the workers have not handed in. */
  abandonShift(): void {
    this.dial[DIAL.lastEndedShift] = this.shift;
    if (this.shiftEndsMs === undefined) return;
    for (const member of this.members) member.part = member.result = undefined;
    this.annealer.confine(wholeOf(this.candidate.assignment));
    this.shiftEndsMs = undefined;
  }

  close(): void {
    this.abandonShift();
    for (const { worker, port } of this.members) {
      port.close();
      void worker.terminate();
    }
  }

  private beginShift(): void {
    const { candidate } = this;
    const { assignment, legs } = candidate;
    const idle = this.members.filter(({ state }) => state === 'idle');
    if (idle.length === 0) return;
    const partOf = splitPlaces(legs, idle.length + 1, this.random);
    const shared = { ...stateOf(candidate), number: ++this.shift, partOf, targetEnd: legs.targetEnd };
    idle.forEach((member, index) => {
      member.port.postMessage({ ...shared, part: index + 1 } satisfies Shift);
      member.state = 'working';
      member.part = partAt(assignment, partOf, index + 1);
    });
    this.annealer.confine(partAt(assignment, partOf, 0));
    this.shiftEndsMs = performance.now() + SHIFT_MS + SHIFT_MS_PER_ACTION * legs.active.items.length;
  }

  private merge(): void {
    const { candidate } = this;
    const { loadWeight, terms, space } = candidate.assignment;
    let routes: Route[] = candidate.routes();
    for (const { part, result } of this.members) {
      if (!part || !result) continue;
      const { hasVm, hasPlace } = part;
      routes = routes.filter(({ vm }) => !hasVm[vm]).concat(unpackRoutes(result.routes).filter(({ vm }) => hasVm[vm]));
      for (let at = 0; at < loadWeight.length; at++)
        if (hasPlace[Math.floor(at / space.width)]) loadWeight[at] = result.loadWeight[at];
      for (const term of terms) if (hasVm[term.vms[0]]) term.weight = result.termWeight[term.index];
    }
    candidate.adopt(routes);
  }
}
