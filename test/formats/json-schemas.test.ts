import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { describe, expect, it } from 'vitest';
import { parseYaml } from '../../src/formats/yaml.ts';
import { runCli } from '../support/cli.ts';

const shipped = (kind: string) => readFileSync(`dist/schemas/${kind}.json`, 'utf8');
const validators = new Map();
function faultsIn(kind: string, data: unknown) {
  if (!validators.has(kind))
    validators.set(kind, new Ajv({ strict: false, validateFormats: false }).compile(JSON.parse(shipped(kind))));
  const validator = validators.get(kind);
  return validator(data) ? [] : validator.errors;
}

function kindOf(path: string) {
  if (/config\/|backend\//.test(path)) return 'config';
  if (path.includes('jobs/')) return path.includes('array') ? 'array' : 'job';
  return /queue|grid|high-availability/.test(path) ? 'scenario' : 'cluster';
}

describe('the JSON Schemas', () => {
  const examples = (readdirSync('examples', { recursive: true }) as string[]).filter((path) => path.endsWith('.yaml'));
  it.each([...examples.map((path) => `examples/${path}`), 'test/formats/fixtures/every-key.yaml'])(
    'accept %s',
    (path) => expect(faultsIn(kindOf(path), parseYaml({ name: path, text: readFileSync(path, 'utf8') }))).toEqual([]),
  );

  it('accept the short forms', () => {
    const config = { hosts: ['h1'], xen: null, service: null, rules: null, policy: 'fcfs', power: { fence: 'true' } };
    expect(faultsIn('config', config)).toEqual([]);
  });

  const host = { name: 'n1', cpu: 1, memory: '1GiB' };
  it.each([
    ['cluster', { hosts: [{ ...host, memory: 1024 }] }],
    ['cluster', { hosts: [{ name: 'n1', cpu: 1 }] }],
    ['cluster', { hosts: [host], rules: [{ sperad: ['a', 'b'] }] }],
    ['cluster', { hosts: [host], rules: [{ ban: { vms: 'a' } }] }],
    ['cluster', { hosts: [host], jobs: [{ name: 'j', within: { rack: 'a' } }] }],
    ['scenario', { hosts: [host], jobs: [{ name: 'j', vms: { memory: '1GiB' }, work: { graph: 'ring' } }] }],
    ['config', { hosts: [{ name: 'h1', lend: { windows: 9 } }] }],
    ['job', { name: 'j', groups: [{ name: 'g', tempalte: 'small' }] }],
    ['array', { name: 'a', vms: { template: 'small' } }],
  ])('refuse a slip in a %s file (%#)', (kind, data) => expect(faultsIn(kind, data)).not.toEqual([]));

  it('are what the command prints, and a file may name its own', async () => {
    expect((await runCli(['schema', 'job'])).stdout).toBe(shipped('job'));
    const input = JSON.stringify({ $schema: './cluster.json', hosts: [host] });
    expect((await runCli(['plan', '-'], { input })).status).toBe(0);
  });
});
