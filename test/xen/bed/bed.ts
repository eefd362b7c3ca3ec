import { execFile, execFileSync } from 'node:child_process';
import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, vi } from 'vitest';
import { freePort, startDaemon } from '../../support/daemons.ts';
import { DOM0_MODULES, XEN_VERSION, xenPackages } from './packages.ts';

export const XEN_NEEDS = {
  programs: ['qemu-system-x86_64', 'apt-get', 'cpio', 'xz', 'sshd', 'ssh', 'qemu-img', 'genisoimage'],
  install: 'apt-get install qemu-system-x86 cpio xz-utils openssh-server qemu-utils genisoimage (on Debian 12)',
};

const QEMU = 'qemu-system-x86_64 -accel tcg -m 1536 -nodefaults -display none -serial stdio -no-reboot';
const BORROWED = [
  '/usr/sbin/sshd',
  ...['ssh', 'flock', 'qemu-img', 'genisoimage'].map((name) => `/usr/bin/${name}`),
  '/lib/x86_64-linux-gnu/libgcc_s.so.1',
];
const TOOLS = `usr/lib/xen-${XEN_VERSION}/bin`;
const script = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const privateAddress = (index: number) => `192.0.2.${index + 1}`;
// The default key exchange takes seconds under emulation.
const SSH_CLIENT = 'User root\nKexAlgorithms curve25519-sha256\nHostKeyAlias dom0\nStrictHostKeyChecking yes\n';

export function place(root: string, path: string, source: { from: string } | { text: string }, mode = 0o755) {
  const target = join(root, path);
  mkdirSync(dirname(target), { recursive: true, mode: 0o755 });
  if ('from' in source) copyFileSync(source.from, target);
  else writeFileSync(target, source.text);
  chmodSync(target, mode);
}

export function pack(root: string, archive: string) {
  execFileSync('sh', ['-c', 'find . | cpio --quiet -o -H newc -R 0:0 >"$0"', archive], { cwd: root });
}

function buildDom0(packages: string, dir: string, names: string[]) {
  const guest = join(dir, 'guest');
  const root = join(dir, 'dom0');
  for (const tree of [guest, root]) place(tree, 'bin/busybox', { from: join(packages, 'bin/busybox') });
  place(guest, 'init', { from: script('guest-init.sh') });
  place(guest, 'xen-blkfront.ko', { from: join(packages, 'modules/xen-blkfront.ko') });
  place(root, 'guest/vmlinux', { from: join(packages, 'vmlinux') });
  pack(guest, join(root, 'guest/initrd'));

  place(root, 'init', { from: script('dom0-init.sh') });
  place(root, 'etc/xen/scripts/block', { from: script('block.sh') });
  for (const name of DOM0_MODULES) place(root, `modules/${name}.ko`, { from: join(packages, `modules/${name}.ko`) });
  const programs = [
    ...['xl', 'xenstored', 'xenconsoled', 'xen-init-dom0'].map((name) => [
      `usr/sbin/${name}`,
      join(packages, TOOLS, name),
    ]),
    [`${TOOLS}/libxl-save-helper`, join(packages, TOOLS, 'libxl-save-helper')],
    ['usr/bin/xenstore', join(packages, 'usr/bin/xenstore')],
    ...BORROWED.map((path) => [path, path]),
  ];
  const env = { ...process.env, LD_LIBRARY_PATH: join(packages, 'usr/lib/x86_64-linux-gnu') };
  for (const [path, from] of programs) {
    place(root, path, { from });
    for (const [library] of String(execFileSync('ldd', [from], { env })).matchAll(/\/\S+(?= \(0x)/g)) {
      place(root, library.replace(packages, ''), { from: library });
    }
  }
  for (const verb of ['read', 'write']) symlinkSync('xenstore', join(root, `usr/bin/xenstore-${verb}`));

  // One key serves as every host's key and as the user's.
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(dir, 'key')]);
  const publicKey = readFileSync(join(dir, 'key.pub'), 'utf8');
  writeFileSync(join(dir, 'known_hosts'), `dom0 ${publicKey}`);
  const files = {
    'etc/xen/xl.conf': 'autoballoon="off"\n',
    'etc/passwd': 'root:*:0:0::/root:/bin/sh\nsshd:*:100:100::/run/sshd:/bin/false\n',
    'etc/hosts': names.map((name, index) => `${privateAddress(index)} ${name}\n`).join(''),
    'etc/ssh/sshd_config': 'HostKey /root/.ssh/id_ed25519\nStrictModes no\nLoginGraceTime 0\n',
    'root/.ssh/id_ed25519': readFileSync(join(dir, 'key'), 'utf8'),
    'root/.ssh/authorized_keys': publicKey,
    'root/.ssh/known_hosts': `dom0 ${publicKey}`,
    'root/.ssh/config': SSH_CLIENT,
  };
  for (const [path, text] of Object.entries(files)) place(root, path, { text }, 0o600);
  pack(root, join(dir, 'initrd'));
  rmSync(root, { recursive: true });
}

