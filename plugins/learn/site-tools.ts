// The tables of tools that a user adds: in the options, or in files that `allot tools` wrote.
import { z } from 'zod';
import { type Tool, toolOf, toolTableSchema } from './tools.ts';

/** `learn` also runs in a browser, so it imports no module of Node's. */
function readTable(given: unknown, context: z.RefinementCtx): unknown {
  if (typeof given !== 'string') return given;
  try {
    const text = process.getBuiltinModule('node:fs').readFileSync(given);
    return JSON.parse(new TextDecoder().decode(text));
  } catch (error) {
    const message = `cannot read ${given}: ${(error as Error).message}. Name a file that "allot tools" wrote.`;
    context.addIssue({ code: 'custom', message });
    return z.NEVER;
  }
}

export const siteToolsSchema = z
  .union([z.string(), z.record(z.string(), z.unknown())], {
    error: 'must be a file, or a table of tools.',
  })
  .transform(readTable)
  .pipe(toolTableSchema);

export function byTool(table: Readonly<Record<string, Tool>> = {}): Map<string, Tool> {
  return new Map(Object.entries(table).map(([name, tool]) => [toolOf(name), tool]));
}
