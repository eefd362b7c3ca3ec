// All that a policy needs. The package exports it, and the built-in policies use nothing else.
export type { Cluster, Host, Vm } from '../../core/cluster.ts';
export type { Rule } from '../../rules/catalogue.ts';
export * from './choosing.ts';
export * from './combine.ts';
export * from './demand-history.ts';
export * from './host-loads.ts';
export * from './placing.ts';
export * from './policy.ts';
export * from './use-ranges.ts';
export type { Balance } from '../../core/balance.ts';
export { hostWatts, wattsAt } from '../../core/power.ts';
export { type Signal, signalAt, type Signals } from '../../core/signals.ts';
export { Random } from '../../core/random.ts';
