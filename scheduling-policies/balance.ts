import {
  canMove,
  definePolicy,
  type HostLoad,
  hostLoads,
  type Improvement,
  shift,
  suits,
  z,
} from '../src/plugin/policy/index.ts';

const usage = ({ host, cpu }: HostLoad, more = 0): number => (cpu + more) / host.cpu;

/** Moves that break a rule are found out by asking, and only the best few are asked about. */
const MOST_ASKED = 8;

/** Evens out CPU use. Each move lowers the busier of its two hosts, so unchanged demand never brings a VM back. */
export default definePolicy({
  name: 'balance',
  options: {
    /** Two hosts whose CPU use differs by no more than this share are even. */
    tolerance: z.number().min(0).max(1).default(0.2),
    /** How long a host stays busier than that before it is relieved. */
    sustainSeconds: z.number().min(0).default(120),
    /** The seconds of migration that are worth spending to lower a host's use by one percentage point. */
    gainPerPoint: z.number().min(0).default(20),
    /** In one round. */
    moves: z.int().min(1).default(8),
  },
  initialState: () => ({ busySince: new Map<string, number>() }),
  decide({ cluster, nowSeconds, resting, options, state, fits }) {
    const loads = hostLoads(cluster).filter(({ host }) => host.state === 'online' && host.cpu > 0);
    loads.sort((a, b) => usage(b) - usage(a));
    const busy = loads.filter((load) => usage(load) - usage(loads.at(-1)!) > options.tolerance);
    state.busySince = new Map(busy.map(({ host }) => [host.name, state.busySince.get(host.name) ?? nowSeconds]));
    const due = busy.filter(({ host }) => nowSeconds - state.busySince.get(host.name)! >= options.sustainSeconds);

    const improvements: Improvement[] = [];
    for (const from of due) {
      const idler = loads.filter((to) => usage(from) - usage(to) > options.tolerance);
      const moves = from.vms
        .filter((vm) => canMove(vm, resting) && vm.host === from.host.name)
        .flatMap((vm) =>
          idler
            .filter((to) => suits(to.host, vm) && to.memoryMiB + vm.memoryMiB <= to.host.memoryMiB)
            .map((to) => ({ vm, to, relief: usage(from) - Math.max(usage(from, -vm.cpu), usage(to, vm.cpu)) })),
        )
        .filter(({ relief }) => relief >= 0.01)
        .sort((a, b) => b.relief - a.relief || a.vm.memoryMiB - b.vm.memoryMiB || usage(a.to) - usage(b.to));
      for (const { vm, to, relief } of moves.slice(0, MOST_ASKED)) {
        const rules = [{ fence: { vms: [vm.name], hosts: [to.host.name] } }];
        if (!fits({ rules })) continue;
        const reason = `${from.host.name} is at ${Math.round(100 * usage(from))}% CPU and ${to.host.name} at ${Math.round(100 * usage(to))}%`;
        improvements.push({ rules, gain: 100 * relief * options.gainPerPoint, reason });
        shift(vm, from, to);
        break;
      }
      if (improvements.length === options.moves) break;
    }
    return { improvements };
  },
});
