import { Term } from './terms.ts';

/** Counts the VMs that migrate beyond the most that may. */
export class ExcessMoves extends Term {
  readonly vms: readonly number[];
  private readonly origin: Int32Array;
  private spare: number;

  constructor(vms: readonly number[], origin: Int32Array, maxMoves: number) {
    super();
    this.vms = vms;
    this.origin = origin;
    this.spare = maxMoves;
  }

  move(vm: number, from: number, to: number): void {
    this.spare += Number(this.isAway(vm, from)) - Number(this.isAway(vm, to));
    this.value = Math.max(0, -this.spare);
  }

  override blames(vm: number, hosts: Int32Array): boolean {
    return this.isAway(vm, hosts[vm]);
  }

  private isAway(vm: number, host: number): boolean {
    return host >= 0 && host !== this.origin[vm];
  }
}
