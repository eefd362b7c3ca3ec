import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const PACKAGE_ROOT = dirname(createRequire(import.meta.url).resolve('vmshift/package.json'));

/** A page's script and styles, as `npm run build` bundled them from the entry at `source`, which has no extension. */
export async function readBundle(source: string): Promise<{ script: string; styles: string }> {
  const read = (extension: string): Promise<string> => readFile(join(PACKAGE_ROOT, 'dist', source + extension), 'utf8');
  const [script, styles] = await Promise.all([read('.js'), read('.css')]);
  return { script, styles };
}
