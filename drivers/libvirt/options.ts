import type { HostSettings, MigrationMethod, Reserve, SharedStore, Vm } from '../../src/plugin/backend/index.ts';

export interface LibvirtHost extends HostSettings {
  readonly uri: string;
  /** Where the host keeps the memory of suspended VMs. Default: the cluster's `imageDirectory`. */
  readonly imageDirectory?: string;
  /** The name or address at which other hosts send it migrations. Default: the one that its libvirt announces. */
  readonly migrationAddress?: string;
}

/** A directory for images that is the same storage, at the same path, on every host. */
export interface LibvirtStore extends SharedStore {
  readonly directory: string;
}

/** The operator's word that everything under `path` is the same storage on `hosts`, by default all of them. */
export interface SharedPath {
  readonly path: string;
  readonly hosts?: readonly string[];
}

export type VmSettings = Pick<Vm, 'job' | 'labels' | 'resources' | 'migrationMethod'>;

export interface LibvirtSettings {
  /** For hosts without their own. */
  readonly reserve?: Reserve;
  /** Default: /var/lib/libvirt/vmshift, or a directory in /var/tmp for a session daemon. */
  readonly imageDirectory?: string;
  readonly stores?: readonly LibvirtStore[];
  readonly sharedStorage?: readonly SharedPath[];
  /** What to do with a VM that cannot migrate as it is. Default: leave it. */
  readonly unmovable?: 'leave' | Exclude<MigrationMethod, 'live'>;
  /** By VM name. A `migrationMethod` here holds whether or not the VM could migrate live. */
  readonly vms?: Readonly<Record<string, VmSettings>>;
  /** For each migration. Default: unlimited. */
  readonly bandwidthMbps?: number;
  /** Slows a guest whose memory changes faster than it is sent. Default: true. */
  readonly autoConverge?: boolean;
  /** Encrypts migrations with the certificates that the hosts' qemu.conf names. Default: false. */
  readonly migrationTls?: boolean;
  /** How long a guest has to shut down. Default: 90 s. */
  readonly stopGraceMs?: number;
  /** Cuts the power of a guest that has not shut down by then. Default: false. */
  readonly forceStop?: boolean;
  /** The time over which CPU demand is averaged. Default: 30 s. */
  readonly cpuWindowMs?: number;
  /** How long a host may be silent before it counts as unreachable. Default: 10 s. */
  readonly timeoutMs?: number;
  /** Lets `diagnose` test each host's migration path with a paused, diskless domain of its own. Default: false. */
  readonly probeMigration?: boolean;
}

export interface LibvirtOptions extends LibvirtSettings {
  readonly hosts: readonly LibvirtHost[];
}
