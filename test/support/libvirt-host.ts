// The files and namespaces of one host of a test bed.
import { execFileSync } from 'node:child_process';
import { randomInt, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { dirname, join } from 'node:path';

export const NOBODY = 65534;

export interface HostOptions {
  /** A `qemu:///system` daemon, which runs as root and its guests as another user. Default: a session daemon. */
  system?: boolean;
  /** Mounts the bed's `mounted` directory through FUSE, under a type that libvirt knows as a network file system. */
  networkFs?: boolean;
  /** The language of the daemon's messages, such as `de`. */
  language?: string;
  /** The daemon demands a SASL login, which the host's URI names a file for. */
  sasl?: boolean;
}

export function makeDirectory(path: string) {
  if (!fs.existsSync(dirname(path))) makeDirectory(dirname(path));
  fs.mkdirSync(path, { recursive: true });
  fs.chownSync(path, NOBODY, NOBODY);
}

export function writeFile(path: string, content: string | Buffer) {
  fs.writeFileSync(path, content);
  fs.chownSync(path, NOBODY, NOBODY);
  return path;
}

export function uriOf(home: string, { system, sasl }: HostOptions) {
  const login = sasl ? `&authfile=${home}/auth.conf` : '';
  return `qemu+unix:///${system ? 'system' : 'session'}?socket=${home}/run/libvirt/libvirt-sock${login}`;
}

function configureSasl(home: string, host: string) {
  const users = join(home, 'sasl.db');
  execFileSync('/usr/sbin/saslpasswd2', ['-c', '-p', '-f', users, '-a', 'libvirt', '-u', host, 'ann'], { input: 'pw' });
  fs.chownSync(users, NOBODY, NOBODY);
  writeFile(join(home, 'config/libvirt.conf'), `mech_list: scram-sha-256\nsasldb_path: ${users}\n`);
  const login = '[credentials-bed]\nauthname=ann\npassword=pw\n[auth-libvirt-default]\ncredentials=bed\n';
  writeFile(join(home, 'auth.conf'), login);
}

export function configureHost(home: string, host: string, address: string, { system, sasl }: HostOptions) {
  for (const part of ['config/libvirt', 'cache', 'run', 'local']) makeDirectory(join(home, part));
  if (system) {
    for (const part of ['var/lib/swtpm-localca', 'var/log', 'var/cache']) makeDirectory(join(home, part));
    // The user as whom Debian's libvirt runs guests.
    const entries = { passwd: `x:${NOBODY}:${NOBODY}::/:/bin/false`, group: `x:${NOBODY}:` };
    for (const [file, entry] of Object.entries(entries))
      writeFile(join(home, file), `libvirt-qemu:${entry}\n${fs.readFileSync(`/etc/${file}`, 'utf8')}`);
  }
  if (sasl) configureSasl(home, host);
  const port = randomInt(20_000, 32_000);
  const settings = (file: string, values: object) =>
    writeFile(
      join(home, 'config/libvirt', file),
      Object.entries(values)
        .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
        .join(''),
    );
  settings('libvirtd.conf', {
    host_uuid: randomUUID(),
    listen_tcp: 0,
    listen_tls: 0,
    auth_unix_rw: sasl ? 'sasl' : 'none',
  });
  settings('qemu.conf', {
    security_driver: 'none',
    stdio_handler: 'file',
    cgroup_controllers: [],
    namespaces: [],
    max_core: 0,
    migration_address: address,
    migration_host: address,
    migration_port_min: port,
    migration_port_max: port + 63,
    ...(system && { swtpm_user: 'libvirt-qemu', swtpm_group: 'libvirt-qemu' }),
  });
}

/** For `sh -c`, in new mount and UTS namespaces, with the host's name and the bed's root as its arguments. */
export function daemonScript({ system, networkFs }: HostOptions) {
  const steps = ['hostname "$1"', 'mount --bind "$2/hosts" /etc/hosts', 'mount --bind "$HOME/local" "$2/local"'];
  if (networkFs)
    steps.push(
      'bindfs --xattr-none -o subtype=glusterfs,attr_timeout=0,entry_timeout=0,direct_io "$2/exported" "$2/mounted"',
    );
  if (!system)
    return [...steps, `exec setpriv --reuid ${NOBODY} --regid ${NOBODY} --clear-groups libvirtd`].join(' && ');
  // Everything that a system daemon writes to is the host's own, and it sees no control groups.
  const own = { run: '/run', 'config/libvirt': '/etc/libvirt', passwd: '/etc/passwd', group: '/etc/group' };
  const places = [...Object.entries(own), ...['lib', 'log', 'cache'].map((part) => [`var/${part}`, `/var/${part}`])];
  return [
    ...steps,
    ...places.map(([from, to]) => `mount --bind "$HOME/${from}" ${to}`),
    '{ ! mountpoint -q /sys/fs/cgroup || umount --lazy /sys/fs/cgroup; }',
    // A /dev/kvm that root can use and guests cannot makes libvirt probe QEMU anew for every call.
    '{ ! [ -e /dev/kvm ] || { install -m 600 /dev/null "$HOME/kvm" && mount --bind "$HOME/kvm" /dev/kvm; }; }',
    'exec libvirtd',
  ].join(' && ');
}

export function daemonEnvironment(home: string, { language, sasl }: HostOptions) {
  return {
    PATH: '/usr/sbin:/usr/bin:/sbin:/bin',
    HOME: home,
    XDG_CONFIG_HOME: join(home, 'config'),
    XDG_CACHE_HOME: join(home, 'cache'),
    XDG_RUNTIME_DIR: join(home, 'run'),
    ...(language && { LC_ALL: 'C.UTF-8', LANGUAGE: language }),
    ...(sasl && { SASL_CONF_PATH: join(home, 'config') }),
  };
}
