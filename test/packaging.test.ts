import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, it } from 'vitest';
import { serve } from './service/serve.ts';
import { scratchFolder } from './support/scratch.ts';

const INSTALL_MS = 900_000;
const { folder } = scratchFolder();
const source = join(folder, 'source');

// What `npm test` sets would point an inner npm back at this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_(package_|lifecycle_|config_local_prefix)|GIT_)/.test(name)),
);
const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;

/** A fresh clone, with nothing installed or built. It is a copy so that packing never rewrites the build that other tests are running. */
beforeAll(async () => {
  const files = await run('.', 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter(existsSync)) cpSync(file, join(source, file));
  await run(source, 'git', 'init', '-q');
  await run(source, 'git', 'add', '-A');
  const settings = ['user.name=test', 'user.email=test@example.invalid', 'commit.gpgsign=false'];
  await run(source, 'git', ...settings.flatMap((setting) => ['-c', setting]), 'commit', '-qm', 'Copy');
});

describe.each([
  [
    'npm pack',
    async () => {
      // As in `npm install -g "$(npm pack --silent)"`, all that it prints must be the tarball's name.
      return join(source, (await run(source, 'npm', 'pack', '--silent', '--prefer-offline')).trim());
    },
  ],
  ['a git URL', async () => `git+${pathToFileURL(source).href}`],
])('installed in an empty folder from %s', (name, locate) => {
  const home = join(folder, `with ${name}`);
  const vmshift = (...args) => run(home, join(home, 'node_modules/.bin/vmshift'), ...args);
  const example = (file) => join('node_modules/vmshift/examples', file);

  beforeAll(async () => {
    mkdirSync(home);
    writeFileSync(join(home, 'package.json'), '{ "private": true, "type": "module" }');
    await run(home, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', await locate());
  }, INSTALL_MS);

  it('plans with the MiniZinc models alone', async () => {
    const output = await vmshift('plan', example('swap.yaml'), '--engine=minizinc', '--format=json', '--time-limit=2m');
    expect(JSON.parse(output)).toMatchObject({ status: 'optimal', cost: 370, foundBy: 'schedule-model' });
  });

  it('simulates', async () => {
    const jobs = [1, 2].map((job) => `${job} 0 -1 600 2 -1 -1 2 600 -1 1 1 1 1 1 1 -1 -1\n`);
    writeFileSync(join(home, 'two.swf'), jobs.join(''));
    const output = await vmshift('simulate', '--swf=two.swf', '--hosts=2', '--policy=entropy', '--format=json');
    expect(JSON.parse(output).jobs).toMatchObject({ completed: 2, skipped: 0 });
  });

  it.runIf(name === 'npm pack')('reruns a published experiment', async () => {
    mkdirSync(join(home, 'day'));
    for (const vm of ['a', 'b', 'c', 'd']) writeFileSync(join(home, 'day', vm), '10\n90\n20\n');
    expect(await vmshift('experiment', 'planetlab', 'day')).toMatch(/4 VMs on 800 hosts[^]*thr-mmt[^]*consolidate/);
    expect(await vmshift('experiment', 'planetlab-balance', 'day')).toMatch(/4 VMs on 400 hosts[^]*repair[^]*balance/);
  });

  it('bears the script that npm runs when a project links to it', async () => {
    await expect(run(join(home, 'node_modules/vmshift'), 'npm', 'run', '--silent', 'prepare')).resolves.toBe('');
  });

  it('is a library with types', async () => {
    const script = `import { readProblemFile } from 'vmshift';
      console.log((await readProblemFile(process.argv[1])).cluster.vms[0].name);`;
    expect(await run(home, process.execPath, '--input-type=module', '-e', script, example('swap.yaml'))).toBe('a\n');
    expect(existsSync(join(home, 'node_modules/vmshift/dist/src/index.d.ts'))).toBe(true);
  });

  const tool = (program, ...args) => run(home, resolve('node_modules/.bin', program), ...args);
  const checkTypes = (file) => {
    const types = ['--typeRoots', resolve('node_modules/@types'), '--types', 'node', '--skipLibCheck'];
    return tool('tsc', '--noEmit', '--strict', '--module', 'nodenext', '--allowImportingTsExtensions', ...types, file);
  };

  describe.runIf(name === 'npm pack')('with a rule of its own, as a package', () => {
    const own = join(home, 'node_modules/vmshift-licensed');
    const clusterFile = (vcpus) => {
      const text = readFileSync(join(home, example('rule/cluster.yaml')), 'utf8');
      const path = join(home, `licensed-${vcpus}.yaml`);
      writeFileSync(path, text.replace('./licensed.ts', 'vmshift-licensed').replace('vcpus: 6', `vcpus: ${vcpus}`));
      return path;
    };

    beforeAll(() => {
      cpSync(join(home, example('rule')), join(home, 'rule'), { recursive: true });
      cpSync(join(home, 'rule/licensed.ts'), join(own, 'licensed.ts'));
      writeFileSync(
        join(own, 'package.json'),
        '{ "name": "vmshift-licensed", "type": "module", "exports": "./licensed.ts" }',
      );
    });

    it('checks its types, and passes the test kit', async () => {
      await checkTypes('rule/contract.ts');
      expect(await tool('tsx', '--test-reporter=tap', 'rule/contract.ts')).toMatch(/# pass 5\n# fail 0/);
    });

    it.each(['search', 'minizinc'])('is kept by the %s engine', async (engine) => {
      const output = await vmshift('plan', clusterFile(6), `--engine=${engine}`, '--format=json', '--time-limit=2m');
      expect(JSON.parse(output).actions).toMatchObject([{ vm: 'db-2', to: 'n2' }]);
    });

    it('is named in an explanation', async () => {
      await expect(vmshift('plan', clusterFile(3), '--time-limit=2m')).rejects.toMatchObject({
        code: 3,
        stderr: expect.stringContaining('Smallest conflict: licensed-for(db-1, db-2; ledger; 3)'),
      });
    });
  });

  describe.runIf(name === 'npm pack')('with a back end of its own, as a package', () => {
    const own = join(home, 'node_modules/vmshift-folders');
    const config = join(home, 'vmshift.yaml');

    beforeAll(() => {
      cpSync(join(home, example('backend')), join(home, 'mine'), { recursive: true });
      cpSync(join(home, 'mine/folders.ts'), join(own, 'folders.ts'));
      writeFileSync(
        join(own, 'package.json'),
        '{ "name": "vmshift-folders", "type": "module", "exports": "./folders.ts" }',
      );
      writeFileSync(
        config,
        'driver: vmshift-folders\nsettings: { root: mine/hosts }\nhosts: [a, b]\nservice: { mode: auto }\nloop: { interval: 200ms }\n',
      );
    });

    it('checks its types, and passes the contract suite', async () => {
      await checkTypes('mine/contract.ts');
      expect(await tool('tsx', '--test-reporter=tap', 'mine/contract.ts')).toMatch(/# pass 15\n# fail 0/);
    });

    it('drains a host', async () => {
      expect(await vmshift('drain', 'a', '--config', config, '--yes')).toContain('a is safe to reboot');
      expect(readdirSync(join(home, 'mine/hosts/b')).sort()).toEqual(['batch.json', 'web.json']);
    });

    it('runs a job to its end under a controller', async () => {
      const main = join(home, 'node_modules/vmshift/dist/src/cli/main.js');
      const { call, untilJob } = await serve(['--config', config, '--state', join(home, 'state')], { main });
      expect((await call('POST', '/jobs', { name: 'nightly', vms: ['batch'] })).status).toBe(201);
      await untilJob('nightly', 'running');
      const file = ['a', 'b'].map((host) => join(home, 'mine/hosts', host, 'batch.json')).find(existsSync)!;
      writeFileSync(file, readFileSync(file, 'utf8').replace('"running"', '"waiting","stoppedBy":"guest"'));
      expect(await untilJob('nightly', 'terminated')).toMatchObject({ outcome: 'completed' });
    });
  });
});
