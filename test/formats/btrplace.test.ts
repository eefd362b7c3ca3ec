import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { checkPlan } from '../../src/check/check-plan.ts';
import { InputError } from '../../src/core/input-error.ts';
import { parseSharingPartitions } from '../../src/formats/btrplace/parse-instance.ts';
import { btrPlacePlanText, toBtrPlacePlan } from '../../src/formats/btrplace/write-plan.ts';
import { parsePlanFile } from '../../src/formats/plan-file.ts';
import { parseProblemBytes } from '../../src/formats/problem-file.ts';
import { RULES } from '../../src/rules/catalogue.ts';

/** BtrPlace 1.10.2 wrote this file, from a model with one constraint of each kind. */
const EVERY_CONSTRAINT = readFileSync(new URL('fixtures/every-constraint.json', import.meta.url), 'utf8');
const sourceOf = (data) => ({ name: 'i.json', text: typeof data === 'string' ? data : JSON.stringify(data) });
const bytesOf = (data) => ({ name: 'i.json', bytes: Buffer.from(sourceOf(data).text) });
const parse = (data) => parseProblemBytes(bytesOf(data));

/** VM 0 grows to fill node 0, so VM 1 must leave first. VM 1 shrinks as it does. */
const growing = () => ({
  model: {
    mapping: {
      onlineNodes: { 0: { runningVMs: [0, 1], sleepingVMs: [] }, 1: { runningVMs: [], sleepingVMs: [] } },
      offlineNodes: [],
      readyVMs: [],
    },
    attributes: { nodes: {}, vms: { 1: { migrate: 3, clone: true } } },
    views: [{ id: 'shareableResource', rcId: 'cpu', defCapacity: 4, defConsumption: 2, nodes: {}, vms: {} }],
  },
  constraints: [
    { id: 'preserve', vm: 0, rc: 'cpu', amount: 4 },
    { id: 'preserve', vm: 1, rc: 'cpu', amount: 1 },
  ],
  objective: { id: 'minimizeMTTR' },
});
const MIGRATION = {
  id: 'migrateVM',
  vm: 1,
  from: 0,
  to: 1,
  start: 0,
  end: 3,
  hooks: { pre: [], post: [{ id: 'allocate', vm: 1, rc: 'cpu', amount: 1 }] },
};
const GROWTH = { id: 'allocate', vm: 0, on: 0, rc: 'cpu', amount: 4, start: 3, end: 3, hooks: { pre: [], post: [] } };

it('reads every constraint as BtrPlace itself writes it', async () => {
  const { goal, problem } = await parse(EVERY_CONSTRAINT);
  expect(goal.rules.flatMap(Object.keys).sort()).toEqual(
    [...RULES.keys()].filter((key) => RULES.get(key).btrplace).sort(),
  );
  expect(goal.rules).toContainEqual({ deadline: { vms: 'vm#3', within: '60s', stayingRunning: true } });
  expect(problem.network.linkMbps).toEqual([1000, 1000, 1000, 1000, 1000]);
});

it('limits no migrations, and takes the objective from the instance', async () => {
  const { problem } = await parse({ ...growing(), objective: { id: 'minimizeMigrations' } });
  expect([problem.primitives, problem.objective]).toEqual([[], 'migrations']);
});

it.each([
  [1500, 1000, 1],
  [2000, 1000, 2],
  [500, 500, 1],
])('takes a switch of %i Mbit/s for migrations at %i Mbit/s, %i at a time', async (capacity, mbps, perCluster) => {
  const json = JSON.parse(EVERY_CONSTRAINT);
  const net = json.model.views.find(({ id }) => id === 'net');
  net.switches[0].capacity = capacity;
  const { goal, problem } = await parse(json);
  expect(goal.rules.at(-1)).toMatchObject({ maxMigrations: { perCluster } });
  expect(new Set(problem.network.linkMbps)).toEqual(new Set([mbps]));
  net.links[0].capacity = 4000;
  await expect(parse(json)).rejects.toThrow('does not join all the nodes at one speed');
});

it('reads an instance with a trailing comma', async () => {
  const text = JSON.stringify(growing());
  expect((await parse(text.replace(/}$/, ',}'))).cluster).toEqual((await parse(text)).cluster);
});

it('writes allocations: in a hook for a VM that moves, and once there is room for one that grows', async () => {
  const { instance, problem } = await parse(growing());
  const actions = [
    { id: 'a1', kind: 'migrate', vm: 'vm#1', from: 'node#0', to: 'node#1', start: 0, end: 3, after: [] },
  ];
  expect(toBtrPlacePlan(instance, problem, { actions, barriers: [] })).toEqual({
    origin: growing().model,
    actions: [MIGRATION, GROWTH],
  });
});

