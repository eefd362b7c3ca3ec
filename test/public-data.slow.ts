/** Data that others have published, and that the project does not hold. VMSHIFT_DATA is a folder with it anywhere inside. */
import { readdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { runCli } from './support/cli.ts';

const folder = process.env.VMSHIFT_DATA;
const files = folder ? (readdirSync(folder, { recursive: true }) as string[]) : [];
const pathOf = (name: string) => join(folder!, files.find((path) => basename(path) === name) ?? name);

describe.skipIf(!folder)('published data (set VMSHIFT_DATA to run these)', () => {
  // From btrplace/scheduler, by Fabien Hermenier and contributors: its bug reports, and its TDSC benchmark.
  it.each([
    ['issue-101', 7],
    ['issue-131-0', 72],
    ['issue-131-1', 176],
    ['issue-131-3', 322],
    ['li-r3-c0', 3],
    ['li-r6-c0', 590],
    ['li-r6-c100', 590],
    ['nr-r3-c0', 4294],
    ['nr-r6-c100', 8543],
  ])('%s is proved optimal at %i', async (name, cost) => {
    const { stdout } = await runCli(['plan', pathOf(`${name}.json.gz`), '--format', 'json', '--time-limit', '2m']);
    expect(JSON.parse(stdout)).toMatchObject({ status: 'optimal', cost });
  });

  // A gmetad dump of Entropy's Xen cluster, from the École des Mines de Nantes.
  it('pastel-2009.xml holds 10 hosts and 60 VMs', async () => {
    const { stdout } = await runCli(['snapshot', '--ganglia', pathOf('pastel-2009.xml'), '--format', 'json']);
    const { hosts, vms } = JSON.parse(stdout);
    expect([hosts.length, vms.length]).toEqual([10, 60]);
  });
});
