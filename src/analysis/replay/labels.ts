// Nextflow's traces have no labels, so a file gives them: process patterns, each with its labels.
import { z } from 'zod';
import type { Source } from '../../formats/document.ts';
import { select, selectable } from '../../plugin/selectors.ts';
import { listOf, parse, word } from '../../model/schema.ts';

/** The labels of each process for which they are known, even if they are none. */
export type Labels = ReadonlyMap<string, readonly string[]>;

const patternsSchema = z.record(
  selectable({}).shape.withName.unwrap().keyType,
  listOf(word).nullable(),
);

/** The patterns are those of `withName`, and so is their precedence. One left blank gives nothing. */
export function labelsFrom(
  { value, complain }: Source,
  processes: readonly string[],
  warn: (message: string) => void,
): Labels {
  const patterns = Object.entries(parse(patternsSchema, value, complain));
  const withName = Object.fromEntries(
    patterns.map(([pattern, labels]) => [pattern, { labels: labels ?? undefined }]),
  );
  const labelsOf = (name: string, blocks = withName): string[] | undefined =>
    select<{ labels?: string[]; withName: typeof withName }>({ withName: blocks }, { name }).labels;

  for (const [pattern] of patterns) {
    if (!processes.some((name) => labelsOf(name, { [pattern]: { labels: [] } })))
      warn(complain('matches no process of the trace.', [pattern]).message);
  }
  return new Map(
    processes.flatMap((name) => {
      const labels = labelsOf(name);
      return labels ? [[name, labels] as const] : [];
    }),
  );
}
