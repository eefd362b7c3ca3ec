// Node takes most of a millisecond to load a module, and a command needs hundreds. So the files that are loaded by their
// paths replace the compiler's, and import a few chunks. Run it after the compiler.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const posix = (path) => path.replaceAll('\\', '/');
const CHUNKS = 'src/chunks';

/** They are built together, so that a thread has one copy of each module, whichever of them a plug-in imports. */
const ENTRY_POINT = /^src\/(index|cli\/(main|demo)|plugin\/\w+\/index|.*worker)\.ts$|^scheduling-policies\/.*\.ts$/;
const entryPoints = ['src', 'scheduling-policies']
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => posix(`${folder}/${file}`)))
  .filter((file) => ENTRY_POINT.test(file));

/** Nearly every command loads the first three, and the last must see the same zod. Other libraries stay outside. */
const BUNDLED = ['js-yaml', 'yargs', 'zod', 'zod-openapi'];
const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const external = Object.keys(dependencies).filter((name) => !BUNDLED.includes(name));

/** Each is one chunk, with all that it imports and that no earlier one has. */
const GROUPS = {
  // All that comes before `plan` can begin to read its file.
  options: /\/src\/cli\/(terminal|commands\/(plan\/plan|live\/options))\.ts$/,
  problem: /\/src\/(core\/.*|formats\/problem-file|rules\/input\/validate|formats\/btrplace\/write-plan)\.ts$/,
  planner: /\/src\/planner\/plan\.ts$/,
  files: /\/src\/formats\/cluster-file\/read\.ts$/,
  models: /\/src\/planner\/minizinc\/run-models\.ts$/,
  policies: /\/(src\/plugin\/policy|scheduling-policies)\/index\.ts$/,
  backends: /\/src\/plugin\/backend\/index\.ts$/,
  engine: /\/src\/controller\/engine\.ts$/,
  service: /\/src\/service\/(service|http\/routes)\.ts$/,
};

/** A module finds its neighbours from its own URL, so in a chunk it keeps the URL that it has outside. */
const withUrl = (code, path, base) =>
  code.replaceAll('import.meta.url', `new URL('${path}', import.meta.resolve('${base}')).href`);

const ownUrls = {
  name: 'own-urls',
  transform: {
    filter: { id: /\.ts$/, code: 'import.meta.url' },
    handler: (code, id) =>
      withUrl(code, `dist/${posix(relative('.', id)).replace(/ts$/, 'js')}`, 'vmshift/package.json'),
  },
};

/** yargs needs two libraries only to lay out help, and as they load they take 20 ms to set up Unicode's tables. */
const YARGS_SHIM = 'lib/platform-shims/esm.mjs';
const lazyImport = (name, library) => [
  `import ${name} from '${library}'`,
  `const ${name} = (...args) => { const loaded = require('${library}'); return (loaded.default ?? loaded)(...args); }`,
];
const SHIM_EDITS = [
  // Its own `require` would hide the one that the bundler follows.
  ['const require =', 'const ownRequire ='],
  ['\n  require,', '\n  require: ownRequire,'],
  lazyImport('cliui', 'cliui'),
  lazyImport('stringWidth', 'string-width'),
];
const shim = readFileSync(`node_modules/yargs/${YARGS_SHIM}`, 'utf8');
const staleEdit = SHIM_EDITS.find(([before]) => !shim.includes(before));
if (staleEdit) throw new Error(`yargs/${YARGS_SHIM} no longer has "${staleEdit[0].trim()}"; update SHIM_EDITS`);

const lazyLayout = {
  name: 'lazy-layout',
  transform: {
    filter: { id: `**/node_modules/yargs/${YARGS_SHIM}` },
    handler: (code) => SHIM_EDITS.reduce((text, edit) => text.replace(...edit), withUrl(code, YARGS_SHIM, 'yargs')),
  },
};

rmSync(`dist/${CHUNKS}`, { recursive: true, force: true });
const { output } = await build({
  input: Object.fromEntries(entryPoints.map((file) => [file.replace(/\.ts$/, ''), file])),
  platform: 'node',
  external: (id) => external.some((name) => id === name || id.startsWith(`${name}/`)),
  plugins: [ownUrls, lazyLayout],
  preserveEntrySignatures: 'strict',
  output: {
    dir: 'dist',
    chunkFileNames: `${CHUNKS}/[name]-[hash].js`,
    comments: false,
    codeSplitting: { groups: Object.entries(GROUPS).map(([name, test]) => ({ name, test })) },
  },
});

const libraries = output.flatMap(({ moduleIds = [] }) =>
  moduleIds.flatMap((id) => /.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(posix(id))?.[0] ?? []),
);
const notices = [...new Set(libraries)].sort().map((folder) => {
  const licence = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  return `${folder.split('node_modules/').at(-1)}\n\n${readFileSync(`${folder}/${licence}`, 'utf8')}`;
});
writeFileSync(`dist/${CHUNKS}/LICENSES.txt`, notices.join('\n\n'));
