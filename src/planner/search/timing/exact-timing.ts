import { ofKind } from '../../../core/primitives.ts';
import type { Problem } from '../../../core/problem.ts';
import { isPerHost } from '../../problem/loads.ts';
import type { Legs } from './legs.ts';
import type { ListScheduler } from './list-scheduler.ts';
import { isSlotLimit } from '../space.ts';
import type { Timing } from './timing.ts';

/** Whether a problem has waits that `HostTiming` leaves out. */
export function needsExactTiming(problem: Problem): boolean {
  const { network, imageCapacity } = problem;
  const isGlobal =
    !ofKind(problem, 'migrationLimit').every(isSlotLimit) ||
    (['order', 'synchronised', 'timeWindow'] as const).some((kind) => ofKind(problem, kind).length > 0) ||
    ofKind(problem, 'poweredLimit').some(({ continuous }) => continuous) ||
    ofKind(problem, 'limit').some((each) => each.continuous && !isPerHost(each)) ||
    ofKind(problem, 'disjoint').some(({ continuous, groups }) => continuous && groups !== undefined);
  return isGlobal || network.linkMbps.length > 0 || imageCapacity.some(Number.isFinite);
}

/** Schedules the whole plan anew for every change. */
export class ExactTiming implements Timing {
  total = 0;
  faults = 0;
  readonly waitPrice: Float64Array;
  readonly start: Int32Array;
  private readonly legs: Legs;
  private readonly scheduler: ListScheduler;
  private committed = { total: 0, faults: 0 };
  private waitingPlaces: number[] = [];

  constructor(legs: Legs, scheduler: ListScheduler) {
    this.legs = legs;
    this.scheduler = scheduler;
    this.waitPrice = new Float64Array(legs.space.placeCount);
    this.start = new Int32Array(legs.seconds.length);
    this.update([]);
    this.commit();
  }

  update(vms: readonly number[]): boolean {
    const { legs, scheduler } = this;
    for (const vm of vms) legs.follow(vm);
    scheduler.run();
    this.total = scheduler.price();
    this.faults = scheduler.stuck.length;
    for (const leg of legs.active.items) if (legs.lateness(leg, scheduler.start[leg]) > 0) this.faults++;
    return true;
  }

  commit(): void {
    const { legs, scheduler, waitPrice } = this;
    const { perMigration, perSecond } = legs.space;
    this.committed = { total: this.total, faults: this.faults };
    for (const place of this.waitingPlaces) waitPrice[place] = 0;
    this.waitingPlaces = [];
    const charge = (place: number, price: number): void => {
      if (place < 0 || price <= 0) return;
      waitPrice[place] += price;
      this.waitingPlaces.push(place);
    };
    for (const leg of legs.active.items) {
      this.start[leg] = scheduler.start[leg];
      charge(legs.to[leg], legs.price(leg, scheduler.start[leg]) - perMigration - perSecond * legs.seconds[leg]);
    }
    for (const { to, end } of scheduler.powerSteps) charge(to, perSecond * end);
  }

  undo(vms: readonly number[]): void {
    for (const vm of vms) this.legs.follow(vm);
    this.total = this.committed.total;
    this.faults = this.committed.faults;
  }
}
