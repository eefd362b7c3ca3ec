import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { randomBytes, randomInt, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { element, formatXml } from '../../drivers/libvirt/documents/xml.ts';
import {
  configureHost,
  daemonEnvironment,
  daemonScript,
  makeDirectory,
  NOBODY,
  uriOf,
  writeFile,
  type HostOptions,
} from './libvirt-host.ts';
import { guestDisk, readCounter, type GuestBehaviour } from './libvirt-guest.ts';

/** For `describeWith`. */
export const LIBVIRT_BED = {
  programs: [
    'libvirtd',
    'virsh',
    'qemu-system-x86_64',
    'qemu-img',
    'unshare',
    'setpriv',
    'genisoimage',
    'swtpm_setup',
    'bindfs',
    'saslpasswd2',
    'ip',
  ],
  install:
    'apt install --no-install-recommends libvirt-daemon libvirt-daemon-driver-qemu libvirt-clients qemu-system-x86 qemu-utils genisoimage swtpm-tools ovmf bindfs sasl2-bin libsasl2-modules libvirt-l10n iproute2',
  root: true,
};

export interface GuestOptions extends GuestBehaviour {
  /** Default: the first host. */
  host?: string;
  /** Default: true. */
  running?: boolean;
  autostart?: boolean;
  memoryMiB?: number;
  vcpus?: number;
  /**
   * A second, writable disk, on which the guest checks its count. A `local` one exists only on the guest's host.
   * A `shared` one is a file that every host sees, which libvirt will not migrate live because its file system
   * is not a network one. A `network` one is served over NBD, and migrates.
   */
  disk?: 'shared' | 'local' | 'network';
  /** Random memory, which makes a migration take as many seconds when its bandwidth is 1 MiB/s. */
  ballastMiB?: number;
  /** More XML for `<domain>` and for `<devices>`. */
  extraXml?: string;
  devicesXml?: string;
}

/** The BIOS, through which a guest uses its disks, knows only those that it may boot from. */
const SECOND = "<boot order='2'/>";
const run = promisify(execFile);
const text = (value: string) => formatXml(value);

export async function until<T>(what: string, probe: () => T | Promise<T>, timeoutMs = 90_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(50)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`Timed out waiting until ${what}`);
}

/**
 * Real libvirt hosts on this machine: daemons, each with its own host name, loopback address and files.
 * Beds do not disturb each other, and one whose owner is killed cleans up by itself.
 */
export class LibvirtBed {
  readonly root = fs.mkdtempSync(join(tmpdir(), 'vmshift-bed-'));
  /** The same files on every host. */
  readonly shared = join(this.root, 'shared');
  /** One path that names a different directory on each host. */
  readonly local = join(this.root, 'local');
  /** With `networkFs`, the hosts see the files of `exported` at `mounted`. */
  readonly exported = join(this.root, 'exported');
  readonly mounted = join(this.root, 'mounted');
  /** Ready for `createLibvirtBackend`. No host sees another's image directory. */
  readonly hosts: { name: string; uri: string; imageDirectory: string }[];
  readonly #network = `127.${randomInt(1, 255)}.${randomInt(0, 255)}`;
  readonly #daemons = new Map<string, ChildProcess>();
  readonly #counters = new Map<string, string>();
  readonly #janitor: ChildProcess;
  readonly #options: HostOptions;
  #servedDisks = 0;

  private constructor(hostCount: number, options: HostOptions) {
    this.#options = options;
    this.hosts = Array.from({ length: hostCount }, (_, index) => ({
      name: `h${index + 1}`,
      uri: uriOf(join(this.root, `h${index + 1}`), options),
      imageDirectory: join(this.local, 'images'),
    }));
    const janitor = fileURLToPath(new URL('libvirt-janitor.mjs', import.meta.url));
    // System daemons share a network of their own, which the janitor holds.
    const apart = options.system ? ['unshare', '-n', 'sh', '-c', 'ip link set lo up && exec "$@" apart', 'sh'] : [];
    const [command, ...words] = [...apart, process.execPath, janitor, this.root];
    this.#janitor = spawn(command, words, { detached: true, stdio: ['pipe', 'pipe', 'inherit'] });
  }

