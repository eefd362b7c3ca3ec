import { appendAt, memoize, range } from '../../core/collections.ts';
import { hostsIn } from '../../core/partitions.ts';
import type { AllowedHosts, Partition, Pinned, SameGroup } from '../../core/primitives.ts';
import type { Problem } from '../../core/problem.ts';

interface Restriction {
  readonly rule: string;
  readonly admits: (host: number) => boolean;
  readonly arrivalsOnly: boolean;
  /** Every host that it admits, where that list is at hand. */
  readonly hosts?: readonly number[];
}

const setOf = memoize((hosts: readonly number[]) => new Set(hosts));

export function isAllowed({ hosts, exclude }: AllowedHosts, host: number): boolean {
  return setOf(hosts).has(host) !== exclude;
}

export function groupOf(groups: Partition | undefined, host: number): number {
  return groups ? groups[host] : host;
}

/** The group that a continuous `sameGroup` is tied to, because its running VMs all start there. One alone may move. */
export function settledGroup(problem: Problem, { vms, groups, continuous }: SameGroup): number | undefined {
  if (!continuous) return undefined;
  let settled: number | undefined;
  let running = 0;
  let last = -1;
  for (const vm of vms) {
    if (problem.cluster.vms[vm].state !== 'running') continue;
    const group = groupOf(groups, problem.origin[vm]);
    if (group < 0 || group !== (settled ??= group)) return undefined;
    running++;
    last = vm;
  }
  return running === 1 && problem.wanted[last] === 'running' ? undefined : settled;
}

/** Where each VM may be, by the primitives that concern one VM or one host. Capacity plays no part. */
export class Domains {
  /** The rules that want a host on, and off, at the end. */
  readonly wantedOn = new Map<number, string>();
  readonly wantedOff = new Map<number, string>();
  private readonly problem: Problem;
  private readonly pins = new Map<number, Pinned>();
  private readonly restrictions: (Restriction[] | undefined)[];
  /** For each host, why no VM at all may arrive there, or stay there. */
  private readonly noArrival: (string | undefined)[];
  private readonly noStay: (string | undefined)[];
  private readonly openHosts: readonly number[];

  constructor(problem: Problem) {
    const { hosts, vms } = problem.cluster;
    this.problem = problem;
    this.restrictions = vms.map(() => undefined);
    this.noStay = hosts.map(() => undefined);
    this.noArrival = hosts.map(({ state, powerControl }) =>
      state === 'unreachable' || (state === 'offline' && powerControl === false) ? state : undefined,
    );
    for (const primitive of problem.primitives) {
      const { rule } = primitive;
      if (primitive.kind === 'allowedHosts') {
        const { exclude, arrivalsOnly } = primitive;
        const listed = setOf(primitive.hosts);
        const admits = (host: number): boolean => listed.has(host) !== exclude;
        if (primitive.vms !== 'all') {
          this.restrict(primitive.vms, { rule, admits, arrivalsOnly, hosts: exclude ? undefined : primitive.hosts });
          continue;
        }
        for (const host of exclude ? primitive.hosts : range(hosts.length).filter((other) => !admits(other))) {
          this.noArrival[host] ??= rule;
          if (!arrivalsOnly) this.noStay[host] ??= rule;
        }
      } else if (primitive.kind === 'pinned') {
        for (const vm of primitive.vms) if (!this.pins.get(vm)?.frozen) this.pins.set(vm, primitive);
      } else if (primitive.kind === 'hostPower') {
        for (const host of primitive.hosts) (primitive.online ? this.wantedOn : this.wantedOff).set(host, rule);
      } else if (primitive.kind === 'sameGroup') {
        this.restrictToGroup(primitive);
      }
    }
    for (const [host, rule] of this.wantedOff) {
      this.noStay[host] ??= rule;
      if (hosts[host].state === 'offline') this.noArrival[host] ??= rule;
    }
    this.openHosts = range(hosts.length).filter((host) => this.noArrival[host] === undefined);
  }

  /** The primitive that keeps a VM from migrating, if one does. */
  pin(vm: number): Pinned | undefined {
    return this.pins.get(vm);
  }

  /** What forbids the VM's arrival on a host, even in passing: a rule's name, `offline` or `unreachable`. */
  whyNotArrive(vm: number, host: number): string | undefined {
    const forAll = this.noArrival[host];
    if (forAll !== undefined) return forAll;
    const own = this.restrictions[vm];
    if (own) for (const restriction of own) if (!restriction.admits(host)) return restriction.rule;
    return undefined;
  }

  /** What forbids a running VM to end where it is. */
  whyNotStay(vm: number): string | undefined {
    const host = this.problem.origin[vm];
    const forAll = this.noStay[host];
    if (forAll !== undefined) return forAll;
    const own = this.restrictions[vm];
    if (own) for (const { rule, arrivalsOnly, admits } of own) if (!arrivalsOnly && !admits(host)) return rule;
    return undefined;
  }

  /** What forbids the VM to end running on a host, whether it stays or arrives there. */
  whyNotEnd(vm: number, host: number): string | undefined {
    const runs = this.problem.cluster.vms[vm].state === 'running';
    if (runs && host === this.problem.origin[vm]) return this.whyNotStay(vm);
    const pin = this.pins.get(vm);
    if (pin && (runs || pin.frozen)) return pin.rule;
    return this.whyNotArrive(vm, host) ?? this.wantedOff.get(host);
  }

  /** Whether a VM may end on the host unless a rule of its own says otherwise. */
  isOpen(host: number): boolean {
    return this.noArrival[host] === undefined && this.noStay[host] === undefined;
  }

  /** Whether some rule about where it may be names this VM. */
  isRestricted(vm: number): boolean {
    return this.restrictions[vm] !== undefined || this.pins.has(vm);
  }

  /** False for a host that is unreachable, or on which no VM at all may end. */
  mayHoldVms(host: number): boolean {
    const online = this.problem.cluster.hosts[host].state === 'online';
    return this.noStay[host] === undefined && (online || this.noArrival[host] === undefined);
  }

  /** A short list that holds every host on which the VM may arrive, and maybe others. */
  candidates(vm: number): readonly number[] {
    let shortest = this.openHosts;
    const own = this.restrictions[vm];
    if (own) for (const { hosts } of own) if (hosts && hosts.length < shortest.length) shortest = hosts;
    return shortest;
  }

  private restrictToGroup(primitive: SameGroup): void {
    const { rule, groups, vms } = primitive;
    const group = settledGroup(this.problem, primitive);
    if (group !== undefined) {
      const hosts = groups ? hostsIn(groups, group) : [group];
      this.restrict(vms, { rule, admits: (host) => groupOf(groups, host) === group, arrivalsOnly: false, hosts });
    } else if (groups && primitive.continuous) {
      this.restrict(vms, { rule, admits: (host) => groups[host] >= 0, arrivalsOnly: false });
    }
  }

  private restrict(vms: readonly number[], restriction: Restriction): void {
    for (const vm of vms) appendAt(this.restrictions, vm, restriction);
  }
}

export const domainsOf = memoize((problem: Problem) => new Domains(problem));
