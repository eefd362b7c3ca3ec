import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { generate } from '../../experiments/bench/generate.ts';
import { showProgress } from '../../src/cli/commands/plan/progress.ts';
import { runCli, startCli } from '../support/cli.ts';
import { scratchFolder } from '../support/scratch.ts';

const { write } = scratchFolder();
const INSTANCE = 'test/formats/fixtures/every-constraint.json';

/** The first plan meets the bound, so the command does not wait for its limit. */
const DRAIN = write(
  'drain.yaml',
  `hosts:
  - { name: n1, cpu: 4, memory: 8GiB }
  - { name: n2, cpu: 4, memory: 8GiB }
vms:
  - { name: web, vcpus: 2, memory: 2GiB, host: n1 }
rules:
  - drain: n1
`,
);
const PATIENT = ['--time-limit', '2m'];

/** Plans until there is a plan, then presses Ctrl-C. */
async function planUntilFound(path, ...args) {
  const child = startCli(['plan', path, '--progress', 'json', '--time-limit', '1h', ...args]);
  let stderr = '';
  child.stderr.on('data', (chunk) => (stderr += chunk).includes('"score"') && !child.killed && child.kill('SIGINT'));
  const [stdout, [status]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  return { status, stdout, stderr };
}

describe('plan', () => {
  it('shows each action with its time and reason, the loads, and the proof', async () => {
    const { status, stdout, stderr } = await runCli(['plan', DRAIN, ...PATIENT]);
    expect([status, stderr]).toEqual([0, '']);
    expect(stdout).toMatch(/a1 +0s +27s +migrate web from n1 to n2 +drain\(n1\)\n/);
    expect(stdout).toMatch(/n2 +0 -> 1 +0 -> 2 of 4 +0 -> 2 of 8 GiB\n/);
    expect(stdout).toMatch(/Optimal plan: 1 action, cost 27.*\n.*lower bound 27, gap 0%/);
  });

  it('prints JSON, from gzip on standard input', async () => {
    const input = gzipSync(readFileSync(DRAIN));
    const { stdout } = await runCli(['plan', '-', '--format', 'json', '--seed', '7', ...PATIENT], { input });
    expect(JSON.parse(stdout)).toMatchObject({
      status: 'optimal',
      cost: 27,
      lowerBound: 27,
      foundBy: 'first-plan',
      provedBy: 'bound',
      actions: [
        {
          id: 'a1',
          kind: 'migrate',
          vm: 'web',
          from: 'n1',
          to: 'n2',
          start: 0,
          end: 27,
          after: [],
          reason: 'drain(n1)',
        },
      ],
      unmet: [],
    });
  });

  it('minimises the objective that was named last', async () => {
    const args = ['--format=json', '--objective=makespan', '--objective=migrations'];
    expect(JSON.parse((await runCli(['plan', DRAIN, ...args, ...PATIENT])).stdout)).toMatchObject({
      objective: 'migrations',
      score: 1,
    });
  });

  it('says when there is nothing to do', async () => {
    const { status, stdout } = await runCli(['plan', '-', ...PATIENT], {
      input: 'hosts: [{ name: a, cpu: 1, memory: 1GiB }]',
    });
    expect([status, stdout]).toEqual([0, expect.stringContaining('Nothing to do')]);
  });

  it('names the conflict, its causes and remedies when the goal is impossible', async () => {
    const { status, stdout, stderr } = await runCli(['plan', 'examples/impossible.yaml', ...PATIENT]);
    expect([status, stdout]).toEqual([3, '']);
    for (const part of ['impossible', 'spread(db-1, db-2)', 'drain(n1)', 'Hosts closed to db-1', 'Would help'])
      expect(stderr).toContain(part);
  });

  it('with --best-effort also prints what can be done', async () => {
    const { status, stdout } = await runCli([
      'plan',
      'examples/impossible.yaml',
      '--best-effort',
      '--format',
      'json',
      ...PATIENT,
    ]);
    expect(status).toBe(3);
    expect(JSON.parse(stdout)).toMatchObject({
      status: 'partial',
      actions: [{ vm: 'web' }],
      unmet: [{ rule: 'drain(n1)', vms: ['db-1'] }],
      explanation: { rules: expect.arrayContaining(['drain(n1)']) },
    });
  });

  it('gives the best plan so far on Ctrl-C', async () => {
    const instance = write('tight.json', generate('tight', 60, 1));
    const { status, stdout } = await planUntilFound(instance, '--format', 'json');
    expect([status, JSON.parse(stdout).status]).toEqual([0, 'feasible']);
    expect((await runCli(['check', instance, '-'], { input: stdout })).status).toBe(0);
  });

  it('ends at its limit while standard input stays open', async () => {
    const child = startCli(['plan', '-', '--time-limit', '500ms']);
    const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, 'close')]);
    expect([status, stderr]).toEqual([4, expect.stringContaining('reading standard input took all of --time-limit')]);
  });

  it('does not mind a reader that has gone', async () => {
    const child = startCli(['plan', DRAIN, ...PATIENT]);
    child.stdout.destroy();
    const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, 'close')]);
    expect([status, stderr]).toEqual([0, '']);
  });

  it('prints a direction override in a name as an escape', async () => {
    const input = readFileSync(DRAIN, 'utf8').replace('web', 'we\u202eb');
    expect((await runCli(['plan', '-', ...PATIENT], { input })).stdout).toContain('migrate we\\u202eb from');
  });
});

