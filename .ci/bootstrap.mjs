// Runs before the npm scripts that need dependencies and a build, so that they work in a fresh clone.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const root = new URL('../', import.meta.url);
const readJson = (path) => JSON.parse(readFileSync(new URL(path, root), 'utf8'));

// `npm link vmshift` runs this in the installed package, which is built already and has no sources.
if (!existsSync(new URL('src', root))) process.exit(0);

function npm(...args) {
  // Standard output is left to the script that the user asked for.
  const { status } = spawnSync(process.execPath, [process.env.npm_execpath, ...args], { cwd: root, stdio: [0, 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

const { packages } = readJson('package-lock.json');
const isCurrent = ([path, { version, optional }]) =>
  path === '' ||
  (existsSync(new URL(`${path}/package.json`, root)) ? readJson(`${path}/package.json`).version === version : optional);

if (!Object.entries(packages).every(isCurrent)) {
  console.error('Installing dependencies...');
  // The outer command's own options, as in `npm install -g .` or `npm pack --dry-run`, would be inherited.
  npm(
    'install',
    '--global=false',
    '--dry-run=false',
    '--include=dev',
    '--ignore-scripts',
    '--no-save',
    '--no-audit',
    '--no-fund',
    '--loglevel=error',
  );
}
npm('run', '--silent', 'build');
