// Where a task may run, and where it would rather.
import { z } from 'zod';
import { listIn } from '../lib/list-in.ts';
import { apart, listOf, word } from './schema.ts';
import { requiresSchema, type Term } from './terms.ts';

/** In the order of the core's `Strategy`. */
export const STRATEGIES = ['first', 'pack', 'spread', 'tight'] as const;

/** How to choose among nodes that fit: the first, the fullest, the emptiest, or the one that strands least. */
export type Strategy = (typeof STRATEGIES)[number];

/** Lists of terms, best first. */
export type Preferences = readonly (readonly Term[])[];

type Terms = Term | readonly Term[];

/** A queue, or several of which any will do: as a list, or between commas. Text stays as it was written. */
export const queueSchema = listOf(word)
  .transform((names) => names.join())
  .refine((queue) => listIn(queue).length > 0, 'must name a queue.');

/** What a task and a patch may say of its place. */
export const placementFields = {
  /** Terms that each of its nodes must meet. Those of the task and of every patch all hold. */
  requires: (apart(requiresSchema) as z.ZodType<readonly Term[], Terms>).optional(),
  /** Lists of terms, best first. It goes where the first that has room says, or else anywhere. */
  prefers: (
    apart(listOf(requiresSchema)) as z.ZodType<Preferences, Term | readonly Terms[]>
  ).optional(),
  /** Names of nodes to keep off, as long as others that are up could hold it. The last matter most. */
  avoids: (listOf(word) as z.ZodType<readonly string[], string | readonly string[]>).optional(),
  /** As on the host, for this attempt. */
  strategy: z.enum(STRATEGIES).optional(),
};

export function joinRequirements(earlier: readonly Term[] = [], later: readonly Term[]): Term[] {
  return withoutRepeats([...earlier, ...later]);
}

/** The later preferences matter most. Under each of them, and failing all, the earlier ones still count. */
export function joinPreferences(earlier: Preferences = [], later: Preferences): Preferences {
  const both = later.flatMap((terms) => [
    ...earlier.map((others) => joinRequirements(terms, others)),
    terms,
  ]);
  return withoutRepeats([...both, ...earlier]);
}

/** A node that is named again takes the later place. */
export function joinAvoided(earlier: readonly string[] = [], later: readonly string[]): string[] {
  return [...new Set([...earlier, ...later].reverse())].reverse();
}

/** The nodes of `avoids` to try to keep off, best first: all, then the later half, and so on to the last. */
export function waysToAvoid(nodes: readonly string[]): string[][] {
  if (nodes.length === 0) return [];
  return [[...nodes], ...waysToAvoid(nodes.slice(Math.ceil(nodes.length / 2)))];
}

function withoutRepeats<Item>(items: readonly Item[]): Item[] {
  if (items.length < 2) return [...items];
  return [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
}
