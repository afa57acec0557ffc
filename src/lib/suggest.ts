import { closest, distance } from 'fastest-levenshtein';

const MOST_LISTED = 24;

/** What other schedulers call things. */
const SYNONYMS = new Map(
  Object.entries({
    gpu: 'accelerator',
    gpus: 'accelerator',
    cores: 'cpus',
    mem: 'memory',
    walltime: 'time',
    partition: 'queue',
    script: 'command',
  }),
);

/** The one of `words` that `word` is probably a slip for. There must be at least one. */
export function meantBy(word: string, words: readonly string[]): string | undefined {
  const typed = word.toLowerCase();
  const meant = SYNONYMS.get(typed);
  const nearest =
    words.find((other) => other.toLowerCase() === typed || other === meant) ??
    closest(typed, words);
  const letters = (text: string): string => text.toLowerCase().split('').sort().join('');
  const isNear = distance(typed, nearest.toLowerCase()) <= Math.max(1, word.length / 3);
  return isNear || nearest === meant || letters(typed) === letters(nearest) ? nearest : undefined;
}

/** A sentence that offers the known word closest to `word`, or else lists the known words. */
export function suggest(word: string, known: Iterable<string>): string {
  const words = [...known];
  if (words.length === 0) return 'There are none.';
  const meant = meantBy(word, words);
  if (meant !== undefined) return `Did you mean "${meant}"?`;
  const more = words.length > MOST_LISTED ? ', …' : '';
  return `Known: ${words.slice(0, MOST_LISTED).join(', ')}${more}.`;
}
