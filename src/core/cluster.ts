import type { DurationModel } from './durations.ts';
import type { Group, Scope } from './groups.ts';
import type { Lending } from './lending.ts';

export type Labels = Readonly<Record<string, string>>;

/** Amounts of named resources other than CPU and memory. An absent name means zero. */
export type Resources = Readonly<Record<string, number>>;

/** An unreachable host's state is unknown: its VMs are left alone and nothing is sent to it. */
export type HostState = 'online' | 'offline' | 'unreachable';

export interface Host {
  readonly name: string;
  readonly state: HostState;
  /** What a monitor saw that made the host unreachable. */
  readonly unreachableBecause?: string;
  /** True when it is unreachable, but not all of its monitors find it silent. The loop does not fence such a host. */
  readonly showsLife?: boolean;
  /** Cores' worth of demand that guests may place on the host. */
  readonly cpu: number;
  /** Memory that guests may use. */
  readonly memoryMiB: number;
  /** Physical cores, which bound one VM's vCPUs. Default: `cpu`, rounded up. */
  readonly cores?: number;
  readonly resources?: Resources;
  readonly labels?: Labels;
  readonly cpuFeatures?: readonly string[];
  /** Names of the storage and networks that the host reaches. */
  readonly storage?: readonly string[];
  readonly networks?: readonly string[];
  /** Room for the images of sleeping VMs. Default: unlimited. */
  readonly imageCapacityMiB?: number;
  /** False when there is no way to power the host on or off. */
  readonly powerControl?: boolean;
  /** How fast a core computes, beside those of the other hosts. Default: 1. */
  readonly speed?: number;
  /** Its power at evenly spaced loads, from idle to full. */
  readonly watts?: readonly number[];
  /** When its owner lends it. Default: always. */
  readonly lend?: Lending;
  /** Cores that its owner is using, where that is measured. */
  readonly ownerCpu?: number;
  /** Its owner wants it back, so its VMs leave: within this time of the plan's start, if there is one. */
  readonly takenBack?: { readonly withinSeconds?: number };
  /** Seconds that replace the duration model's for this host. */
  readonly durations?: { readonly powerOn?: number; readonly powerOff?: number };
}

export type VmState = 'waiting' | 'running' | 'sleeping' | 'terminated';

/** Anything but `live` is the operator's explicit choice for a VM that cannot migrate as it is. */
export type MigrationMethod = 'live' | 'copyStorage' | 'restart';

export interface Vm {
  readonly name: string;
  readonly state: VmState;
  readonly job?: string;
  /** Where a running VM runs, or the host that holds a sleeping VM's image. */
  readonly host?: string;
  /** The shared store that holds a sleeping VM's image, instead of a host. */
  readonly store?: string;
  readonly vcpus: number;
  /** Cores in demand. */
  readonly cpu: number;
  readonly memoryMiB: number;
  readonly resources?: Resources;
  readonly labels?: Labels;
  /** What a host must offer to receive the VM. */
  readonly cpuFeatures?: readonly string[];
  readonly storage?: readonly string[];
  readonly networks?: readonly string[];
  /** Restart it after it crashes or its host is fenced. A higher priority goes first, and the default is 0. */
  readonly ha?: boolean | { readonly priority?: number };
  /** False pins a running VM to its host. */
  readonly migratable?: boolean;
  /** Why `migratable` is false, such as "a passthrough device". */
  readonly pinnedBy?: string;
  /** True when the configuration pins it, so that only a choice that names it may move it. */
  readonly pinnedByOperator?: boolean;
  readonly migrationMethod?: MigrationMethod;
  /** True when a controller migrates it only once a person has approved, even in auto mode. */
  readonly needsApproval?: boolean;
  /** What a running VM holds, where its balloon keeps that below its maximum. Plans go by `memoryMiB`. */
  readonly currentMemoryMiB?: number;
  /** Its maximum, where `memoryMiB` counts it for less. A restart needs room for all of that. */
  readonly bootMemoryMiB?: number;
  /** When set, no action at all may touch the VM, for the reason given. */
  readonly frozen?: string;
  /** The destination of a migration already under way. The VM is frozen and holds room on both hosts. */
  readonly migratingTo?: string;
  /** A running VM whose processors are stopped. It keeps its room. */
  readonly paused?: boolean;
  /**
   * Why a waiting VM last stopped, where a monitor can tell. Only `guest` means that its work is done:
   * `operator` is a stop from outside the guest, by hand or by a plan, and `crash` is a failure. A stop with no known
   * cause counts as a crash.
   */
  readonly stoppedBy?: 'guest' | 'operator' | 'crash';
  /** `on`: it boots with its host. `takenOver`: it used to, and is now started by vmshift alone. */
  readonly autostart?: 'on' | 'takenOver';
  /** What keeps a running VM from booting on any other host, even if it can migrate, such as "its TPM's state". */
  readonly restartBlockedBy?: string;
  /** Seconds that replace the duration model's for this VM, wherever it goes. */
  readonly durations?: Readonly<Partial<Record<'start' | 'stop' | 'kill' | 'migrate' | 'suspend' | 'resume', number>>>;
}

/** VMs that are always in the same state. A VM names its job; a job that is not listed has no settings. */
export interface Job extends Scope {
  readonly name: string;
  /** Jobs that must run before this one starts or resumes. It stops before them. */
  readonly after?: readonly string[];
  /** They make it an application. */
  readonly groups?: readonly Group[];
}

/** Image storage that every host reaches. Its name differs from every host's. */
export interface SharedStore {
  readonly name: string;
  /** Default: unlimited. */
  readonly capacityMiB?: number;
}

/**
 * A link of a tree-shaped network, given by the hosts behind it: one host, a rack or a site.
 * The path between two hosts is the links that have exactly one of them behind.
 */
export interface Link {
  readonly name: string;
  readonly hosts: readonly string[];
  readonly bandwidthMbps: number;
}

/** An immutable snapshot. It is plain data, so it crosses threads and is stored as it is. */
export interface Cluster {
  readonly hosts: readonly Host[];
  readonly vms: readonly Vm[];
  readonly jobs?: readonly Job[];
  readonly stores?: readonly SharedStore[];
  readonly links?: readonly Link[];
  /** Replaces parts of the default duration model. */
  readonly durations?: Partial<DurationModel>;
}
