import { cpuShare, definePolicy, placeWith } from '../src/plugin/policy/index.ts';

/** A baseline: each new VM goes to the host with the smallest share of its CPU in demand. */
export default definePolicy({
  name: 'least-loaded',
  decide: (context) => placeWith(context, (hosts) => hosts.reduce((a, b) => (cpuShare(b) < cpuShare(a) ? b : a))),
});
