// Bundles the two pages, so that their libraries are needed only to build.
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

await build({
  absWorkingDir: fileURLToPath(new URL('..', import.meta.url)),
  entryPoints: ['src/formats/report/browser/report.tsx', 'src/service/web/page.tsx'],
  outbase: '.',
  outdir: 'dist',
  bundle: true,
  minify: true,
  target: 'es2022',
  define: { 'process.env.NODE_ENV': '"production"' },
  logLevel: 'warning',
});
