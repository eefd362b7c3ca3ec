import type {
  HostSettings,
  MigrationMethod,
  Reserve,
  SharedStore,
  ShellHost,
  SshSettings,
} from '../../src/plugin/backend/index.ts';

export interface XenHost extends HostSettings, ShellHost {
  /** What the other hosts give to `ssh` to reach this one. Default: the name. */
  readonly migrationAddress?: string;
  readonly imageDirectory?: string;
}

export interface XenOptions {
  readonly hosts: readonly XenHost[];
  readonly ssh?: SshSettings;
  /** Beside dom0's own memory. */
  readonly reserve?: Reserve;
  /** By VM name. */
  readonly migrationMethods?: Readonly<Record<string, MigrationMethod>>;
  /** Its `*.cfg` files define the VMs. Default: /etc/xen. */
  readonly configDirectory?: string;
  /** What xendomains boots with the host. Default: /etc/xen/auto. */
  readonly autostartDirectory?: string;
  /** Default: /var/lib/vmshift/images. */
  readonly imageDirectory?: string;
  /** Directories for images that are the same storage, at the same path, on every host. */
  readonly stores?: readonly (SharedStore & { readonly directory: string })[];
  /** The operator's word that the disks under `path` are the same on `hosts`, by default all. Other disks are local. */
  readonly sharedStorage?: readonly { readonly path: string; readonly hosts?: readonly string[] }[];
  /** How long a guest has to shut down. Default: 90 s. */
  readonly stopGraceMs?: number;
  /** Destroys a guest that has not shut down by then. Default: false. */
  readonly forceStop?: boolean;
  /** The time over which CPU demand is averaged. Default: 30 s. */
  readonly cpuWindowMs?: number;
  /** How long a host may take to be read. Default: 30 s. */
  readonly timeoutMs?: number;
}
