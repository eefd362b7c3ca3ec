import { exceeds } from '../../controller/observe/smoothing.ts';
import type { Host } from '../../core/cluster.ts';
import { hostWatts } from '../../core/power.ts';
import type { Hardware } from '../../rules/scenario.ts';
import { GAUGE, type Meter, newLevels } from '../metrics/meter.ts';

/** What a machine needs to know of a VM that runs on it. */
export interface Tenant {
  readonly spec: { readonly memoryMiB: number };
  readonly demand: number;
  readonly paused: boolean;
  readonly networkPace: number;
  readonly migratingTo?: Machine;
  setRate(rate: number): void;
}

/** A simulated host. When its guests demand more CPU than it has, all of them slow down in proportion. */
export class Machine {
  readonly spec: Host;
  readonly tenants = new Set<Tenant>();
  powered: boolean;
  /** True while it boots or shuts down. */
  switching = false;
  /** Outages may overlap. */
  outages: number;
  /** Its guests are dead, though nobody can tell until it answers again. */
  crashed = false;
  /** It is known to be off, although its outage goes on. */
  fenced = false;
  ownerCpu = 0;
  /** Held for VMs that are on their way here. */
  arrivingMiB = 0;

  private readonly hardware: Pick<Host, 'cpu' | 'speed' | 'watts'>;
  private readonly meter: Meter;
  private readonly migrationSlowdown: number;
  private readonly levels = newLevels();
  private view: Host;

  constructor(spec: Host, hardware: Hardware, meter: Meter, migrationSlowdown: number) {
    this.spec = this.view = spec;
    this.hardware = { cpu: spec.cpu, speed: hardware.speed ?? spec.speed, watts: hardware.watts ?? spec.watts };
    this.meter = meter;
    this.migrationSlowdown = migrationSlowdown;
    this.powered = spec.state !== 'offline';
    this.outages = spec.state === 'unreachable' ? 1 : 0;
  }

  get state(): Host['state'] {
    if (this.outages > 0) return this.fenced ? 'offline' : 'unreachable';
    return this.powered ? 'online' : 'offline';
  }

  get heldMiB(): number {
    let held = this.arrivingMiB;
    for (const tenant of this.tenants) held += tenant.spec.memoryMiB;
    return held;
  }

  observe(): Host {
    const { state } = this;
    const ownerCpu = this.spec.lend && this.ownerCpu;
    if (state !== this.view.state || ownerCpu !== this.view.ownerCpu) {
      this.view = {
        ...this.spec,
        state,
        ownerCpu,
        unreachableBecause: state === 'unreachable' ? 'it does not answer' : undefined,
      };
    }
    return this.view;
  }

  /** Shares the CPU out again and tells the meter. Call it after any change. */
  refresh(): void {
    const { cpu, memoryMiB } = this.spec;
    const on = (this.powered || this.switching) && !this.crashed ? 1 : 0;
    let demand = 0;
    for (const tenant of this.tenants) if (!tenant.paused) demand += on * tenant.demand;
    const overloaded = exceeds(demand, cpu);
    const speed = on * (this.hardware.speed ?? 1);
    for (const tenant of this.tenants) {
      const cpuPace = (overloaded ? cpu / demand : 1) * (tenant.migratingTo ? 1 - this.migrationSlowdown : 1);
      tenant.setRate(tenant.paused ? 0 : speed * Math.min(cpuPace, tenant.networkPace));
    }
    this.report(GAUGE.cpuDemand, demand);
    this.report(GAUGE.cpuUsed, Math.min(demand, cpu));
    this.report(GAUGE.cpuPowered, on * cpu);
    this.report(GAUGE.memoryUsedMiB, on * this.heldMiB);
    this.report(GAUGE.memoryPoweredMiB, on * memoryMiB);
    this.report(GAUGE.hostsPowered, on);
    this.report(GAUGE.hostsOverloaded, overloaded ? 1 : 0);
    this.report(GAUGE.watts, on * hostWatts(this.hardware, demand));
  }

  private report(gauge: number, level: number): void {
    this.meter.add(gauge, level - this.levels[gauge]);
    this.levels[gauge] = level;
  }
}
