/** Ganeti's balancer on a cluster file, with shared storage and each VM's CPU demand. */
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Cluster, hostLoads } from '../../../src/index.ts';

/** Any size of VM is allowed, and so many vCPUs for each core that only memory limits a host. */
const INSTANCE_POLICY = '128,1,1,1,1,1|128,1,1,1,1,1;999999,999,999999,16,8,12|sharedfile|64.0|32.0';
const DISK_MIB = 1_000_000;

export function requireHbal(): void {
  try {
    execFileSync('hbal', ['--version'], { stdio: 'ignore' });
  } catch (cause) {
    throw new Error('--hbal needs hbal on the PATH: apt-get install ganeti-htools', { cause });
  }
}

/** Writes hbal's input to a folder, and gives the command that balances it. */
export function hbalCommand(cluster: Cluster, moves: number, folder: string): string[] {
  // One spare MiB lets it fill a host completely.
  const nodes = hostLoads(cluster).map(({ host: { name, cpu, memoryMiB }, memoryMiB: used }) =>
    [name, memoryMiB + 1, 0, memoryMiB + 1 - used, DISK_MIB, DISK_MIB, cpu, 'N', 'uuid-all', 1].join('|'),
  );
  const instances = cluster.vms.map(({ name, memoryMiB, vcpus, host }) =>
    [name, memoryMiB, 1, vcpus, 'running', 'Y', host, '', 'sharedfile', '', 1].join('|'),
  );
  const [groups, tags, policies] = [
    ['all|uuid-all|preferred||'],
    [],
    [`|${INSTANCE_POLICY}`, `all|${INSTANCE_POLICY}`],
  ];
  const sections = [groups, nodes, instances, tags, policies].map((lines) => lines.map((line) => `${line}\n`).join(''));
  const [clusterPath, loadPath] = ['hbal-cluster', 'hbal-load'].map((name) => join(folder, name));
  writeFileSync(clusterPath, sections.join('\n'));
  writeFileSync(loadPath, cluster.vms.map(({ name, cpu }) => `${name} ${cpu} 0 0 0\n`).join(''));
  return ['hbal', '-t', clusterPath, '-U', loadPath, '-l', `${moves}`];
}

export function readHbalMoves(outputPath: string): { vm: string; to: string }[] {
  const lines = readFileSync(outputPath, 'utf8').matchAll(/^\s*\d+\. (\S+)\s+\S+\s+=> (\S+)/gm);
  return Array.from(lines, ([, vm, to]) => ({ vm, to }));
}
