import { posix } from 'node:path';
import { OWN_ADDRESS } from '../constants.ts';
import { tuningOf, type Tuning } from './tuning.ts';
import { all, formatXml, one, textOf, type Element } from './xml.ts';

export interface Disk {
  /** The device's name in the guest, or `nvram` for the firmware's variables. */
  readonly target: string;
  /** Only a `file` can be compared, stamped and copied. A `server` is a network disk, which every host reaches. */
  readonly kind: 'file' | 'device' | 'server';
  readonly path: string;
  /** For a disk that is given as a pool's volume. Its host knows the path. */
  readonly pool?: string;
  readonly volume?: string;
  /** A read-only CD-ROM, for which a copy at the same path on another host will do. */
  readonly replaceable?: boolean;
  readonly format: string;
  readonly writable: boolean;
}

/** What a domain's XML says about where it can run. */
export interface Definition {
  readonly name: string;
  readonly memoryMiB: number;
  /** What its balloon leaves it, if that is less. */
  readonly currentMemoryMiB?: number;
  readonly vcpus: number;
  /** Such as `kvm/x86_64`. */
  readonly guestType: string;
  readonly machine?: string;
  readonly tuning: Tuning;
  /** The `<cpu>` element of a fixed model. A running guest's `host-model` has become one. */
  readonly cpuXml?: string;
  readonly usesHostCpu: boolean;
  readonly disks: readonly Disk[];
  readonly networks: readonly string[];
  /** What ties the VM to its host's hardware or files, running or not. */
  readonly boundBy?: string;
  /** What prevents only a live migration. */
  readonly pinnedBy?: string;
  readonly emulatesTpm: boolean;
  /** What libvirt keeps for the VM at a path of its own choosing. It travels with the VM's memory, and in no other way. */
  readonly hiddenState?: string;
}

function disksOf(disk: Element): Disk[] {
  const source = one(disk, 'source');
  const { file, dev, dir, pool, volume, protocol, name = '' } = source?.attributes ?? {};
  const common = {
    target: one(disk, 'target')?.attributes.dev ?? '',
    format: one(disk, 'driver')?.attributes.type ?? 'raw',
    writable: !one(disk, 'readonly'),
    replaceable: disk.attributes.device === 'cdrom' && Boolean(one(disk, 'readonly')),
  };
  if (file) return [{ ...common, kind: 'file', path: posix.normalize(file) }];
  if (pool) return [{ ...common, kind: 'file', pool, volume, path: volume }];
  if (protocol) {
    const server = one(source, 'host')?.attributes ?? {};
    const isOwn = server.socket !== undefined || OWN_ADDRESS.test(server.name ?? '');
    return [
      {
        ...common,
        kind: isOwn ? 'device' : 'server',
        path: server.socket ?? `${protocol}://${server.name ?? ''}/${name}`,
      },
    ];
  }
  const path = dev ?? dir ?? source?.attributes.path;
  return path ? [{ ...common, kind: 'device', path: posix.normalize(path) }] : [];
}

function whatBinds(domain: Element): string | undefined {
  const has = (path: string, attribute: string, value: string) =>
    all(domain, `devices/${path}`).some((device) => device.attributes[attribute] === value);
  const passedThrough =
    // A device in a failover team is unplugged for a migration.
    all(domain, 'devices/hostdev').some((device) => !one(device, 'teaming')) ||
    all(domain, 'devices/interface').some(
      (device) => device.attributes.type === 'hostdev' && !one(device, 'teaming'),
    ) ||
    has('disk', 'type', 'nvme') ||
    has('tpm/backend', 'type', 'passthrough') ||
    has('input', 'type', 'passthrough') ||
    has('input', 'type', 'evdev');
  if (passedThrough) return 'a passthrough device';
  return one(domain, 'devices/filesystem') && 'a directory of its host';
}

function whatPins(domain: Element): string | undefined {
  if (all(domain, 'devices/shmem').some(({ attributes }) => attributes.role !== 'master'))
    return 'a shared memory device';
  if (one(domain, 'launchSecurity')) return 'encrypted memory';
  const fixedClock = all(domain, 'clock/timer').some(
    ({ attributes }) => attributes.name === 'tsc' && attributes.frequency,
  );
  const invariant = all(domain, 'cpu/feature').some(
    ({ attributes }) => attributes.name === 'invtsc' && attributes.policy === 'require',
  );
  return invariant && !fixedClock ? 'the invtsc CPU feature' : undefined;
}

/** Reads XML as libvirt prints it, in which memory is always in KiB. */
export function definitionOf(domain: Element): Definition {
  const cpu = one(domain, 'cpu');
  const vcpu = one(domain, 'vcpu');
  const vcpus = Number(vcpu?.attributes.current ?? textOf(vcpu) ?? 1);
  const mode = cpu?.attributes.mode ?? 'custom';
  const nvram = one(domain, 'os/nvram/source')?.attributes.file ?? textOf(one(domain, 'os/nvram'))?.trim();
  const firmware: Disk[] = nvram ? [{ target: 'nvram', kind: 'file', path: nvram, format: 'raw', writable: true }] : [];
  const networks = all(domain, 'devices/interface/source').flatMap(({ attributes: { network, bridge } }) =>
    network ? [`network:${network}`] : bridge ? [`bridge:${bridge}`] : [],
  );
  const emulatesTpm = all(domain, 'devices/tpm/backend').some(({ attributes }) => attributes.type === 'emulator');
  // With firmware that libvirt selects, only a running domain's XML names the file.
  const isUefi = one(domain, 'os')?.attributes.firmware === 'efi' || one(domain, 'os/nvram') !== undefined;
  const hidesNvram = isUefi && !nvram && one(domain, 'os/loader')?.attributes.stateless !== 'yes';
  const [memoryMiB, currentMiB] = ['memory', 'currentMemory'].map((key) =>
    Math.ceil(Number(textOf(one(domain, key))) / 1024),
  );
  return {
    name: textOf(one(domain, 'name'))!,
    memoryMiB,
    currentMemoryMiB: currentMiB > 0 && currentMiB < memoryMiB ? currentMiB : undefined,
    vcpus,
    machine: one(domain, 'os/type')?.attributes.machine,
    tuning: tuningOf(domain, vcpus),
    guestType: `${domain.attributes.type}/${one(domain, 'os/type')?.attributes.arch}`,
    cpuXml: cpu && mode === 'custom' && one(cpu, 'model') ? formatXml(cpu) : undefined,
    usesHostCpu: mode === 'host-passthrough' || mode === 'maximum',
    disks: [...all(domain, 'devices/disk').flatMap(disksOf), ...firmware],
    networks: [...new Set(networks)],
    boundBy: whatBinds(domain),
    pinnedBy: whatPins(domain),
    emulatesTpm,
    hiddenState: emulatesTpm ? "its TPM's state" : hidesNvram ? "its firmware's variables" : undefined,
  };
}
