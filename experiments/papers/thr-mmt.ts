import {
  definePolicy,
  type HostLoad,
  hostLoads,
  type Policy,
  type Rule,
  shift,
  type Vm,
  wattsAt,
} from '../../src/index.ts';

const THRESHOLD = 0.8;

/**
 * THR-MMT-0.8 of Beloglazov and Buyya. It takes the VMs that migrate fastest off each host above the threshold, tries
 * to empty the least loaded hosts, and places by best fit decreasing on power. A host that is off counts as 0 W.
 */
export function thrMmt(): Policy {
  const usage = ({ host, cpu }: HostLoad, more = 0): number => (cpu + more) / host.cpu;
  const extraWatts = (load: HostLoad, vm: Vm): number => {
    const curve = load.host.watts!;
    return wattsAt(curve, usage(load, vm.cpu)) - (load.vms.length > 0 ? wattsAt(curve, usage(load)) : 0);
  };
  const bestHost = (vm: Vm, loads: readonly HostLoad[]): HostLoad | undefined =>
    loads
      .filter((load) => usage(load, vm.cpu) <= THRESHOLD && load.memoryMiB + vm.memoryMiB <= load.host.memoryMiB)
      .reduce<HostLoad | undefined>(
        (best, load) => (best && extraWatts(best, vm) <= extraWatts(load, vm) ? best : load),
        undefined,
      );

  return definePolicy({
    name: 'THR-MMT-0.8',
    decide({ cluster }) {
      const loads = hostLoads(cluster);
      const overloaded = loads.filter((load) => usage(load) > THRESHOLD);
      const others = loads.filter((load) => !overloaded.includes(load));

      const leaving = overloaded.flatMap((from) => {
        let left = 0;
        return from.vms
          .toSorted((a, b) => a.memoryMiB - b.memoryMiB)
          .filter((vm) => usage(from, vm.cpu - (left += vm.cpu)) > THRESHOLD)
          .map((vm) => ({ vm, from }));
      });
      for (const { vm, from } of leaving.sort((a, b) => b.vm.cpu - a.vm.cpu)) {
        const to = bestHost(vm, others);
        if (to) shift(vm, from, to);
      }

      const active = new Set(others.filter((load) => load.vms.length > 0));
      for (const from of [...active].sort((a, b) => usage(a) - usage(b))) {
        active.delete(from);
        if (from.vms.some((vm) => vm.host !== from.host.name)) continue;
        const moved: [Vm, HostLoad][] = [];
        for (const vm of from.vms.toSorted((a, b) => b.cpu - a.cpu)) {
          const to = bestHost(vm, [...active]);
          if (!to) break;
          shift(vm, from, to);
          moved.push([vm, to]);
        }
        if (from.vms.length > 0) for (const [vm, to] of moved) shift(vm, to, from);
      }

      const rules = loads.flatMap(({ host, vms }): Rule[] => {
        if (vms.length === 0) return host.state === 'online' ? [{ offline: { hosts: [host.name] } }] : [];
        const arriving = vms.filter((vm) => vm.host !== host.name).map(({ name }) => name);
        return arriving.length > 0 ? [{ fence: { vms: arriving, hosts: [host.name] } }] : [];
      });
      return { rules };
    },
  });
}
