import { z } from 'zod';
import type { Decision } from '../../plugin/policy/policy.ts';
import { partsOf, type Rule } from '../../rules/catalogue.ts';
import { compile } from '../../rules/compile.ts';
import { validateBalance } from '../../rules/input/balance.ts';
import { formatPath, shown, under, unknown } from '../../rules/input/fault.ts';
import { messageOf } from '../clock.ts';
import { jobsByName, type SchedulingSnapshot, switchesOf, taskOf } from './snapshot.ts';

const names = z.array(z.string());
const rules = z.array(z.custom<Rule>());
const shape = {
  jobs: z.record(z.string(), z.enum(['running', 'sleeping', 'waiting', 'terminated'])),
  rules,
  preferences: z.array(
    z.strictObject({ vms: names, hosts: names, avoid: z.boolean().optional(), weight: z.number().min(0) }),
  ),
  example: z.record(z.string(), z.string()),
  reserve: z.union([z.literal('vcpus'), z.record(z.string(), z.number().min(0))], '"vcpus", or cores for each VM'),
  improvements: z.array(
    z.strictObject({ rules, gain: z.number(), reason: z.string().optional(), by: z.string().optional() }),
  ),
  balance: z
    .strictObject({
      weights: z.record(z.string(), z.number()),
      maxMoves: z.number(),
      secondsPerPoint: z.number().positive(),
    })
    .partial(),
  reasons: z.record(z.string(), z.string()),
  otherReason: z.string(),
  wakeInSeconds: z.number().min(0),
};
const schema = z.object(shape).partial();

/** Rules that would let a policy loosen a capacity, or change the state of VMs that are not its to choose. */
const OPERATOR_ONLY = new Set(['overbook', 'preserve', 'running', 'sleeping', 'ready', 'killed']);

/** What is wrong with a policy's answer, if anything. */
export function validateDecision(answer: unknown, snapshot: SchedulingSnapshot): string | undefined {
  if (typeof answer !== 'object' || answer === null || Array.isArray(answer)) {
    return `expected a decision, such as { jobs: { name: 'running' } }, and found ${shown(answer)}`;
  }
  const stray = Object.keys(answer).find((key) => !Object.hasOwn(shape, key));
  if (stray !== undefined) return unknown('key', stray, Object.keys(shape));
  const issue = schema.safeParse(answer).error?.issues[0];
  if (issue) return `${formatPath(issue.path)}: ${issue.message}`;

  const decision = answer as Decision;
  const jobs = jobsByName(snapshot);
  const stranger = Object.keys(decision.jobs ?? {}).find((name) => !jobs.has(name));
  if (stranger !== undefined) return `jobs: ${unknown('job', stranger, jobs.keys())}`;

  try {
    // The engine scales the price of a point, and keeps it in range.
    const { secondsPerPoint: _price, ...terms } = decision.balance ?? {};
    const balance = under(['balance'], () => validateBalance(terms));
    if (balance.weights) compile(snapshot.cluster, { balance }, 'balance', { live: true });
  } catch (error) {
    return messageOf(error);
  }

  const all = [...(decision.rules ?? []), ...new Set((decision.improvements ?? []).flatMap((each) => each.rules))];
  if (all.length === 0 && !decision.preferences?.length && !decision.example) return undefined;
  try {
    const fault = all.map(faultInRule).find(Boolean);
    if (fault) return `rules: ${fault}`;
    const alone = { ...snapshot, operator: {}, closed: [], terms: new Map() };
    const { cluster, goal } = taskOf(alone, { ...decision, rules: all }, switchesOf(alone, decision).wanted);
    // A rule may name a VM that is still waiting, but hosts are all in view.
    const ignored: string[] = [];
    compile(cluster, goal, 'cost', { live: true, onIgnored: (what) => ignored.push(what) });
    const host = ignored.find((what) => what.startsWith('host "'));
    return host && `rules: unknown ${host}`;
  } catch (error) {
    return messageOf(error);
  }
}

function faultInRule(rule: Rule): string | undefined {
  const { key, definition, body } = partsOf(rule);
  if (OPERATOR_ONLY.has(key)) return `only the operator may use the rule ${key}`;
  const fields = Object.keys(definition.fields);
  const stray = Object.keys(body).find((field) => field !== 'name' && !fields.includes(field));
  if (stray !== undefined) return `${key}: ${unknown('key', stray, fields)}`;
  const missing = fields.find((field) => body[field] === undefined && !definition.fields[field].endsWith('?'));
  return missing && `${key} needs ${missing}`;
}
