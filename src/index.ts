export type * from './core/cluster.ts';
export type * from './core/plan.ts';
export { DEFAULT_DURATIONS, type DurationModel } from './core/durations.ts';
export { InputError } from './core/input-error.ts';
export { Random } from './core/random.ts';
export type * from './planner/options.ts';
export type * from './plugin/driver.ts';
export type * from './plugin/monitor.ts';
export type * from './rules/goal.ts';
