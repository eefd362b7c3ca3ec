import type { MigrationMethod } from '../../core/cluster.ts';
import type { Autostart } from './autostart.ts';
import type { Checkpointer } from './checkpointer.ts';
import type { Driver } from './driver.ts';
import type { Monitor } from './monitor.ts';
import type { Provisioner } from './provisioner.ts';

/** The result of one check of a cluster's set-up. */
export interface Finding {
  /** `error`: something will fail or is unsafe. `warning`: something is limited. `ok`: the check passed. */
  readonly severity: 'ok' | 'warning' | 'error';
  readonly check:
    'connection' | 'storage' | 'images' | 'migration' | 'definitions' | 'autostart' | 'restart' | 'metrics';
  readonly host?: string;
  readonly vm?: string;
  readonly message: string;
  /** What the operator can do about it. Every warning and error has one. */
  readonly fix?: string;
}

/** Everything on a host that a reboot would touch. */
export interface HostContents {
  /** Running or paused, arrivals under way included. */
  readonly running: readonly string[];
  /** Saved memory that only this host holds, whoever saved it. */
  readonly savedImages: readonly { readonly vm: string; readonly path?: string }[];
  /** Defined here and not running. One with `autostart` boots with the host. */
  readonly shutOff: readonly { readonly vm: string; readonly autostart: boolean }[];
}

/** A half-done operation that `recover` found. */
export interface Repair {
  readonly vm: string;
  /** `pending`: it is still under way, or waits for a host that cannot be reached. */
  readonly result: 'finished' | 'undone' | 'pending';
  readonly message: string;
}

/** The sole right to act on a cluster. It is recorded on the hosts, and lapses if its holder dies. */
export type Claim =
  | {
      readonly ok: true;
      /** Aborted once the claim can no longer be vouched for. The holder then starts nothing new. */
      readonly lost: AbortSignal;
      release(): Promise<void>;
    }
  | { readonly ok: false; readonly message: string };

/**
 * What a back end last read of each host, with all that it needs to restart that host's VMs elsewhere. The controller
 * stores it, so that its successor knows what a dead host held.
 */
export interface HostRecords {
  /** Plain JSON for each host that has ever answered. It leaves out load, so that it changes seldom. */
  read(): ReadonlyMap<string, unknown>;
  /** Takes what an earlier back end's `read` gave as the last word of each host that this one has not heard from. */
  restore(records: ReadonlyMap<string, unknown>): void;
}

/** One way of reaching a cluster. Creating it connects to nothing; its parts do so when they are first used. */
export interface Backend {
  readonly monitor: Monitor;
  readonly driver: Driver;
  /** Checks the set-up and changes nothing. A host that fails is a finding, never an exception. */
  diagnose(signal?: AbortSignal): Promise<Finding[]>;
  /** What would keep each of these VMs from booting on another host if its own were lost, room and rules aside. */
  diagnoseRestarts?(vms: readonly string[]): Promise<Finding[]>;
  /** Read afresh. Undefined when the host cannot be read, so that nothing can be said about rebooting it. */
  contents(host: string, signal?: AbortSignal): Promise<HostContents | undefined>;
  /** Refused while anyone else, on any machine, has a claim on one of the hosts. They are told who `holder` is. */
  claim?(holder: string): Promise<Claim>;
  /**
   * Finishes or undoes single operations that were left half done, and removes the definitions that a returned host
   * still has of VMs that were restarted elsewhere. It is idempotent, and skips the VMs that this back end is working
   * on, so it may run beside operations. Only the controller that may act calls it.
   */
  recover?(signal?: AbortSignal): Promise<Repair[]>;
  /**
   * Power hooks call this when they know that a host is off, or no longer know it. While such a host does not answer,
   * it is offline and the VMs that ran there are waiting. They may start elsewhere, unless they would autostart there.
   */
  setPoweredOff?(host: string, off: boolean): void;
  /**
   * The operator's choice of how to move some VMs, for a drain. It replaces the last call's, and outranks the
   * configuration, a pin made there included. Later observations show each VM as it can move by that method.
   */
  chooseMigrationMethods?(chosen: ReadonlyMap<string, MigrationMethod>): void;
  readonly autostart?: Autostart;
  readonly hostRecords?: HostRecords;
  readonly provisioner?: Provisioner;
  readonly checkpointer?: Checkpointer;
  /** Closes the monitor and the driver too. */
  close(): Promise<void>;
}
