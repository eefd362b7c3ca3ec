import { definePolicy, placeWith, Random, z } from '../src/plugin/policy/index.ts';

/** A baseline: each new VM goes to any host that has room. */
export default definePolicy({
  name: 'random',
  options: { seed: z.int().default(1) },
  initialState: () => ({ draws: 0 }),
  decide(context) {
    const { options, state } = context;
    return placeWith(context, (hosts) => new Random(options.seed * 1_000_003 + state.draws++).pick(hosts));
  },
});
