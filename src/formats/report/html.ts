import { createHash } from 'node:crypto';
import { readBundle } from '../bundles.ts';
import type { Report } from './data.ts';

/** One page that needs no other file. Its policy lets it run its own script, and fetch nothing. */
export async function reportHtml(report: Report): Promise<string> {
  const { script, styles } = await readBundle('src/formats/report/browser/report');
  const digest = createHash('sha256').update(script).digest('base64');
  // Users' text is only in the data, where no `<` is left to end the element or open a comment.
  const data = JSON.stringify(report).replaceAll('<', '\\u003c');
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-${digest}'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>vmshift report</title>
<link rel="icon" href="data:,">
<style>${styles}</style>
<noscript>This report needs JavaScript.</noscript>
<div id="page"></div>
<script type="application/json" id="report">${data}</script>
<!-- Includes Apache ECharts (Apache-2.0, The Apache Software Foundation), ZRender (BSD-3-Clause, Baidu Inc.) and Preact (MIT, Jason Miller). -->
<script>${script}</script>
</html>
`;
}
