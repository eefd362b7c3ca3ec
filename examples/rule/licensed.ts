import { defineRule } from 'vmshift/rule';

/** The VMs run only on hosts that have a licence for a product, and use at most `vcpus` on each. */
export default defineRule({
  name: 'licensed-for',
  fields: { vms: 'vms', product: 'text', vcpus: 'count' },
  expand({ vms, product, vcpus }, cluster) {
    const hosts = cluster.hosts.filter((host) => host.labels?.licence === product);
    const bound = new Set(vms);
    return [
      { kind: 'allowedHosts', vms, hosts },
      {
        kind: 'limit',
        hosts,
        perHost: true,
        weigh: (vm) => (bound.has(vm) ? vm.vcpus : 0),
        max: vcpus,
      },
    ];
  },
});
