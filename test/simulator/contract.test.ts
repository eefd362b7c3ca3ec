import { SimulatedCluster } from '../../src/simulator/cluster/simulated-cluster.ts';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { driverContract } from '../support/driver-contract.ts';
import { hosts, scenario, vm } from '../support/scenarios.ts';

driverContract('the simulated cluster', () => {
  const clock = new VirtualClock();
  const cluster = new SimulatedCluster(scenario(hosts(2), { vms: [vm('a'), vm('b')] }), clock);
  return { driver: cluster, monitor: cluster, hosts: ['n1', 'n2'], vms: ['a', 'b'], settle: (call) => clock.run(call) };
});
