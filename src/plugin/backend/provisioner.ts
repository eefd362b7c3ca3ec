import type { Outcome } from './driver.ts';

/** An operator's recipe for VMs. Submitters name a template and never supply its parts. */
export interface Template {
  /** The back end's own description of a VM: libvirt domain XML, or a Xen configuration. */
  readonly definition: string;
  /** Each VM gets a copy-on-write overlay on this disk, which is never written to. A path on the hosts. */
  readonly baseDisk?: string;
  /** Where overlays and cloud-init data go. Default: the directory of `baseDisk`. */
  readonly directory?: string;
  /** Default: the size of `baseDisk`. */
  readonly diskMiB?: number;
}

export interface CreateRequest {
  readonly vm: string;
  readonly job?: string;
  readonly template: Template;
  /** The host that holds the definition until the VM starts. Default: one that has the base disk. */
  readonly host?: string;
  /** Replace the template's. */
  readonly vcpus?: number;
  readonly memoryMiB?: number;
  /** Given to the guest as a NoCloud data source. The instance's id and host name are filled in. */
  readonly cloudInit?: {
    readonly userData: string;
    readonly networkConfig?: string;
    readonly metaData?: Readonly<Record<string, unknown>>;
  };
}

/** Exactly what was made for a VM. The back end also keeps this with the VM, so that it outlives the controller. */
export interface Created {
  readonly vm: string;
  readonly id: string;
  readonly host: string;
  readonly files: readonly string[];
}

export type CreateOutcome = { readonly ok: true; readonly created: Created } | Extract<Outcome, { ok: false }>;

/** Makes and removes VMs, as opposed to running them. Every method can be repeated after a crash. */
export interface Provisioner {
  /** Leaves the VM waiting. A name that is taken is refused, unless an earlier call for the same job took it. */
  create(request: CreateRequest, signal?: AbortSignal): Promise<CreateOutcome>;
  /** Deletes what `create` recorded for a VM that is not running. Any other VM is refused and left as it is. */
  delete(vm: string, signal?: AbortSignal): Promise<Outcome>;
  /** Records an existing VM's job with the VM itself, so that monitors report it. Undefined takes it out of its job. */
  assignJob(vm: string, job: string | undefined, signal?: AbortSignal): Promise<Outcome>;
}
