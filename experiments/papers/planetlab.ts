/** One PlanetLab day on 800 hosts: `consolidate` against THR-MMT-0.8, in the same simulator. */
import { policies, readPlanetLab, type Scenario, simulate } from '../../src/index.ts';
import { printTable, readArgument } from './figures.ts';

const day = await readArgument('npm run experiment:planetlab -- FOLDER_OR_ARCHIVE', readPlanetLab);
const stated: Scenario = { ...day, planner: { iterations: 2000 } };
const hosts = stated.cluster.hosts.map((host) => ({ ...host, memoryMiB: 2 ** 20 }));
const settings = {
  'ignored, as in the paper': { ...stated, cluster: { ...stated.cluster, hosts } },
  '4096 MB a host': stated,
};

const rows = [];
for (const [memory, scenario] of Object.entries(settings)) {
  const results = [
    // The baseline lets no VM rest.
    await simulate({ ...scenario, loop: { ...scenario.loop, restSeconds: 0 } }, { policy: policies['thr-mmt'] }),
    await simulate(scenario, { policy: policies.consolidate }),
  ];
  for (const {
    policy,
    policyFault,
    energyKWh,
    overloadedHostSeconds,
    actionsByKind,
    poweredHostSeconds,
    simulatedSeconds,
  } of results) {
    if (policyFault) throw new Error(policyFault.message);
    console.error(`Ran ${policy} with memory ${memory}.`);
    rows.push({
      Memory: memory,
      Policy: policy,
      'Energy (kWh)': energyKWh.toFixed(1),
      'Overload (host-s)': Math.round(overloadedHostSeconds),
      Migrations: actionsByKind.migrate,
      'Share of baseline': `${Math.round((100 * actionsByKind.migrate) / results[0].actionsByKind.migrate)}%`,
      'Mean hosts on': Math.round(poweredHostSeconds / simulatedSeconds),
    });
  }
}
console.log(`${day.cluster.vms.length} VMs on ${hosts.length} hosts.\n`);
printTable(rows);
console.log('\nTarget: no more energy and no more overload than THR-MMT-0.8, with at most 20% of its migrations.');
