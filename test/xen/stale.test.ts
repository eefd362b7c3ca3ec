import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { fileOf } from '../../drivers/xen/layout.ts';
import { dropSpareDefinition } from '../../drivers/xen/records.ts';
import { listAsStale, removeStaleFiles } from '../../drivers/xen/stale.ts';

/** Three hosts, each a directory, and the VM `web`, which is shut off. */
function threeHosts() {
  const root = mkdtempSync(join(tmpdir(), 'vmshift-stale-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const chore = async (_, script) => (execFileSync('sh', ['-c', `sync() { :; }; ${script.text}`]), { ok: true });
  const hosts = ['x1', 'x2', 'x3'].map((name): any => {
    const images = join(root, name);
    mkdirSync(images);
    return { name, chore, layout: { images }, file: { host: name, path: join(images, 'web.cfg'), sum: 'same' } };
  });
  const surveyOf = ({ file, layout }) => {
    const list = fileOf(layout.images, 'web', 'stale');
    const stale = new Map(existsSync(list) ? [['web', JSON.parse(readFileSync(list, 'utf8'))]] : []);
    return { domains: [], definitions: existsSync(file.path) ? [file] : [], stale };
  };
  const look = (...answering): any => ({
    cluster: { vms: [{ name: 'web', state: 'waiting' }] },
    surveys: new Map(answering.map((host) => [host.name, surveyOf(host)])),
  });
  const pool: any = { hosts: new Map(hosts.map((host) => [host.name, host])) };
  return {
    hosts,
    look,
    define: (...some) => some.forEach(({ file }) => writeFileSync(file.path, 'name = "web"')),
    list: (holder, ...dead) =>
      chore(
        '',
        listAsStale(
          holder,
          'web',
          dead.map(({ file }) => file),
        ),
      ),
    tidy: (...answering) => removeStaleFiles(pool, look(...answering), 'web'),
    defining: () => hosts.filter(({ file }) => existsSync(file.path)).map(({ name }) => name),
  };
}

it('keeps the file of a VM that has gone back to one returned host while another is still dead', async () => {
  const { hosts, define, list, tidy, defining } = threeHosts();
  const [x1, x2, x3] = hosts;
  define(x1, x2, x3);
  await list(x3, x1, x2);
  await tidy(x1, x3);
  expect(defining()).toEqual(['x2', 'x3']);

  define(x1);
  rmSync(x3.file.path);
  await tidy(x1, x3);
  expect(defining()).toEqual(['x1', 'x2']);
  await tidy(x1, x2, x3);
  expect(defining()).toEqual(['x1']);
});

it('keeps one file when the dead host returns during a restart that fails', async () => {
  const { hosts, look, define, list, tidy, defining } = threeHosts();
  const [from, to] = hosts;
  define(from, to);
  await list(to, from);
  await dropSpareDefinition({ from, to, original: from.file.path, copy: to.file.path }, look(from, to), 'web');
  await tidy(from, to);
  expect(defining()).toEqual(['x2']);
});
