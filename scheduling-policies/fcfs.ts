import { definePolicy, startUntilBlocked, want } from '../src/plugin/policy/index.ts';

/** First come, first served, with static allocation: each vCPU holds a core, busy or not, and nothing is suspended. */
export default definePolicy({
  name: 'fcfs',
  decide(context) {
    const { starting, reasons, otherReason } = startUntilBlocked(context);
    return { jobs: want('running', starting), reserve: 'vcpus', reasons, otherReason };
  },
});
