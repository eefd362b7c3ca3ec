import { execFileSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, it } from 'vitest';
import { scratchFolder } from '../support/scratch.ts';

const { folder, write } = scratchFolder();
chmodSync(write('vmshift', `#!/bin/sh\nexec '${process.execPath}' '${resolve('dist/src/cli/main.js')}' "$@"\n`), 0o755);

function complete(...words: string[]) {
  const script = `source <(vmshift completion); COMP_WORDS=(vmshift "$@"); COMP_CWORD=$#
    "$(complete -p vmshift | sed 's/.*-F \\([^ ]*\\).*/\\1/')"; echo "\${COMPREPLY[@]}"`;
  const env = { ...process.env, SHELL: '/bin/bash', PATH: `${folder}:${process.env.PATH}` };
  return execFileSync('bash', ['-c', script, 'bash', ...words], { env, encoding: 'utf8' }).trim();
}

it.each([
  [['sim'], 'simulate'],
  [['plan', '--best'], '--best-effort'],
  [['plan', 'c.yaml', '--objective', 'mi'], 'migrations'],
  [['schema', 'sc'], 'scenario'],
  [['plan', 'exam'], ''],
])('bash completes %j as %j, and leaves files to the shell', (words, expected) =>
  expect(complete(...words)).toBe(expected),
);
