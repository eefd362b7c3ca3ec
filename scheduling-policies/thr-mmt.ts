import {
  canMove,
  definePolicy,
  type HostLoad,
  hostLoads,
  hostWatts,
  type Rule,
  shift,
  suits,
  type Vm,
  z,
} from '../src/plugin/policy/index.ts';

const NONE: ReadonlySet<string> = new Set();

const usage = ({ host, cpu }: HostLoad, more = 0): number => (cpu + more) / host.cpu;

/** A host that is empty counts as off. */
const extraWatts = ({ host, cpu, vms }: HostLoad, vm: Vm): number =>
  hostWatts(host, cpu + vm.cpu) - (vms.length > 0 ? hostWatts(host, cpu) : 0);

/**
 * A baseline: THR-MMT of Beloglazov and Buyya. It takes the VMs that migrate fastest off each host above the threshold,
 * tries to empty the least loaded hosts, and places by best fit decreasing on power. It lets no VM rest.
 */
export default definePolicy({
  name: 'thr-mmt',
  options: {
    threshold: z.number().gt(0).max(1).default(0.8),
    /** It decides once in each period, as in the paper. */
    periodSeconds: z.number().min(1).default(300),
  },
  initialState: () => ({ decidedAt: -Infinity }),
  decide({ cluster, jobs, earlier, rules: operatorRules, fits, nowSeconds, options, state }) {
    const { threshold, periodSeconds } = options;
    const periodStart = periodSeconds * Math.floor(nowSeconds / periodSeconds);
    const wait = { wakeInSeconds: periodStart + periodSeconds - nowSeconds };
    // A round may be repeated at once, and then its first answer has not been carried out.
    if (state.decidedAt >= periodStart && state.decidedAt < nowSeconds) return wait;
    // It knows nothing of jobs, so it keeps out of the way while any is being switched.
    if (jobs.some(({ name, state }) => (earlier.jobs?.[name] ?? state) !== state)) return wait;
    state.decidedAt = nowSeconds;
    const bestHost = (vm: Vm, loads: readonly HostLoad[]): HostLoad | undefined =>
      loads
        .filter(
          (load) =>
            usage(load, vm.cpu) <= threshold &&
            load.memoryMiB + vm.memoryMiB <= load.host.memoryMiB &&
            suits(load.host, vm),
        )
        .reduce<HostLoad | undefined>(
          (best, load) => (best && extraWatts(best, vm) <= extraWatts(load, vm) ? best : load),
          undefined,
        );

    const loads = hostLoads(cluster).filter(
      ({ host }) =>
        !host.takenBack && (host.state === 'online' || (host.state === 'offline' && host.powerControl !== false)),
    );
    const overloaded = loads.filter((load) => usage(load) > threshold);
    const others = loads.filter((load) => !overloaded.includes(load));

    const leaving = overloaded.flatMap((from) => {
      let left = 0;
      return from.vms
        .filter((vm) => canMove(vm, NONE))
        .sort((a, b) => a.memoryMiB - b.memoryMiB)
        .filter((vm) => usage(from, vm.cpu - (left += vm.cpu)) > threshold)
        .map((vm) => ({ vm, from }));
    });
    for (const { vm, from } of leaving.sort((a, b) => b.vm.cpu - a.vm.cpu)) {
      const to = bestHost(vm, others);
      if (to) shift(vm, from, to);
    }

    const active = new Set(others.filter((load) => load.vms.length > 0));
    for (const from of [...active].sort((a, b) => usage(a) - usage(b))) {
      active.delete(from);
      if (from.vms.some((vm) => vm.host !== from.host.name || !canMove(vm, NONE))) continue;
      const moved: [Vm, HostLoad][] = [];
      for (const vm of from.vms.toSorted((a, b) => b.cpu - a.cpu)) {
        const to = bestHost(vm, [...active]);
        if (!to) break;
        shift(vm, from, to);
        moved.push([vm, to]);
      }
      if (from.vms.length > 0) for (const [vm, to] of moved) shift(vm, to, from);
    }

    const holdsImage = new Set(cluster.vms.filter(({ state }) => state === 'sleeping').map(({ host }) => host));
    const rules = loads.flatMap(({ host, vms }): Rule[] => {
      const mayGo = host.state === 'online' && host.powerControl !== false && !holdsImage.has(host.name);
      if (vms.length === 0) return mayGo ? [{ offline: { hosts: [host.name] } }] : [];
      const arriving = vms
        .filter((vm) => vm.host !== host.name && vm.migratingTo === undefined)
        .map(({ name }) => name);
      return arriving.length > 0 ? [{ fence: { vms: arriving, hosts: [host.name] } }] : [];
    });
    // The algorithm knows no rules, so where there are any, its choice may break one.
    const isFree = jobs.length === 0 && operatorRules.every((rule) => 'maxMigrations' in rule);
    return isFree || fits({ rules }) ? { rules, ...wait } : wait;
  },
});
