// Writes the JSON Schemas that the package ships. Run it after the compiler.
import { mkdirSync, writeFileSync } from 'node:fs';

const load = (name) => import(new URL(`../dist/src/cli/commands/schema/${name}.js`, import.meta.url).href);
const [{ FILE_KINDS }, { schemaText }] = await Promise.all([load('schema'), load('file-schemas')]);
const folder = new URL('../dist/schemas/', import.meta.url);
mkdirSync(folder, { recursive: true });
for (const kind of FILE_KINDS) writeFileSync(new URL(`${kind}.json`, folder), schemaText(kind));
