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

/** A sentence that offers the known word closest to `word`, or else lists the known words. */
export function suggest(word: string, known: Iterable<string>): string {
  const words = [...known];
  if (words.length === 0) return 'There are none.';
  const typed = word.toLowerCase();
  const meant = SYNONYMS.get(typed);
  const nearest =
    words.find((other) => other.toLowerCase() === typed || other === meant) ??
    closest(typed, words);
  const letters = (text: string): string => text.toLowerCase().split('').sort().join('');
  const isNear = distance(typed, nearest.toLowerCase()) <= Math.max(1, word.length / 3);
  if (isNear || nearest === meant || letters(typed) === letters(nearest))
    return `Did you mean "${nearest}"?`;
  const more = words.length > MOST_LISTED ? ', …' : '';
  return `Known: ${words.slice(0, MOST_LISTED).join(', ')}${more}.`;
}
