export type * from './core/cluster.ts';
export type { Group, GroupTerms, Scope } from './core/groups.ts';
export type { Lending } from './core/lending.ts';
export type * from './core/plan.ts';
export { DEFAULT_DURATIONS, type DurationModel } from './core/durations.ts';
export { InputError } from './core/input-error.ts';
export { prerequisitesOf } from './core/plan.ts';
export type * from './planner/options.ts';
export type * from './plugin/backend/backend.ts';
export type * from './plugin/backend/checkpointer.ts';
export {
  backendContract,
  type ContractBed,
  type ContractOptions,
  type ContractTest,
} from './plugin/backend/contract.ts';
export * from './plugin/backend/define.ts';
export type * from './plugin/backend/driver.ts';
export type * from './plugin/backend/provisioner.ts';
export type * from './plugin/backend/monitor.ts';
export type * from './rules/goal.ts';
export { type Clock, realClock } from './controller/clock.ts';
export type { Rule } from './rules/catalogue.ts';
export type { HostSelection, VmSelection } from './rules/define.ts';
export { compile, type CompileOptions } from './rules/compile.ts';
export { type ProblemFile, readProblemFile } from './formats/problem-file.ts';
export { type BtrPlacePlan, toBtrPlacePlan } from './formats/btrplace/write-plan.ts';
export * from './planner/capacity/capacity.ts';
export * from './plugin/rule/index.ts';
export { loadRules } from './plugin/rule/load.ts';
export { useRule } from './rules/custom/use-rule.ts';
export * from './planner/rule-contract.ts';
export { plan, planProblem } from './planner/plan.ts';
export * from './plugin/policy/index.ts';
export { policies } from '../scheduling-policies/index.ts';
export { openPolicy } from './cli/open-policy.ts';
export type { PolicyRunner } from './controller/decide/policy-runner.ts';
export type { Proposal } from './controller/decide/plan-with-fallbacks.ts';
export type { JobReport } from './controller/jobs/queue.ts';
export type * from './controller/round.ts';
export type { LoopSettings } from './core/loop-settings.ts';
export { criticalPathSeconds, GRAPH_SHAPES, type Task, taskGraph } from './core/task-graphs.ts';
export type * from './rules/scenario.ts';
export { readPlanetLab } from './formats/workloads/planetlab.ts';
export { readScenarioFile } from './formats/workloads/scenario-file.ts';
export { readSwf } from './formats/workloads/swf.ts';
export type { Sample } from './simulator/metrics/meter.ts';
export type * from './simulator/metrics/result.ts';
export { simulate, type SimulateOptions, type SimulationProgress } from './simulator/simulate.ts';
export { askPolicy, type PolicyAnswer, type PolicyQuestion } from './simulator/kit/ask-policy.ts';
export { stressPolicy } from './simulator/kit/stress-policy.ts';
export { stressScenario } from './simulator/kit/stress-scenario.ts';
export { type TraceWindow, windowOf, withLoad } from './simulator/workload/reshape.ts';
export { compareRuns, type MetricComparison, toCommonEnd } from './simulator/metrics/comparison.ts';
export { type Estimate, estimateMean } from './simulator/metrics/statistics.ts';
