import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { openBackend } from '../../src/config/backend.ts';
import { readConfig } from '../../src/config/read.ts';
import { runCli } from '../support/cli.ts';
import { scratchFolder } from '../support/scratch.ts';

const { folder, write } = scratchFolder();
cpSync('examples/backend', folder, { recursive: true });

const plugin = (name: string, definition: string) =>
  write(name, `import { defineBackend } from 'vmshift/backend';\nexport default defineBackend(${definition});`);

describe('a back end in a file', () => {
  it('gets its own settings and the common ones, where vmshift is not installed', async () => {
    const text = `driver: ./folders.ts
settings: { root: hosts }
reserve: { memory: 1GiB }
hosts: [a, { name: b, labels: { rack: r2 }, settings: { ram: 4GiB } }, gone]
vms: [{ name: web, job: shop }]`;
    const { hosts, vms } = JSON.parse(
      (await runCli(['snapshot', '--format=json', '--config', write('good.yaml', text)])).stdout,
    );
    expect(hosts).toMatchObject([
      { memory: '15GiB' },
      { memory: '3GiB', labels: { rack: 'r2' } },
      { state: 'unreachable' },
    ]);
    expect(vms[0]).toMatchObject({ name: 'web', job: 'shop', host: 'a' });
  });

  plugin('throws.ts', `{ name: 'throws', open() { throw new TypeError('no socket'); } }`);
  plugin('half.ts', `{ name: 'half', open: () => ({ monitor: {} }) }`);
  write('empty.mjs', 'export const x = 1;');
  write('broken.ts', 'export default {');
  it.each([
    ['driver: libvrit', /:2:1: driver: unknown driver "libvrit"; did you mean "libvirt"\?/],
    ['driver: ./none.ts', /:2:1: driver: back end .\/none.ts: there is no such file/],
    ['driver: ./broken.ts', /back end .\/broken.ts cannot be loaded: /],
    ['driver: ./empty.mjs', /must have as its default export defineBackend/],
    ['driver: ./throws.ts', /back end throws cannot be opened: TypeError: no socket \(.*throws.ts:2\)/],
    ['driver: ./half.ts', /back end half: open must return/],
    ['driver: ./folders.ts', /settings: "root" is missing/],
    ['driver: ./folders.ts\nsettings: { root: hosts, rot: 1 }', /:3:26: settings.rot: unknown key "rot"/],
    ['driver: xen\nsettings: { root: hosts }', /:3:1: settings: only a driver that is loaded from a file/],
  ])('is refused, with the cause, as %j', async (text, cause) => {
    const opening = readConfig(write('bad.yaml', `hosts: [a]\n${text}`)).then(openBackend);
    await expect(opening).rejects.toMatchObject({ name: 'InputError', message: expect.stringMatching(cause) });
  });

  it.each([
    ['throws', "throw new Error('oops');", 'back end least threw Error: oops'],
    ['returns nothing', '', 'back end least returned neither DONE nor a failure'],
  ])('fails an operation in which its driver %s, and is named', async (how, body, message) => {
    const sub = `driver ${how}`;
    const cluster = {
      hosts: ['a', 'b'].map((name) => ({ name, state: 'online', cpu: 4, memoryMiB: 4096 })),
      vms: [{ name: 'web', state: 'running', host: 'a', vcpus: 1, cpu: 1, memoryMiB: 512 }],
    };
    const parts = `{ monitor: { observe: async () => (${JSON.stringify(cluster)}) }, driver: { execute() { ${body} } } }`;
    mkdirSync(join(folder, sub));
    plugin(`${sub}/least.ts`, `{ name: 'least', open: () => (${parts}) }`);
    const backend = await openBackend(await readConfig(write(`${sub}/c.yaml`, 'driver: least.ts\nhosts: [a, b]')));
    const move = { kind: 'migrate', vm: 'web', from: 'a', to: 'b' } as const;
    expect(await backend.driver.execute(move, new AbortController())).toMatchObject({
      ok: false,
      message: expect.stringContaining(message),
    });
    expect(await backend.contents('a')).toBeUndefined();
    expect(await backend.diagnose()).toMatchObject([{ severity: 'ok' }, { severity: 'ok' }]);
    await backend.close();
  });
});
