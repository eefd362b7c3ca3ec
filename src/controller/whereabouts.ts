import type { Cluster } from '../core/cluster.ts';
import type { ActionResult } from './execution.ts';

interface Sighting {
  readonly host?: string;
  readonly movedAtMs: number;
  /** True when the VM's disappearance would be no one's choice: its host was out of reach, or a plan was at it. */
  readonly atRisk: boolean;
}

/** Compares each observation with the last, to tell which VMs have moved and which someone else has stopped. */
export class Whereabouts {
  private running = new Map<string, Sighting>();

  /** Returns the VMs that were stopped by their guests or by hand, or deleted, since the last call. */
  update(cluster: Cluster, unreachable: ReadonlySet<string | undefined>, nowMs: number): string[] {
    const before = this.running;
    const crashed = new Set<string>();
    const chosen = new Set<string>();
    this.running = new Map();
    for (const vm of cluster.vms) {
      if (vm.state === 'running') {
        const last = before.get(vm.name);
        const movedAtMs = last && last.host !== vm.host ? nowMs : (last?.movedAtMs ?? -Infinity);
        this.running.set(vm.name, { host: vm.host, movedAtMs, atRisk: unreachable.has(vm.host) });
        before.delete(vm.name);
      } else if (vm.state === 'sleeping') before.delete(vm.name);
      else if (vm.stoppedBy === 'crash') crashed.add(vm.name);
      else if (vm.stoppedBy === 'guest') chosen.add(vm.name);
    }
    const stopped: string[] = [];
    for (const [name, { atRisk, host }] of before) {
      if (chosen.has(name) || !(atRisk || crashed.has(name) || unreachable.has(host))) stopped.push(name);
    }
    return stopped;
  }

  record({ action, status, endedAtMs }: ActionResult): void {
    if (!('vm' in action) || status === 'skipped' || status === 'stale') return;
    const last = this.running.get(action.vm);
    if (status === 'failed') {
      if (last) this.running.set(action.vm, { ...last, atRisk: true });
    } else if (action.kind === 'stop' || action.kind === 'suspend') this.running.delete(action.vm);
    else {
      const movedAtMs = action.kind === 'migrate' ? endedAtMs : -Infinity;
      this.running.set(action.vm, { host: action.to, movedAtMs, atRisk: false });
    }
  }

  movedAfter(timeMs: number): string[] {
    const moved: string[] = [];
    for (const [name, { movedAtMs }] of this.running) if (movedAtMs > timeMs) moved.push(name);
    return moved;
  }
}
