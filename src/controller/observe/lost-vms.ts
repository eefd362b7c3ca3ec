import { append } from '../../core/collections.ts';
import { shown } from '../../rules/input/fault.ts';
import { type Context, type Identity, Refusal } from '../context.ts';
import type { Observation } from './observation.ts';
import type { VmChange } from './vm-history.ts';

/** Says why VMs stopped without anyone's asking. One that no job will start again is an alarm until it runs. */
export class LostVms {
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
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
      if (seen ? seen.state === 'running' || isManaged(vm) : isAllInView()) state.record(['lostVms', vm]);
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
      Array.from(this.context.state.table('lostVms'), ([vm, message]) => [vm, `${message}. ${advice(vm)}`] as const),
    );
  }
}