  static async start({ hosts = 3, ...options }: HostOptions & { hosts?: number } = {}) {
    const bed = new LibvirtBed(hosts, options);
    try {
      await once(bed.#janitor.stdout!, 'data');
      fs.chmodSync(bed.root, 0o755);
      for (const directory of [bed.shared, bed.local, bed.exported, bed.mounted, join(bed.root, 'serial')])
        makeDirectory(directory);
      const names = bed.hosts.map(({ name }, index) => `${bed.#network}.${index + 1} ${name}\n`);
      fs.writeFileSync(join(bed.root, 'hosts'), `127.0.0.1 localhost\n${names.join('')}`);
      bed.hosts.forEach(({ name }, index) =>
        configureHost(join(bed.root, name), name, `${bed.#network}.${index + 1}`, options),
      );
      await Promise.all(bed.hosts.map(({ name }) => bed.startDaemon(name)));
      return bed;
    } catch (error) {
      await bed.stop();
      throw error;
    }
  }

  /** Ends every daemon and guest, and deletes every file. */
  async stop() {
    if (this.#janitor.exitCode !== null) return;
    this.#janitor.stdin!.end();
    await once(this.#janitor, 'exit');
  }

  uri(host: string) {
    return this.hosts.find(({ name }) => name === host)!.uri;
  }

  /** `--libvirt NAME=URI` for every host. */
  get arguments() {
    return this.hosts.flatMap(({ name, uri }) => ['--libvirt', `${name}=${uri}`]);
  }

  /** Where this process finds what `host` sees under `local`. */
  localOf(host: string, ...rest: string[]) {
    return join(this.root, host, 'local', ...rest);
  }

  async virsh(host: string, ...words: string[]) {
    const env = { ...process.env, LIBVIRT_AUTOSTART: '0', LC_ALL: 'C.UTF-8' };
    return (await run('virsh', ['-q', '-c', this.uri(host), ...words], { env })).stdout.trim();
  }

  /** Runs a command as root among the host's mounts, for example to give it a small or read-only image directory. */
  async inside(host: string, ...command: string[]) {
    await run('nsenter', ['-m', '-t', String(this.#daemons.get(host)!.pid), ...command]);
  }

  /** The names that `virsh list` gives with these options, such as `--all` or `--autostart`. */
  async list(host: string, ...options: string[]) {
    return (await this.virsh(host, 'list', '--name', ...options)).split('\n').filter(Boolean);
  }

  /** The hosts on which `list` has the VM. */
  async hostsWith(vm: string, ...options: string[]) {
    const lists = await Promise.all(this.hosts.map(({ name }) => this.list(name, ...options)));
    return this.hosts.map(({ name }) => name).filter((_, index) => lists[index].includes(vm));
  }

  async addGuest(name: string, options: GuestOptions = {}) {
    const { host = this.hosts[0].name, running = true, autostart, disk, ballastMiB } = options;
    const uuid = randomUUID();
    const bootDisk = writeFile(join(this.shared, `${uuid}.boot`), guestDisk({ ...options, checksDisk: Boolean(disk) }));
    let { devicesXml = '', extraXml = '' } = options;
    const dataDisk = disk && join(disk === 'local' ? this.local : this.shared, `${uuid}.data`);
    if (dataDisk) {
      writeFile(disk === 'local' ? this.localOf(host, `${uuid}.data`) : dataDisk, Buffer.alloc(1024 * 1024));
      devicesXml += disk === 'network' ? await this.#serveDisk(dataDisk) : diskXml(dataDisk, 'vdb', SECOND);
    }
    if (ballastMiB) {
      const ballast = writeFile(join(this.shared, `${uuid}.ballast`), randomBytes(ballastMiB * 1024 * 1024));
      const words = ['-device', `loader,file=${ballast},addr=0x400000,force-raw=on`];
      const namespace = { xmlns: 'http://libvirt.org/schemas/domain/qemu/1.0' };
      extraXml += formatXml(element('commandline', namespace, ...words.map((value) => element('arg', { value }))));
    }
    devicesXml = diskXml(bootDisk, 'vda', "<readonly/><boot order='1'/>") + devicesXml;
    const xmlFile = writeFile(
      join(this.root, `${uuid}.xml`),
      this.#domainXml(name, uuid, { ...options, devicesXml, extraXml }),
    );
    this.watch(name, uuid);
    await this.virsh(host, 'define', xmlFile);
    if (autostart) await this.virsh(host, 'autostart', uuid);
    if (running) {
      await this.virsh(host, 'start', uuid);
      await this.expectUnbroken(name);
    }
    return { name, uuid, xmlFile, bootDisk, dataDisk };
  }

  async addPool(host: string, name: string, directory: string) {
    await this.virsh(host, 'pool-create-as', name, 'dir', '--target', directory);
  }

  /** Removes every guest and pool, so that the next test finds empty hosts. */
  async clear() {
    await Promise.all(
      this.hosts.map(async ({ name }) => {
        const uuids = async (...options: string[]) =>
          (await this.virsh(name, 'list', '--uuid', ...options)).match(/\S+/g) ?? [];
        for (const uuid of await uuids()) await this.virsh(name, 'destroy', uuid).catch(() => {});
        for (const uuid of await uuids('--all'))
          await this.virsh(name, 'undefine', uuid, '--managed-save', '--snapshots-metadata', '--nvram');
        const pools = (await this.virsh(name, 'pool-list', '--name')).match(/\S+/g) ?? [];
        for (const pool of pools) await this.virsh(name, 'pool-destroy', pool).catch(() => {});
      }),
    );
  }

  /** A template for the provisioner. Call `watch` to follow the counter of a VM made from it. */
  template(options: GuestOptions = {}) {
    const baseDisk = writeFile(join(this.shared, `${randomUUID()}.base`), guestDisk(options));
    // A guest that checks its disk boots from the base itself, and writes to its overlay.
    const disks = diskXml(baseDisk, 'vda', "<readonly/><boot order='1'/>") + diskXml('/overlay', 'vdb', SECOND);
    const devicesXml = options.checksDisk ? disks : options.devicesXml;
    return { definition: this.#domainXml('template', '{uuid}', { ...options, devicesXml }), baseDisk };
  }

  watch(name: string, uuid: string) {
    this.#counters.set(name, join(this.root, 'serial', uuid));
  }

  counterFile(name: string) {
    return this.#counters.get(name)!;
  }

  counter(name: string) {
    return fs.existsSync(this.counterFile(name)) ? readCounter(this.counterFile(name)) : { count: 0, breaks: [] };
  }

  /** Waits for the guest to count on, and throws if it has ever rebooted, gone back, run twice or met a newer disk. */
  async expectUnbroken(name: string) {
    const before = this.counter(name).count;
    await until(`${name} counts on`, () => this.counter(name).count > before + 1);
    const { breaks } = this.counter(name);
    if (breaks.length > 0) throw new Error(`The counter of ${name} broke at ${breaks.slice(0, 5).join(', ')}`);
  }

  /** SIGSTOP freezes a daemon and SIGCONT thaws it. Its guests run on. */
  signalDaemon(host: string, signal: 'SIGSTOP' | 'SIGCONT') {
    this.#daemons.get(host)!.kill(signal);
  }

  guestPid(host: string, name: string) {
    return Number(fs.readFileSync(join(this.root, host, 'run/libvirt/qemu/run', `${name}.pid`), 'utf8'));
  }

  /** The guests run on, unless `withGuests` makes it a power failure. */
  async killDaemon(host: string, { withGuests = false } = {}) {
    const daemon = this.#daemons.get(host)!;
    daemon.kill('SIGKILL');
    await once(daemon, 'exit');
    if (!withGuests) return;
    const state = join(this.root, host, 'run/libvirt/qemu/run');
    for (const file of fs.readdirSync(state).filter((name) => name.endsWith('.pid') && name !== 'driver.pid')) {
      process.kill(Number(fs.readFileSync(join(state, file), 'utf8')), 'SIGKILL');
    }
  }

  /** Does nothing to a daemon that is running. */
  async startDaemon(host: string) {
    const earlier = this.#daemons.get(host);
    if (earlier && earlier.exitCode === null && earlier.signalCode === null) return;
    const home = join(this.root, host);
    const log = fs.openSync(join(home, 'daemon.log'), 'a');
    const network = this.#options.system ? ['nsenter', '-n', '-t', String(this.#janitor.pid)] : [];
    const script = daemonScript(this.#options);
    const [command, ...words] = [...network, 'unshare', '-u', '-m', 'sh', '-c', script, 'sh', host, this.root];
    const env = daemonEnvironment(home, this.#options);
    const daemon = spawn(command, words, { detached: true, cwd: home, stdio: ['ignore', log, log], env });
    fs.closeSync(log);
    this.#daemons.set(host, daemon);
    await until(`${host} answers`, () => {
      if (daemon.exitCode !== null) throw new Error(`${host}: ${fs.readFileSync(join(home, 'daemon.log'), 'utf8')}`);
      return this.virsh(host, 'domcapabilities', '--virttype', 'qemu').catch(() => false);
    });
  }

  async #serveDisk(path: string) {
    const address = `${this.#network}.${100 + (this.#servedDisks++ % 150)}`;
    const options = { uid: NOBODY, gid: NOBODY, env: { PATH: process.env.PATH, HOME: this.shared } };
    await run('qemu-nbd', ['--fork', '--persistent', '--shared=8', '--format=raw', `--bind=${address}`, path], options);
    return `<disk type='network'><driver type='raw' cache='none'/><target dev='vdb' bus='virtio'/>
      <source protocol='nbd'><host name='${address}' port='10809'/></source>${SECOND}</disk>`;
  }

  #domainXml(name: string, uuid: string, { memoryMiB = 32, vcpus = 1, devicesXml = '', extraXml = '' }: GuestOptions) {
    return `<domain type='qemu'>
      <name>${text(name)}</name><uuid>${uuid}</uuid>
      <memory unit='MiB'>${memoryMiB}</memory><vcpu>${vcpus}</vcpu>
      <os><type arch='x86_64' machine='pc'>hvm</type></os><features><acpi/></features>
      <devices>
        ${devicesXml}
        <serial type='file'><source path='${text(join(this.root, 'serial', uuid))}' append='on'/></serial>
        ${devicesXml.includes("type='usb'") ? '' : "<controller type='usb' model='none'/>"}<memballoon model='none'/>
      </devices>${extraXml}
    </domain>`;
  }
}

function diskXml(path: string, target: string, extra = '') {
  return `<disk type='file'><driver type='raw'/><source file='${text(path)}'/><target dev='${target}' bus='virtio'/>${extra}</disk>`;
}
