import { append } from '../../core/collections.ts';
import { shown } from '../../rules/input/fault.ts';
import { type Context, type Identity, Refusal } from '../context.ts';
import type { Observation } from './observation.ts';
import type { VmChange } from './vm-history.ts';

export interface LostVmsOptions {
  /** True once it is known to run or sleep, which a start that is under way or in doubt does not show. */
  readonly isBack: (vm: string) => boolean;
  readonly isProtected: (vm: string) => boolean;
}

/** Says why VMs stopped without anyone's asking. One that nothing will start again is an alarm until it runs. */
export class LostVms {
  private readonly context: Context;
  private readonly options: LostVmsOptions;

  constructor(context: Context, options: LostVmsOptions) {
    this.context = context;
    this.options = options;
  }

  review(observation: Observation, changes: readonly VmChange[], isManaged: (vm: string) => boolean): void {
    const { state, history } = this.context;
    const isAllInView = (): boolean => observation.cluster.hosts.every((host) => host.state === 'online');
    const byHost = new Map<string, string[]>();
    for (const { kind, vm, from } of changes) if (kind === 'lost') append(byHost, from!, vm);
    for (const [host, vms] of byHost) {
      const cause = this.causeOn(host, vms, observation);
      for (const vm of vms) {
        const message = `${vm} stopped ${cause}`;
        const isDeleted = !observation.vms.has(vm) && isAllInView();
        history.note('warn', { kind: 'lost', vm, host, message });
        if (!isManaged(vm) && !isDeleted) state.record(['lostVms', vm, message]);
      }
    }
    for (const vm of state.table('lostVms').keys()) {
      const seen = observation.vms.get(vm);
      if (seen ? this.options.isBack(vm) || isManaged(vm) : isAllInView()) state.record(['lostVms', vm]);
    }
    this.raiseAlarms();
  }

  /** Ends the alarm for a VM that is to stay stopped. */
  async dismiss(vm: string, who: Identity): Promise<void> {
    const { state, history } = this.context;
    if (!state.table('lostVms').has(vm)) throw new Refusal(404, `there is no alarm for a lost VM named ${shown(vm)}`);
    await state.commit(['lostVms', vm]);
    history.note('info', { kind: 'vm', vm, message: `${who.name} accepted that ${vm} stays stopped` });
    this.raiseAlarms();
    this.context.wake();
  }

  private causeOn(host: string, lost: readonly string[], { hosts, vms, cluster }: Observation): string {
    if (this.context.state.single('fenced')?.includes(host)) return `when ${host} was fenced`;
    if (hosts.get(host)?.state === 'offline') return `when ${host} lost its power`;
    const isEmpty = !cluster.vms.some((vm) => vm.state === 'running' && vm.host === host);
    if (isEmpty && lost.length > 1) return `with all the others on ${host}, which seems to have rebooted`;
    return lost.every((vm) => vms.get(vm)?.stoppedBy === 'crash')
      ? `in a crash on ${host}`
      : `on ${host}, for no known cause`;
  }

  private raiseAlarms(): void {
    const advice = (vm: string): string => `Run "vmshift start ${vm}", or "vmshift dismiss ${vm}"`;
    this.context.alarms.set(
      'lostVm',
      [...this.context.state.table('lostVms')]
        .filter(([vm]) => !this.options.isProtected(vm))
        .map(([vm, message]) => [vm, `${message}. ${advice(vm)}`] as const),
    );
  }
}
