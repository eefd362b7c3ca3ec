import { expect, it } from 'vitest';
import { readPlanetLab } from '../../src/index.ts';
import { hosts, scenario, vm } from '../support/scenarios.ts';
import { scratchFolder } from '../support/scratch.ts';

const { folder, write } = scratchFolder();

it("packs a PlanetLab day on a scenario's hosts, beside its own VMs, and leaves their power as it is", async () => {
  for (const name of ['a', 'b', 'c', 'd']) write(name, '10\n90\n');
  const on = scenario(hosts(3), { vms: [vm('web', 'n1')] });
  const { cluster, demand } = await readPlanetLab(folder, { on });
  expect(cluster.hosts).toEqual(on.cluster.hosts);
  expect(cluster.vms.map(({ name, host }) => `${name} ${host}`)).toEqual(['web n1', 'a n1', 'b n2', 'c n2', 'd n2']);
  expect(demand).toHaveLength(4);
  await expect(readPlanetLab(folder, { on: scenario(hosts(1)) })).rejects.toThrow('do not fit on 1 hosts');
});
