import { definePolicy } from '../src/plugin/policy/index.ts';

/**
 * Moves VMs only to end a sustained overload or to mend a broken rule. The loop does both under every policy, at the
 * least cost, so this one has nothing to add. It starts no jobs.
 */
export default definePolicy({ name: 'repair', decide: () => ({}) });
