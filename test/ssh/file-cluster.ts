import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const HYPERVISOR = fileURLToPath(new URL('hypervisor.sh', import.meta.url));

/** Hosts of 4 cores and 8 GiB, whose VMs are files. */
export function fileCluster(hosts: string[]) {
  const root = mkdtempSync(join(tmpdir(), 'vmshift-files-'));
  const path = (...parts: string[]) => join(root, ...parts);
  for (const host of hosts) mkdirSync(path(host));
  const run = (verb: string, ...words: string[]) => ['sh', HYPERVISOR, root, verb, '{host}', ...words];
  return {
    path,
    ssh: { lockDirectory: path('lock') },
    commands: {
      observe: run('observe'),
      ...Object.fromEntries(
        ['start', 'stop', 'pause', 'unpause', 'suspend', 'discard'].map((verb) => [verb, run(verb, '{vm}')]),
      ),
      migrate: run('migrate', '{vm}', '{to}'),
      copyStorage: run('copyStorage', '{vm}', '{to}'),
      resume: run('resume', '{vm}', '{from}'),
    },
    add(name: string, host: string, { state = 'running', ...more }: Record<string, unknown> = {}) {
      writeFileSync(
        path(host, name),
        `${state as string}\n${JSON.stringify({ name, vcpus: 1, cpu: 0.1, memoryMiB: 1024, ...more })}\n`,
      );
    },
    /** Each VM's host, and its state unless it is running. */
    layout: () =>
      Object.fromEntries(
        hosts.flatMap((host) =>
          readdirSync(path(host)).map((vm) => [
            vm,
            `${host} ${readFileSync(path(host, vm), 'utf8').split('\n')[0]}`.replace(' running', ''),
          ]),
        ),
      ),
    log: () => (existsSync(path('log')) ? readFileSync(path('log'), 'utf8').trimEnd().split('\n') : []),
    set: (fault: string) => writeFileSync(path(fault), ''),
    clear: (fault: string) => rmSync(path(fault)),
    remove: () => rmSync(root, { recursive: true, force: true }),
  };
}
