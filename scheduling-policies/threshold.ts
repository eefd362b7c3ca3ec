import { cpuShare, definePolicy, placeWith, z } from '../src/plugin/policy/index.ts';

/** A baseline: each new VM goes to the first host whose CPU load is below a threshold, or else to the least loaded. */
export default definePolicy({
  name: 'threshold',
  options: { load: z.number().gt(0).max(1).default(0.7) },
  decide: (context) =>
    placeWith(
      context,
      (hosts) =>
        hosts.find((host) => cpuShare(host) < context.options.load) ??
        hosts.reduce((a, b) => (cpuShare(b) < cpuShare(a) ? b : a)),
    ),
});
