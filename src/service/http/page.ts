import type { FastifyInstance } from 'fastify';
import { readBundle } from '../../formats/bundles.ts';

const HTML = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>vmshift</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="page.css">
<noscript>This page needs JavaScript.</noscript>
<div id="page"></div>
<script src="page.js"></script>
</html>
`;

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; img-src data:; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-cache',
};

/** The page's own files hold nothing of the cluster, so they need no token. All it shows comes from the API. */
export function servePage(app: FastifyInstance): void {
  let bundle: ReturnType<typeof readBundle> | undefined;
  const files = {
    '/': ['text/html', async () => HTML],
    '/page.js': ['text/javascript', async () => (await (bundle ??= readBundle('src/service/web/page'))).script],
    '/page.css': ['text/css', async () => (await (bundle ??= readBundle('src/service/web/page'))).styles],
  } as const;
  for (const [path, [type, read]] of Object.entries(files)) {
    app.get(path, async (_, reply) =>
      reply
        .headers(HEADERS)
        .type(`${type}; charset=utf-8`)
        .send(await read()),
    );
  }
}