/** Boots one Xen host, or two joined by a private wire, under emulation. Each is reached by `ssh -F sshConfig NAME`. */
export async function startXen(names: string[], { pvh = false } = {}) {
  const packages = xenPackages();
  const dir = mkdtempSync(join(tmpdir(), 'vmshift-xen-'));
  buildDom0(packages, dir, names);
  const sshConfig = join(dir, 'ssh_config');
  const machines: ReturnType<typeof startDaemon>[] = [];
  const stop = async () => {
    await Promise.all(machines.map((machine) => machine.stop()));
    rmSync(dir, { recursive: true, force: true });
  };

  let config = '';
  const wirePort = await freePort();
  for (const [index, name] of names.entries()) {
    const port = await freePort();
    config += `Host ${name}\nPort ${port}\n`;
    const wire = `socket,model=e1000,mac=52:54:00:00:01:0${index},${index ? 'connect' : 'listen'}=127.0.0.1:${wirePort}`;
    const dom0 = `console=hvc0 quiet mitigations=off cryptomgr.notests name=${name} address=${privateAddress(index)}`;
    const options = [
      ['-cpu', pvh ? 'qemu64,+svm,+npt' : 'qemu64'],
      ['-kernel', join(packages, 'xen.elf')],
      ['-append', 'console=com1 dom0_mem=900M,max:900M spec-ctrl=no xpti=no pv-l1tf=no bootscrub=off'],
      ['-initrd', `${packages}/vmlinux ${dom0} modules=${DOM0_MODULES.join(':')},${dir}/initrd`],
      ['-nic', `user,model=e1000,restrict=on,hostfwd=tcp:127.0.0.1:${port}-:22`],
      names.length > 1 ? ['-nic', wire] : [],
    ];
    const machine = startDaemon([...QEMU.split(' '), ...options.flat()]);
    machines.push(machine);
    // The first machine must be listening on the wire before the second starts.
    while (machine.log() === '' && machine.child.exitCode === null) await sleep(100);
  }
  config += `Host *\nHostName 127.0.0.1\n${SSH_CLIENT}IdentityFile ${dir}/key\nUserKnownHostsFile ${dir}/known_hosts\n`;
  writeFileSync(sshConfig, `${config}ControlMaster auto\nControlPath ${dir}/%n\nControlPersist 120\n`);

  const deadline = Date.now() + 600_000;
  for (const machine of machines) {
    while (!machine.log().includes('dom0 is ready')) {
      if (machine.child.exitCode !== null || Date.now() > deadline) {
        await stop();
        throw new Error(`Xen did not boot:\n${machine.log()}`);
      }
      await sleep(200);
    }
  }
  const sh = async (host: string, command: string) =>
    (await promisify(execFile)('ssh', ['-n', '-F', sshConfig, host, command])).stdout;
  await Promise.all(names.map((name) => sh(name, 'true')));
  return { sshConfig, sh, stop };
}

export function guestConfig(type: 'pv' | 'pvh', more = '') {
  return `type = "${type}"
kernel = "/guest/vmlinux"
ramdisk = "/guest/initrd"
extra = "console=hvc0 quiet mitigations=off cryptomgr.notests"
memory = 128
vcpus = 1
${more}`;
}

export type XenBed = Awaited<ReturnType<typeof startXen>>;

/** Writes a guest's configuration file. Its count goes on the console. */
export const define = (bed: XenBed, host: string, vm: string, config: string) =>
  bed.sh(host, `cat >/etc/xen/${vm}.cfg <<'END'\nname = "${vm}"\n${config}\nEND`);

/** Waits for the guest to count on, and fails if it has booted again since `counts` last saw it. */
export async function expectCounting(bed: XenBed, host: string, vm: string, counts: Map<string, number>) {
  const ticks = async () => {
    const log = await bed.sh(
      host,
      `cat /dev/null $(ls -tr /var/log/xen/console/guest-${vm}.log /var/log/xen/console/guest-${vm}--*.log 2>/dev/null)`,
    );
    return [...log.matchAll(/tick (\d+)\s/g)].map(([, count]) => Number(count));
  };
  const seen = (await ticks()).length;
  const latest = await vi.waitFor(
    async () => {
      const now = await ticks();
      expect(now.length).toBeGreaterThan(seen);
      return now;
    },
    { timeout: 150_000, interval: 1000 },
  );
  expect(latest.at(-1)).toBeGreaterThan(counts.get(vm) ?? 0);
  if (counts.has(vm)) expect(latest.filter((count) => count === 1).length).toBeLessThanOrEqual(1);
  counts.set(vm, latest.at(-1)!);
}
