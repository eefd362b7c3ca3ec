import { definePolicy, placeWith, Random, z } from '../src/plugin/policy/index.ts';

/** A baseline: each new VM goes to any host that has room. */
export default definePolicy({
  name: 'random',
  /** `seed` gives the same draws in every run, whatever the run's own seed. */
  options: { seed: z.int().optional() },
  initialState: () => ({ draws: 0 }),
  decide(context) {
    const { options, state, random } = context;
    return placeWith(context, (hosts) =>
      (options.seed === undefined ? random : new Random(options.seed * 1_000_003 + state.draws++)).pick(hosts),
    );
  },
});
