import type { Barrier } from '../core/plan.ts';
import { isOrdered, type Order, type Synchronised, type TimeWindow } from '../core/primitives.ts';
import type { Audit } from './audit.ts';
import { describeChange } from './describe.ts';
import type { Played, Replay } from './replay.ts';

/** For each resume of a job's VM, all of that job's resumes: the VM runs only once they have all ended. */
export type Unpauses = ReadonlyMap<Played, readonly Played[]>;

function sameMembers(a: readonly string[], b: readonly string[]): boolean {
  const members = new Set(a);
  return members.size === new Set(b).size && b.every((item) => members.has(item));
}

/** One VM's actions follow each other, and it ends in its wanted state. */
export function checkLifeCycles(audit: Audit): void {
  const { replay } = audit;
  const { wanted, wantedBy } = replay.problem;
  for (const steps of replay.stepsByVm.values()) {
    for (let index = 1; index < steps.length; index++) audit.requireOrder(steps[index - 1], steps[index], 'life cycle');
  }
  for (let vm = 0; vm < wanted.length; vm++) {
    if (replay.lastState[vm] === wanted[vm]) continue;
    const message = `${replay.vmName(vm)} is left ${replay.lastState[vm]}, but is wanted ${wanted[vm]}`;
    replay.report('end', wantedBy.get(vm) ?? 'life cycle', message, [vm], []);
  }
}

/** A job's VMs change state together, and the plan's barriers say so. */
export function checkJobs(audit: Audit, barriers: readonly Barrier[]): Unpauses {
  const { replay } = audit;
  const { jobs, wanted } = replay.problem;
  const unpauses = new Map<Played, readonly Played[]>();
  const unmatched = new Map(barriers.map((barrier) => [`${barrier.kind} ${barrier.job}`, barrier]));
  for (const { name, vms } of jobs) {
    if (!vms.some((vm) => replay.stepsByVm.has(vm))) continue;
    const rule = `job(${name})`;
    const steps = vms.flatMap((vm) => replay.stepsOf(vm));
    const change = steps.find((step) => step.kind !== 'migrate');
    const behind = vms.filter((vm) => replay.lastState[vm] !== wanted[vm]);
    if (change && behind.length > 0)
      replay.blame(change, rule, `leaves ${replay.vmName(behind[0])} of the same job behind`, behind);

    const suspends = steps.filter((step) => step.kind === 'suspend');
    for (const step of suspends.slice(1)) {
      const [first] = suspends;
      if (step.start !== first.start)
        replay.blame(step, rule, `must start with ${describeChange(first.action)}, at ${first.start} s`);
      else if (audit.dependencies && !sameMembers(step.action.after, first.action.after)) {
        replay.blame(step, rule, `must have the same dependencies as ${describeChange(first.action)}`);
      }
    }
    const resumes = steps.filter((step) => step.kind === 'resume');
    for (const resume of resumes) {
      unpauses.set(resume, resumes);
      const next = replay.stepsOf(resume.vm).at(1);
      if (next) resumes.every((other) => other === resume || audit.requireOrder(other, next, rule));
    }

    if (!audit.dependencies) continue;
    for (const [kind, members] of [
      ['pause', suspends],
      ['unpause', resumes],
    ] as const) {
      if (members.length === 0) continue;
      const barrier = unmatched.get(`${kind} ${name}`);
      unmatched.delete(`${kind} ${name}`);
      const ids = members.map((step) => step.action.id);
      // A lone VM is in step with itself.
      if (barrier ? sameMembers(barrier.actions, ids) : members.length === 1) continue;
      replay.report(
        'during',
        rule,
        `job ${name} needs a barrier of kind ${kind} over exactly the actions ${ids.join(', ')}`,
        vms,
        [],
      );
    }
  }
  for (const { kind, job } of audit.dependencies ? unmatched.values() : []) {
    const message = `the plan has a barrier of kind ${kind} for job ${job}, but does not ${kind === 'pause' ? 'suspend' : 'resume'} it`;
    replay.report('during', `job(${job})`, message, [], []);
  }
  return unpauses;
}

export function checkOrder(audit: Audit, { rule, stages, actions }: Order, unpauses: Unpauses): void {
  const isChosen = (step: Played): boolean => isOrdered(actions, step.kind);
  // Order is transitive, so each stage is compared only with the last one before it that has actions.
  let awaited: readonly Played[] = [];
  for (const stage of stages) {
    const steps = stage.flatMap((vm) => audit.replay.stepsOf(vm).filter(isChosen));
    if (steps.length === 0) continue;
    audit.requireAllBefore(awaited, steps, rule);
    awaited = [...new Set(steps.map((step) => unpauses.get(step) ?? [step]))].flat();
  }
}

export function checkTimeWindow(replay: Replay, { rule, vms, latestStart, latestEnd }: TimeWindow): void {
  for (const step of vms.flatMap((vm) => replay.stepsOf(vm))) {
    if (step.start > (latestStart ?? Infinity)) replay.blame(step, rule, `must start by ${latestStart} s`);
    if (step.end > (latestEnd ?? Infinity))
      replay.blame(step, rule, `ends at ${step.end} s, but must end by ${latestEnd} s`);
  }
}

export function checkSynchronised(replay: Replay, { rule, vms, postCopy }: Synchronised): void {
  const switchesAtStart = new Set(postCopy);
  const switchover = (step: Played): number => (switchesAtStart.has(step.vm) ? step.start : step.end);
  const [first, ...others] = vms.flatMap((vm) => replay.stepsOf(vm)).filter((step) => step.kind === 'migrate');
  for (const step of others) {
    if (switchover(step) === switchover(first)) continue;
    const fault = `switches over at ${switchover(step)} s, but ${describeChange(first.action)} does at ${switchover(first)} s`;
    replay.blame(step, rule, fault, [first.vm]);
  }
}