it.each([
  ['nothing wrong', [MIGRATION, GROWTH], []],
  [
    'growth before there is room',
    [MIGRATION, { ...GROWTH, start: 2, end: 2 }],
    ['at 2 s, vm#0 takes node#0 to 6 cpu of 4'],
  ],
  ['no growth', [MIGRATION], ['vm#0 is never allocated its 4 cpu']],
  ['growth on the wrong node', [MIGRATION, { ...GROWTH, on: 1 }], [/not at rest on node#1/, /never allocated/]],
  [
    'an amount that nobody asked for',
    [MIGRATION, { ...GROWTH, amount: 3 }],
    [/no preserve asks for/, /never allocated/],
  ],
  ['a migration that is too quick', [{ ...MIGRATION, end: 2 }, GROWTH], [/3 s/]],
])('judges a plan with %s', async (_, actions, messages) => {
  const file = await parse(growing());
  const plan = parsePlanFile(sourceOf({ origin: {}, actions }), file);
  const found = [...checkPlan(file.problem, plan.graph, plan), ...plan.violations];
  expect(found.map(({ message }) => message)).toEqual(messages.map((message) => expect.stringMatching(message)));
});

it.each([
  [(json) => json.constraints.push({ id: 'minPower' }), 'constraints[2]: the constraint "minPower" is not supported'],
  [
    (json) => json.constraints.push({ id: 'drain', node: 0 }),
    'constraints[2]: the constraint "drain" is not supported',
  ],
  [(json) => json.model.views.push({ id: 'energy' }), 'model.views[1]: the view "energy" is not supported'],
  [(json) => (json.objective.id = 'minEnergy'), 'objective: the objective "minEnergy" is not supported'],
  [(json) => json.constraints.push({ id: 'root', vm: 9 }), 'constraints[2].vm: unknown vm 9'],
  [(json) => (json.constraints[1].rc = 'cpus'), 'constraints[1]: unknown resource "cpus"; did you mean "cpu"?'],
  [(json) => json.model.mapping.readyVMs.push(1), 'model.mapping.readyVMs[0]: vm 1 is in the mapping twice'],
  [(json) => (json.model.views[0].vms[1] = -1), 'model.views[0].vms[1]: expected a whole number'],
  [(json) => delete json.model, '"model" is missing'],
  [
    (json) => json.model.views.push({ id: 'net', routing: { type: 'static' }, links: [], switches: [] }),
    'model.views[1]: the view "net" is supported for a tree with default routing',
  ],
])('refuses by name: %#', async (spoil, message) => {
  const json = growing();
  spoil(json);
  await expect(parse(json)).rejects.toThrow(`i.json: ${message}`);
});

it('reads or refuses an instance whatever one of its values becomes', async () => {
  const json = JSON.parse(EVERY_CONSTRAINT);
  const spoilEach = async (holder) => {
    for (const [key, value] of Object.entries(holder)) {
      for (holder[key] of [null, -1, 'x', [], {}, [[null]]]) {
        await parse(json).catch((error) => expect(error, `${key}: ${error.stack}`).toBeInstanceOf(InputError));
      }
      holder[key] = value;
      if (typeof value === 'object') await spoilEach(value);
    }
  };
  await spoilEach(json);
  expect(json).toEqual(JSON.parse(EVERY_CONSTRAINT));
});

it.each([0, 2])('parses equal partitions once, to what JSON.parse gives (indented by %i)', (indent) => {
  const among = (parts) => ({ id: 'among', vms: [0], parts });
  const json = {
    model: { note: '"parts":[[7]]' },
    constraints: [[[0], [1]], [[0], [1]], [[0, 1]], [[0], [1]], []].map(among),
  };
  const parsed = parseSharingPartitions(bytesOf(JSON.stringify(json, undefined, indent)));
  expect(parsed).toEqual(json);
  expect(parsed.constraints[3].parts).toBe(parsed.constraints[0].parts);
});

it.each([5000, 3_999_999, 4_000_000, 2 ** 31 - 1])('knows a VM by the number %i, and only once', async (id) => {
  const withReady = (readyVMs) => ({
    model: { mapping: { onlineNodes: { 0: {} }, readyVMs } },
    constraints: [{ id: 'running', vm: id }],
  });
  expect((await parse(withReady([0, id, 7]))).problem.wanted).toEqual(['waiting', 'running', 'waiting']);
  await expect(parse(withReady([id, 0, id]))).rejects.toThrow(`vm ${id} is in the mapping twice`);
  await expect(parse(withReady([id - 1]))).rejects.toThrow(`unknown vm ${id}`);
});

const { model, constraints } = growing();
const [modelJson, constraintsJson] = [model, constraints].map((part) => JSON.stringify(part));

it.each([
  ['indented', JSON.stringify(growing(), undefined, 2)],
  [
    'last, after its name in other places',
    `{"note":"\\"model\\":{","a\\"model":{},"constraints":${constraintsJson},"model":${modelJson}}`,
  ],
  ['repeated', `{"model":{},"constraints":${constraintsJson},"model":${modelJson}}`],
  ['repeated with an escape', `{"model":{},"constraints":${constraintsJson},"\\u006dodel":${modelJson}}`],
  ['in YAML', `{"model":${modelJson},"constraints":${constraintsJson},}`],
])("gives a plan the instance's model as its origin when that is %s", async (_, text) => {
  const { instance, problem } = await parse(text);
  const written = btrPlacePlanText(instance, problem, { actions: [], barriers: [] }).join('');
  expect(JSON.parse(written).origin).toEqual(model);
});

it('leaves alone a "parts" that is not a constraint\'s', () => {
  const json = { model: { attributes: { parts: [[1]] } }, constraints: [{ id: 'among', parts: [[0]] }] };
  expect(parseSharingPartitions(bytesOf(json))).toBeUndefined();
});
