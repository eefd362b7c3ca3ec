import { definePolicy, useRanges, z } from '../src/plugin/policy/index.ts';

/** Asks the planner to even the hosts out, once they have been uneven for a while. The planner chooses the moves. */
export default definePolicy({
  name: 'balance',
  options: {
    /** What to even out, and how much each counts. Default: memory and CPU. */
    weights: z.record(z.string(), z.number().min(0).max(1000)).optional(),
    /** Hosts whose use differs by no more than this share are even. */
    tolerance: z.number().min(0).max(1).default(0.2),
    /** How long they stay further apart than that before anything moves. */
    sustainSeconds: z.number().min(0).default(120),
    /** The seconds of migration that are worth spending to lower a host's use by one percentage point. */
    gainPerPoint: z.number().min(0).default(20),
    /** In one plan. */
    moves: z.int().min(1).default(8),
  },
  initialState: (): { unevenSince?: Map<string, number> } => ({}),
  decide({ cluster, rules, nowSeconds, options, state }) {
    const { weights, tolerance, sustainSeconds, gainPerPoint, moves } = options;
    const uneven = useRanges(cluster, rules, weights).filter(
      ({ lowest, highest }) => highest - lowest > tolerance + 1e-9,
    );
    state.unevenSince = new Map(uneven.map(({ name }) => [name, state.unevenSince?.get(name) ?? nowSeconds]));
    if (uneven.length === 0 || gainPerPoint === 0) return {};
    // A plan evens out all that is uneven, so memory that has long been so must not let a CPU spike move VMs.
    const dueInSeconds = Math.max(...state.unevenSince.values()) + sustainSeconds - nowSeconds;
    if (dueInSeconds > 0) return { wakeInSeconds: dueInSeconds };

    // Passing one point from a busy host to an idle one lowers a standard deviation over n hosts by about 2 / n.
    const gainOfPoint = uneven.reduce((sum, { weight, hosts }) => sum + (2 * weight) / hosts, 0);
    return { balance: { weights, maxMoves: moves, secondsPerPoint: gainPerPoint / gainOfPoint } };
  },
});
