/** A thread that anneals one part of the main thread's plan in each shift. */
import { workerData } from 'node:worker_threads';
import { Random } from '../../../core/random.ts';
import { Annealer } from '../annealer.ts';
import { Candidate } from '../candidate.ts';
import { DIAL, stateOf, unpackRoutes, type Shift, type WorkerSetup } from './messages.ts';
import { partAt } from './parts.ts';

const SLICE = 128;

const { problem, seed, dial, port } = workerData as WorkerSetup;
const candidate = new Candidate(problem, false);
const annealer = new Annealer(candidate, new Random(seed));
const { assignment } = candidate;
// The main thread's search keeps the best plan.
annealer.best = { routes: [], worth: -Infinity };

port.on('message', ({ number, routes, loadWeight, termWeight, partOf, part, targetEnd }: Shift) => {
  candidate.legs.targetEnd = targetEnd;
  candidate.adopt(unpackRoutes(routes));
  assignment.loadWeight.set(loadWeight);
  for (const term of assignment.terms) term.weight = termWeight[term.index];
  annealer.confine(partAt(assignment, partOf, part));
  while (dial[DIAL.lastEndedShift] < number) annealer.anneal(SLICE, dial[DIAL.cooled], dial[DIAL.roundTries]);
  port.postMessage(stateOf(candidate));
});
port.postMessage('ready');
