import {
  admit,
  DONE,
  type Driver,
  failure,
  type Failure,
  judge,
  type OperationContext,
  type Outcome,
  type Perform,
  restart,
  type Vm,
  vmDriver,
  type VmOperation,
} from '../../../src/plugin/backend/index.ts';
import { ERROR, FROM_CPU_DRIVER } from '../constants.ts';
import { attempt, hasCode, Refusal } from '../errors.ts';
import { disksOf, homeOf } from '../monitor/describe.ts';
import { migrate } from './migrate.ts';
import { pause, start, stop, unpause } from './power.ts';
import { rising } from './progress.ts';
import { settle } from '../settle/settle.ts';
import type { Site } from '../site.ts';
import { resume, suspend } from './suspend.ts';
import { checkDestination, type Task } from './task.ts';

export function failureOf(error: Error): Failure {
  const hopeless =
    hasCode(error, ERROR.migrationUnsafe, ERROR.cpuIncompatible, ERROR.configUnsupported, ERROR.noSupport) ||
    (hasCode(error, ERROR.operationFailed) && error.detail.origin === FROM_CPU_DRIVER);
  return failure(error.message, error instanceof Refusal ? error.permanent : hopeless);
}

function carryOut(operation: VmOperation, task: Task): Promise<void> {
  const { site } = task;
  switch (operation.kind) {
    case 'start':
      return start(task, site.host(operation.to));
    case 'stop':
      return stop(task);
    case 'migrate':
      return migrate(task, site.host(operation.to), operation.method === 'copyStorage');
    case 'suspend':
      return suspend(task, operation.to);
    case 'resume':
      return resume(task, site.host(operation.to));
    case 'pause':
      return pause(task);
    case 'unpause':
      return unpause(task);
  }
}

/** For a VM that was to keep its running state, and has lost it. */
function describeEnd({ vm, kind }: VmOperation, now: Vm | undefined, said: Outcome): string {
  const end = { guest: 'powered itself off', operator: 'was stopped', crash: 'died' }[now?.stoppedBy ?? 'crash'];
  return `${vm} ${end} during its ${kind === 'migrate' ? 'migration' : kind}${said.ok ? '' : `: ${said.message}`}`;
}

/** Every operation looks before it acts, and afterwards believes the hosts rather than the call. */
async function perform(site: Site, operation: VmOperation, context: OperationContext): Promise<Outcome> {
  const { cluster, vms, survey } = await settle(site, operation.vm);
  const admitted = admit(operation, cluster);
  if (!admitted.ok) return admitted;
  const { signal, onProgress } = context;
  if (signal.aborted) return failure('not begun, because its time was up');
  const task = { ...vms.find(({ vm }) => vm === admitted.vm)!, site, survey, signal, onProgress };

  if (operation.kind === 'migrate' && operation.method === 'restart') {
    const unfit = await attempt(checkDestination(task, site.host(operation.to), { boots: true }));
    return unfit instanceof Error
      ? failureOf(unfit)
      : restart((step, within) => perform(site, step, within), operation, context);
  }
  const result = await attempt(carryOut(operation, task));
  const after = await settle(site, operation.vm);
  const said = result instanceof Error ? failureOf(result) : DONE;
  const now = after.vms.find(({ main }) => main.uuid === task.main.uuid);
  if (now) site.sharing.follow(disksOf(site, task.main, true), homeOf(site, now.main));
  if (task.state === 'running' && operation.kind !== 'stop' && (now?.state ?? 'waiting') === 'waiting')
    return failure(describeEnd(operation, now?.vm, said));
  return judge(
    operation,
    after.cluster,
    said.ok && after.repair?.result === 'pending' ? failure(after.repair.message) : said,
  );
}

export function createDriver(site: Site): Driver {
  const tracked: Perform = async (operation, context) => {
    const { kind, vm } = operation;
    const pauses = kind === 'pause' || kind === 'resume';
    if (pauses) site.holding.add(vm);
    const outcome = await perform(site, operation, { ...context, onProgress: rising(context.onProgress) });
    // After any failure, or any other operation, a pause that remains is for `recover` to end.
    if (!pauses || !outcome.ok) site.holding.delete(vm);
    if (!outcome.ok) site.lastPoll = undefined;
    return outcome;
  };
  return vmDriver(tracked, site.locks);
}
