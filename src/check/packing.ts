export interface PackingTask {
  readonly vms: readonly number[];
  /** Candidates, in the order in which to try them. */
  readonly hosts: readonly number[];
  /** For each resource, what each VM needs and what each host has free. `free` is as it was on return. */
  readonly resources: readonly { readonly need: Float64Array; readonly free: Float64Array }[];
  readonly allowed: (vm: number, host: number) => boolean;
  /** A test that depends on where the VMs placed so far went, and the VMs that it concerns. */
  readonly together?: {
    readonly concerns: (vm: number) => boolean;
    readonly admits: (vm: number, host: number, placed: ReadonlyMap<number, number>) => boolean;
  };
  /** Placements to try once first-fit decreasing has failed. */
  readonly effort?: number;
}

export type Packing =
  /** `hosts[i]` takes `task.vms[i]`. */
  | { readonly outcome: 'packed'; readonly hosts: readonly number[] }
  /** `impossible` is proved; `unknown` ran out of effort. */
  | { readonly outcome: 'impossible' | 'unknown' };

const DEFAULT_EFFORT = 20_000;
/** Each placement may look at every host, so among more hosts than this, fewer are tried. */
const FEW_HOSTS = 100;

/** Finds a host for each VM by backtracking. The first descent is first-fit decreasing. */
export function pack({ vms, hosts, resources, allowed, together, effort = DEFAULT_EFFORT }: PackingTask): Packing {
  const totals = resources.map(({ need }) => vms.reduce((sum, vm) => sum + need[vm], 0));
  const sizes = vms.map((vm) => resources.reduce((sum, { need }, index) => sum + need[vm] / (totals[index] || 1), 0));
  const order = vms.map((_, index) => index).sort((a, b) => sizes[b] - sizes[a]);
  const placed = new Map<number, number>();
  const fits = (vm: number, host: number): boolean =>
    resources.every(({ need, free }) => need[vm] === 0 || need[vm] <= free[host]) &&
    allowed(vm, host) &&
    (together?.admits(vm, host, placed) ?? true);
  const give = (depth: number, position: number, sign: number): void => {
    for (const { need, free } of resources) free[hosts[position]] -= sign * need[vms[order[depth]]];
    if (sign > 0) placed.set(vms[order[depth]], hosts[position]);
    else placed.delete(vms[order[depth]]);
  };
  const areTwins = (a: number, b: number): boolean =>
    !together?.concerns(a) &&
    !together?.concerns(b) &&
    resources.every(({ need }) => need[a] === need[b]) &&
    hosts.every((host) => allowed(a, host) === allowed(b, host));

  /** For each VM placed so far, its host's position in `hosts`. */
  const chosen: number[] = [];
  const undoAll = (): void => {
    while (chosen.length > 0) give(chosen.length - 1, chosen.pop()!, -1);
  };
  /** Whether the hosts have too few places of this VM's size for all the VMs that are at least as large. */
  const lacksPlaces = (vm: number): boolean => {
    const needed = resources.filter(({ need }) => need[vm] > 0);
    let lacking = vms.filter((other) => needed.every(({ need }) => need[other] >= need[vm])).length;
    for (let at = 0; at < hosts.length && lacking > 0; at++) {
      let places = Infinity;
      for (const { need, free } of needed) places = Math.min(places, Math.floor(free[hosts[at]] / need[vm]));
      lacking -= Math.max(0, places);
    }
    return lacking > 0;
  };
  const descend = (budget: number, followsTwin: readonly boolean[]): Packing => {
    let position = 0;
    while (chosen.length < vms.length) {
      const depth = chosen.length;
      // Swapping two like VMs changes nothing, so they take hosts in order.
      if (followsTwin[depth]) position = Math.max(position, chosen[depth - 1]);
      while (position < hosts.length && !fits(vms[order[depth]], hosts[position])) position++;
      if (position < hosts.length) {
        give(depth, position, 1);
        chosen.push(position);
        position = 0;
      } else if (depth === 0 || budget-- <= 0) {
        undoAll();
        return { outcome: depth === 0 ? 'impossible' : 'unknown' };
      } else {
        position = chosen.pop()!;
        give(depth - 1, position++, -1);
      }
    }
    const result = vms.map(() => 0);
    chosen.forEach((chosenPosition, depth) => (result[order[depth]] = hosts[chosenPosition]));
    undoAll();
    return { outcome: 'packed', hosts: result };
  };

  const greedy = descend(0, []);
  if (greedy.outcome !== 'unknown') return greedy;
  const lacksRoom = resources.some(
    ({ free }, index) => hosts.reduce((sum, host) => sum + Math.max(0, free[host]), 0) < totals[index],
  );
  if (lacksRoom || vms.some((vm) => lacksPlaces(vm) || !hosts.some((host) => fits(vm, host))))
    return { outcome: 'impossible' };
  return descend(
    effort * Math.min(1, FEW_HOSTS / hosts.length),
    order.map((index, depth) => depth > 0 && areTwins(vms[order[depth - 1]], vms[index])),
  );
}
