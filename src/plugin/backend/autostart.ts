import type { Outcome } from './driver.ts';

/**
 * A VM that boots with its host cannot be restarted elsewhere, because it would run twice when that host returns. So
 * vmshift takes over the starting of the VMs that it protects. The back end records this with the VM itself, where it
 * outlasts the controller and follows every move, and shows it as `Vm.autostart`.
 *
 * Both methods can be repeated, also after a crash, and neither starts or stops anything. They fail, to be tried
 * again later, while the VM is being worked on or its host does not answer.
 */
export interface Autostart {
  /** Keeps the VM from booting with any host. A VM that does not autostart is left as it is. */
  takeOver(vm: string): Promise<Outcome>;
  /** Lets a VM that was taken over boot with the host that has it now. Any other VM is left as it is. */
  handBack(vm: string): Promise<Outcome>;
}
