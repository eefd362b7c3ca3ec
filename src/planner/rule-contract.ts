/** The test kit for users' own rules. It compares a rule with a plain statement of what it means. */
import assert from 'node:assert/strict';
import { bentRules } from '../check/bent-rules.ts';
import { checkPlan } from '../check/check-plan.ts';
import type { Cluster } from '../core/cluster.ts';
import { range } from '../core/collections.ts';
import type { Plan } from '../core/plan.ts';
import { Random } from '../core/random.ts';
import { isKnownRule } from '../rules/catalogue.ts';
import { compile } from '../rules/compile.ts';
import type { CustomRule, RuleFields, WrittenFields } from '../rules/custom/define.ts';
import { useRule } from '../rules/custom/use-rule.ts';
import { validateRule } from '../rules/input/validate.ts';
import type { PlanOptions } from './options.ts';
import { plan } from './plan.ts';

const PLACEMENTS = 300;
const ENGINES: Readonly<Record<string, { readonly plans: number; readonly options: PlanOptions }>> = {
  search: { plans: 10, options: { engine: 'search', work: { iterations: 20_000, solves: 0, failsPerSolve: 0 } } },
  minizinc: { plans: 1, options: { engine: 'minizinc', work: { iterations: 0, solves: 3, failsPerSolve: 20_000 } } },
};

export interface RuleExample<F extends RuleFields> {
  /** A few hosts and running VMs, with room to move them about. */
  readonly cluster: Cluster;
  readonly fields: WrittenFields<F>;
  /** Whether the rule holds with the VMs where they are, said as plainly as can be. */
  readonly holds: (cluster: Cluster) => boolean;
  readonly seed?: number;
}

export interface RuleTest {
  readonly title: string;
  /** Rejects with an `AssertionError` if the rule fails it. */
  readonly run: () => Promise<void>;
}

const describePlacement = ({ vms }: Cluster): string =>
  vms.flatMap(({ name, host, state }) => (state === 'running' ? `${name} on ${host}` : [])).join(', ');

function after(cluster: Cluster, { actions }: Plan): Cluster {
  const moved = new Map(actions.flatMap((action) => (action.kind === 'migrate' ? [[action.vm, action.to]] : [])));
  return { ...cluster, vms: cluster.vms.map((vm) => ({ ...vm, host: moved.get(vm.name) ?? vm.host })) };
}

/** Tests for any runner. They judge where VMs end, and so say nothing of a rule about order or time. */
export function ruleContract<F extends RuleFields>(custom: CustomRule<F>, example: RuleExample<F>): RuleTest[] {
  const { cluster, fields, holds, seed = 1 } = example;
  const goal = { rules: [custom.with(fields)] };
  const random = new Random(seed);
  const online = cluster.hosts.filter(({ state }) => state === 'online');
  const placements = range(PLACEMENTS).map((): Cluster => ({
    ...cluster,
    vms: cluster.vms.map((vm) => (vm.state === 'running' ? { ...vm, host: random.pick(online).name } : vm)),
  }));

  const tests: Record<string, () => void | Promise<void>> = {
    'gives the same constraints each time, and leaves the cluster as it was'() {
      const copy = structuredClone(cluster);
      assert.deepEqual(compile(copy, goal).primitives, compile(copy, goal).primitives);
      assert.deepEqual(copy, cluster);
    },
    'bears the absence of any VM, as on a live cluster'() {
      const fewer = [[], ...cluster.vms.map((gone) => cluster.vms.filter((vm) => vm !== gone))];
      for (const vms of fewer) assert.doesNotThrow(() => compile({ ...cluster, vms }, goal, 'cost', { live: true }));
    },
    'is broken by exactly the placements that should break it'() {
      for (const placement of placements) {
        const problem = compile(placement, goal);
        const faults = [...checkPlan(problem, { actions: [], barriers: [] }), ...bentRules(problem)];
        const own = faults.find(({ rule }) => rule === custom.name || rule.startsWith(`${custom.name}(`));
        const verdict = own ? `should hold, but ${own.message}` : 'should be broken, and is not';
        assert.equal(own === undefined, holds(placement), `with ${describePlacement(placement)}, it ${verdict}`);
      }
      const verdicts = new Set(placements.map(holds));
      assert.equal(verdicts.size, 2, `the example is no test: it ${verdicts.has(true) ? 'always' : 'never'} holds`);
    },
  };
  for (const [engine, { plans, options }] of Object.entries(ENGINES)) {
    tests[`is mended by the ${engine} engine`] = async () => {
      let mended = 0;
      for (const start of placements.filter((placement) => !holds(placement)).slice(0, 10 * plans)) {
        const result = await plan(start, goal, { ...options, seed });
        if (result.outcome !== 'planned' || result.plan.bent) continue;
        const end = after(start, result.plan);
        assert.ok(holds(end), `a plan ends with ${describePlacement(end)}, which breaks it`);
        if (++mended === plans) break;
      }
      assert.ok(mended > 0, 'no plan was found: give the example more room');
    };
  }
  return Object.entries(tests).map(([title, test]) => ({
    title: `${custom.name} ${title}`,
    async run() {
      if (!isKnownRule(goal.rules[0])) useRule(custom);
      validateRule(goal.rules[0]);
      await test();
    },
  }));
}
