import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, describe, expect, it } from 'vitest';
import { runCli } from '../support/cli.ts';

const cwd = mkdtempSync(join(tmpdir(), 'vmshift-simulate-'));
afterAll(() => rmSync(cwd, { recursive: true }));

function write(path: string, text: string) {
  mkdirSync(dirname(join(cwd, path)), { recursive: true });
  writeFileSync(join(cwd, path), text);
  return `./${path}`;
}

const SMALL = `
hosts: [{ name: n, count: 2, cpu: 1, memory: 4GiB }]
jobs: [{ name: job, count: 3, vms: { count: 2, memory: 1GiB }, work: 100s }]
`;
const small = write('small.yaml', SMALL);
const simulate = (...args: string[]) => runCli(['simulate', ...args], { cwd });

async function json(...args: string[]) {
  const { status, stdout, stderr } = await simulate(...args, '--format', 'json');
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

async function expectFailure(args: string[], status: number, message: RegExp) {
  const result = await simulate(...args);
  expect(result).toMatchObject({ status, stdout: '', stderr: expect.stringMatching(message) });
  expect(result.stderr.trimEnd().split('\n')).toHaveLength(1);
}

const ONE_AT_A_TIME = `{ name: 'mine', decide: ({ jobs }) => ({ jobs: jobs.length ? { [jobs[0].name]: 'running' } : {} }) }`;

describe('simulate', () => {
  it('prints the documented JSON', async () => {
    expect(await json(small, '--policy', 'fcfs', '--instant')).toMatchObject({
      jobs: { completed: 3, skipped: 0, meanWaitSeconds: 100, meanCompletionSeconds: 200 },
      actions: 12,
      makespanSeconds: 300,
    });
  });

  it('gives the host of each VM that runs at the end', async () => {
    const scenario = `
hosts: [{ name: n, count: 2, cpu: 1, memory: 4GiB }]
vms: [{ name: web, vcpus: 1, memory: 1GiB, host: n1 }, { name: idle, vcpus: 1, memory: 1GiB, state: waiting }]
rules: [{ ban: { vms: [web], hosts: [n1] } }]
duration: 1h`;
    expect((await json(write('placed.yaml', scenario))).placement).toEqual({ web: 'n2' });
  });

  it('replays a trace, and says which jobs it skipped', async () => {
    const line = (id: number, processors: number) => `${id} 0 -1 60 ${processors}${' -1'.repeat(13)}\n`;
    const { stdout } = await simulate(
      '--swf',
      write('t.swf', line(1, 2) + line(2, 3)),
      '--hosts',
      '2',
      '--policy',
      'fcfs',
    );
    expect(stdout).toMatch(/Jobs completed +1\n +Jobs skipped +1/);
    expect(stdout).toContain('j2 (skipped): it needs 3 cores, and the cluster has 2');
  });

  it('ends, and says why, when a policy starts nothing', async () => {
    const { status, stdout } = await simulate(small, '--policy', 'repair');
    expect(status).toBe(0);
    expect(stdout).toContain('job1 (unfinished): policy repair has not chosen it');
  });

  it.each([
    [[], /give one thing to simulate/],
    [['missing.yaml'], /missing.yaml: cannot read it/],
    [[small, '--hosts', '3'], /--hosts goes with a trace/],
    [['--swf', 't.swf', '--hosts', '0'], /--hosts: expected a whole number/],
    [[small, '--seed', 'x'], /--seed: expected a whole number/],
    [[small, '--policy', 'entrpy'], /unknown policy "entrpy"; did you mean "entropy"/],
    [[small, '--policy', 'gang:slice=5'], /policy gang has no option "slice"/],
    [[small, '--policy', 'gang:sliceSeconds=soon'], /policy gang, option sliceSeconds/],
    [[small, '--policy', './absent.ts'], /absent.ts: there is no such file/],
  ])('refuses %j', (args, message) => expectFailure(args, 2, message));
});

describe("a user's policy", () => {
  it.each([
    [
      'a.ts',
      `import { definePolicy, type Policy } from 'vmshift';\nconst p: Policy = definePolicy(${ONE_AT_A_TIME});\nexport default p;`,
    ],
    ['b.js', `import { definePolicy } from 'vmshift/policy';\nexport default definePolicy(${ONE_AT_A_TIME});`],
    [
      'c.mjs',
      `import { definePolicy } from 'vmshift';\nconsole.log('noise');\nexport default definePolicy(${ONE_AT_A_TIME});`,
    ],
    ['d.cjs', `module.exports = ${ONE_AT_A_TIME};`],
  ])('loads from %s', async (name, text) => {
    expect(await json(small, '--policy', write(name, text))).toMatchObject({ policy: 'mine', jobs: { completed: 3 } });
  });

  it('loads from an npm package, and combines with a built-in one', async () => {
    write('node_modules/my-policy/package.json', '{ "name": "my-policy", "type": "module", "exports": "./main.js" }');
    write('node_modules/my-policy/main.js', `export default ${ONE_AT_A_TIME};`);
    expect(await json(small, '--policy', 'my-policy+repair')).toMatchObject({
      policy: 'mine+repair',
      jobs: { completed: 3 },
    });
  });

  it('is found beside the scenario that names it, and gets its options', async () => {
    write(
      'study/late.ts',
      `import { z } from 'vmshift/policy';
       export default { name: 'late', options: { from: z.number() }, decide: ({ jobs, nowSeconds, options }) =>
         nowSeconds >= options.from && jobs.length ? { jobs: { [jobs[0].name]: 'running' } } : {} };`,
    );
    const path = write('study/s.yaml', `${SMALL}policy: { use: ./late.ts, options: { from: 50 } }`);
    expect(await json(path, '--instant')).toMatchObject({ makespanSeconds: 350 });
  });

  const impatient = write('impatient.yaml', `${SMALL}loop: { policyTimeout: 1s }`);
  it.each([
    ['throws', `\n throw new Error('boom')`, 1, /policy bad threw Error: boom \(.*throws.ts:2\)/],
    ['exits', 'process.exit(0)', 1, /policy bad exited with status 0/],
    ['spins', 'for (;;);', 1, /policy bad did not decide within 1 s/],
    ['spins-later', 'await null; for (;;);', 1, /policy bad did not decide within 1 s/],
    ['waits', 'await new Promise(() => {})', 1, /policy bad did not decide within 1 s/],
    ['forgets', '', 2, /policy bad returned a bad decision: expected a decision/],
    ['invents', `return { jobs: { job9: 'running' } }`, 2, /unknown job "job9"/],
    ['misspells', `return { job: {} }`, 2, /unknown key "job"; did you mean "jobs"/],
    ['overbooks', `return { rules: [{ overbook: { hosts: ['n1'], ratio: 9 } }] }`, 2, /only the operator may/],
    [
      'overreaches',
      `return { jobs: { job1: 'running', job2: 'running' } }`,
      3,
      /policy bad asks for the impossible: .*cpu/i,
    ],
  ])('gets one message when it %s', (name, body, status, message) => {
    const path = write(`${name}.ts`, `export default { name: 'bad', async decide() { ${body} } };`);
    return expectFailure([/spins|waits/.test(name) ? impatient : small, '--policy', path], status, message);
  });

  it.each([
    ['syntax.ts', 'export default { name: ', /policy .\/syntax.ts cannot be loaded: .*syntax.ts:1/],
    ['empty.ts', 'export const x = 1;', /must have as its default export/],
  ])('is refused when %s cannot be loaded', (name, text, message) => {
    return expectFailure([small, '--policy', write(name, text)], 2, message);
  });
});

it('npm start runs the bundled queue under both policies', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['dist/src/cli/demo.js']);
  expect(stdout).toMatch(/Policy +fcfs +overbooked +entropy\n +Jobs completed +8 +8 +8/);
  expect(stdout).toMatch(
    /entropy: \d+% less summed completion time than fcfs, and \d+ core-seconds of demand unserved/,
  );
});