describe('check', () => {
  it.each([
    ['examples/overload.yaml', 'json'],
    ['examples/swap.yaml', 'json'],
    ['examples/context-switch.yaml', 'json'],
    [INSTANCE, 'json'],
    [INSTANCE, 'btrplace'],
  ])('accepts the plan for %s, as %s', async (path, format) => {
    const planned = await planUntilFound(path, '--format', format);
    const { status, stdout } = await runCli(['check', path, write('plan.json', planned.stdout)]);
    expect([status, stdout]).toEqual([0, expect.stringMatching(/^Valid plan: \d+ actions/)]);
  });

  const migrate = (id, vm, from, to, start, end, after = []) => ({
    id,
    kind: 'migrate',
    vm,
    from,
    to,
    start,
    end,
    after,
  });

  it('refuses a plan that is safe only by the clock', async () => {
    const actions = [
      migrate('out', 'b', 'n2', 'spare', 0, 53),
      migrate('over', 'a', 'n1', 'n2', 53, 132),
      migrate('back', 'b', 'spare', 'n1', 132, 185, ['out', 'over']),
    ];
    const { status, stdout } = await runCli(['check', 'examples/swap.yaml', write('p.json', { actions })]);
    expect([status, stdout]).toEqual([1, expect.stringMatching(/capacity\(memory\): .*\n\nInvalid plan: 1 violation/)]);
  });

  it('lists what a plan leaves undone, as JSON', async () => {
    const { status, stdout } = await runCli(['check', DRAIN, '-', '--format', 'json'], { input: '{"actions":[]}' });
    expect(status).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      valid: false,
      violations: [{ when: 'end', rule: 'drain(n1)', vms: ['web'] }],
    });
  });

  it('accepts CPU exceeded in passing only from a plan that says so', async () => {
    const cluster = write('cpu.json', {
      hosts: ['n1', 'n2'].map((name) => ({ name, cpu: 2, memory: '8GiB' })),
      vms: ['n1', 'n2'].map((host) => ({ name: `on-${host}`, vcpus: 2, memory: '1GiB', host })),
    });
    const actions = [migrate('a', 'on-n1', 'n1', 'n2', 0, 14), migrate('b', 'on-n2', 'n2', 'n1', 0, 14)];
    const check = (plan) => runCli(['check', cluster, write('p.json', plan)]);
    expect((await check({ actions })).status).toBe(1);
    expect(await check({ actions, cpuExceededInPassing: true })).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('CPU is exceeded in passing'),
    });
  });
});

it.each([
  [[], 'Name a command'],
  [['plna'], 'Did you mean plan?'],
  [['plan'], 'Not enough non-option arguments'],
  [['plan', 'none.yaml'], 'none.yaml: cannot read it'],
  [['plan', DRAIN, '--fromat', 'json'], 'Unknown argument: fromat'],
  [['plan', DRAIN, '--format', 'xml'], '"text", "json", "btrplace"'],
  [['plan', DRAIN, '--format', 'btrplace'], 'needs a BtrPlace instance'],
  [['plan', DRAIN, '--time-limit', '10'], '--time-limit: 10 has no unit'],
  [['plan', DRAIN, '--time-limit', '0s'], '--time-limit: 0s is not above 0s'],
  [['plan', DRAIN, '--time-limit'], 'time-limit'],
  [['plan', DRAIN, '--seed', '1.5'], '--seed: "1.5" is not a whole number'],
  [['plan', write('typo.yaml', 'hosts: []\nrulez: []')], 'typo.yaml:2:1: rulez: unknown key'],
  [['check', '-', '-'], 'only one of'],
  [['check', DRAIN, write('cut.json', '{"actions": [{"id": "a1",')], 'is the file truncated?'],
  [['check', DRAIN, write('other.json', { origin: {}, actions: [] })], 'goes with a BtrPlace instance'],
])('refuses bad usage or input with status 2 and no stack: %#', async (args, message) => {
  const { status, stdout, stderr } = await runCli(args);
  expect([status, stdout, stderr]).toEqual([2, '', expect.stringContaining(message)]);
  expect(stderr).not.toMatch(/^\s+at /m);
});

it('gives its own version from any folder, and help for each command', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect((await runCli(['--version'], { cwd: '/' })).stdout).toBe(`${version}\n`);
  expect((await runCli(['--help'])).stdout).toContain('vmshift check <file> <plan>');
  expect((await runCli(['plan', '--help'])).stdout).toContain('--best-effort');
});

it('lets a plug-in finish the work that it starts as the command ends', async () => {
  write(
    'flushing.mjs',
    `import { defineRule } from 'vmshift/rule';
    process.once('beforeExit', () => setTimeout(() => console.error('flushed'), 10));
    export default defineRule({ name: 'flushing', fields: {}, expand: () => [] });`,
  );
  const file = write('flushing.yaml', `customRules: [./flushing.mjs]\n${readFileSync(DRAIN, 'utf8')}`);
  expect(await runCli(['plan', file, ...PATIENT])).toMatchObject({ status: 0, stderr: 'flushed\n' });
});

describe('the status line', () => {
  afterEach(() => {
    vi.useRealTimers();
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
  });

  it.each([true, false])('shows only on a terminal (%s), and is erased', (isTTY) => {
    let written = '';
    vi.useFakeTimers();
    vi.stubEnv('TERM', 'xterm');
    vi.spyOn(process, 'stderr', 'get').mockReturnValue({ isTTY, write: (chunk) => (written += chunk) });
    const display = showProgress('auto', 'cost');
    display.update({ stage: 'local-search', score: 200, lowerBound: 150 });
    vi.advanceTimersByTime(1000);
    display.end();
    expect(written.includes('cost 200, bound 150, gap 25%')).toBe(isTTY);
    expect(written.endsWith('\r\u001b[K')).toBe(isTTY);
  });
});
