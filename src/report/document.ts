// What every page has around its body. A page loads nothing, and runs no script but its own.
import { createHash } from 'node:crypto';
import { STYLE } from './assets.generated.ts';
import { Markup, markup } from './markup.ts';

/** How every report begins. */
export const SIGNATURE = '<!doctype html>\n<html lang="en" data-generator="allot">';

export function documentOf(title: string, body: Markup, script?: string): string {
  const digest = script && createHash('sha256').update(script).digest('base64');
  const scripts = digest ? `; script-src 'sha256-${digest}'` : '';
  return markup`${new Markup(SIGNATURE)}
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'${scripts}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · allot report</title>
<link rel="icon" href="data:,">
<style>${new Markup(STYLE)}</style>
</head>
<body>
${body}${script && markup`\n<script>${new Markup(script)}</script>`}
</body>
</html>
`.text;
}
