import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';

export const XEN_VERSION = '4.17';
export const DOM0_MODULES = [
  'xen-privcmd',
  'xen-evtchn',
  'xen-gntdev',
  'xen-gntalloc',
  'xenfs',
  'xen-blkback',
  'loop',
  'e1000',
];
/** In the order in which a guest of QEMU loads them, to read a cloud-init disk and reach the network. */
export const TASK_MODULES = [
  ...['_ring', '', '_pci_legacy_dev', '_pci_modern_dev', '_pci', '_blk'].map((part) => `virtio${part}`),
  'cdrom',
  'isofs',
  'e1000',
];
const MODULES = [...DOM0_MODULES, ...TASK_MODULES, 'xen-blkfront'];
const LIBRARIES = [
  'call1',
  'devicemodel1',
  'evtchn1',
  'foreignmemory1',
  'gnttab1',
  'hypfs1',
  'store4',
  'toolcore1',
  'toollog1',
];
const PACKAGES = [
  `xen-hypervisor-${XEN_VERSION}-amd64`,
  `xen-utils-${XEN_VERSION}`,
  `libxenmisc${XEN_VERSION}`,
  ...LIBRARIES.map((name) => `libxen${name}`),
  'xenstore-utils',
  'libyajl2',
  'busybox-static',
];
const XZ_MAGIC = Buffer.from('fd377a585a00', 'hex');

/**
 * Unpacks Debian's Xen and kernel into the user's cache, once, and returns that folder.
 * Nothing is installed: installing them would change how this machine boots.
 */
export function xenPackages() {
  const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'vmshift');
  const done = join(cache, `xen-${XEN_VERSION}-with-${MODULES.length}-modules`);
  if (existsSync(done)) return done;
  mkdirSync(cache, { recursive: true });
  const work = mkdtempSync(join(cache, 'unpacking-'));
  const root = join(work, 'root');
  const run = (program: string, ...args: string[]) => String(execFileSync(program, args, { cwd: work, stdio: 'pipe' }));
  try {
    const kernel = /linux-image-\d\S+/.exec(run('apt-cache', 'depends', 'linux-image-amd64'))?.[0];
    if (!kernel) throw new Error('apt knows no linux-image-amd64: run apt-get update');
    run('apt-get', 'download', '-qq', kernel, ...PACKAGES);
    for (const deb of readdirSync(work)) run('dpkg', '-x', deb, deb.startsWith('linux-image') ? 'kernel' : root);

    const release = kernel.replace('linux-image-', '');
    mkdirSync(join(root, 'modules'));
    for (const name of MODULES)
      run('find', 'kernel', '-name', `${name}.ko`, '-exec', 'cp', '{}', join(root, 'modules'), ';');
    // Unpacked here because xz is slow under emulation.
    const packed = readFileSync(join(work, 'kernel/boot', `vmlinuz-${release}`));
    const input = packed.subarray(packed.indexOf(XZ_MAGIC));
    writeFileSync(join(work, 'vmlinux.xz'), input);
    run('sh', '-c', 'xz -dc --single-stream vmlinux.xz >root/vmlinux');
    writeFileSync(join(root, 'xen.elf'), gunzipSync(readFileSync(join(root, `boot/xen-${XEN_VERSION}-amd64.gz`))));
    if (!existsSync(done)) renameSync(root, done);
    return done;
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}
