import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import yargs from 'yargs';

const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const ENTRIES = Object.keys(exports)
  .filter((path) => exports[path].default)
  .map((path) => path.replace('.', 'vmshift'));

it.each(ENTRIES)('%s can be imported first, and shares its classes and functions with the library', async (entry) => {
  const script = `const first = await import(process.argv[1]);
    const library = await import('vmshift');
    const common = Object.keys(first).filter((name) => name in library);
    console.log(JSON.stringify({ common, copies: common.filter((name) => first[name] !== library[name]) }));`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script, entry]);
  const { common, copies } = JSON.parse(stdout);
  expect(common).not.toEqual([]);
  expect(copies).toEqual([]);
});

it('finds in yargs the private method that the command turns off', () => {
  expect((yargs() as any).getInternalMethods().getUsageInstance().cacheHelpMessage).toBeTypeOf('function');
});
