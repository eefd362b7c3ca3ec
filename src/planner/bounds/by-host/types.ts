/**
 * A plan as each host sees it: which VMs leave, which arrive, and who waits for a slot or for room.
 *
 * The hosts are tied together only in that a VM which leaves one must arrive on another. That tie is replaced by a toll for each
 * size of VM, which a host pays for a departure and earns for an arrival. In a real plan the tolls cancel out, so whatever they
 * are, the sum of the hosts' cheapest choices is a lower bound on the cost (a Lagrangian relaxation).
 */

/** An amount of each of the problem's dimensions. */
export type Amounts = readonly number[];

/** VMs that share a toll. An arrival is taken to be no larger than the smallest of them. */
export interface Size {
  readonly amounts: Amounts;
  /** A migration's wait is counted once: for room at its destination if this is true, or else for a slot at its source. */
  readonly waitsForRoom: boolean;
  readonly vms: readonly number[];
  /** How many of them come from no host, and so arrive without having departed. */
  readonly newcomers: number;
  /** Their mean migration time, which gives the scale of their toll. */
  readonly seconds: number;
}

/** A VM that comes to this very host, and whose wait for room is counted. */
export interface Arrival {
  readonly amounts: Amounts;
  /** The time for which it holds a migration slot, or 0. */
  readonly slotSeconds: number;
}

/** A way to make room on a host. */
export interface Departure {
  readonly vm: number;
  /** What it adds to the cost, besides a toll and a wait. */
  readonly price: number;
  /** The size whose toll it pays, or -1. It pays `leastToll` if that is more. */
  readonly size: number;
  readonly leastToll: number;
  /** What it frees in the end state. */
  readonly amounts: Amounts;
  /** What it frees during the plan, from the earliest second at which it could and until one at which that is free anyway. */
  readonly held: Amounts;
  readonly from: number;
  readonly until: number;
  /** Whether its wait for one of this host's slots is counted. It then takes `price` seconds. */
  readonly queues: boolean;
  /** The arrival that it replaces. */
  readonly cancels?: Arrival;
  /** Departures with one key differ only in their amounts and tolls. */
  readonly key: string;
}

/** One way for a host to keep the rules on VMs that must part or come together. */
export interface Alternative {
  /** A bit for each of the host's gatherings, set if the VMs gather here. */
  readonly homes: number;
  readonly arrivals: readonly Arrival[];
  readonly forced: readonly Departure[];
  /** At most one is taken for each VM. */
  readonly optional: readonly Departure[];
}

export interface HostPart {
  /** What is free during the plan and at its end, if every VM that keeps running stays, and no other arrives. */
  readonly room: Amounts;
  readonly endRoom: Amounts;
  /** Whether any VM may end here. */
  readonly isOpen: boolean;
  /** The gatherings that could take place here, by index. */
  readonly gatherings: readonly number[];
  readonly alternatives: readonly Alternative[];
}

export interface Decomposition {
  /** The cost that no host's choice changes. */
  readonly fixedCost: number;
  readonly slots: number;
  readonly sizes: readonly Size[];
  /** For each gathering, the wait of its VMs if they meet on a host that holds none of them. */
  readonly waitsElsewhere: readonly number[];
  readonly hostCount: number;
  readonly partOf: (host: number) => HostPart;
}
