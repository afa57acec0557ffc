import { closest, distance } from 'fastest-levenshtein';

const MOST_LISTED = 24;

/** A sentence that offers the known word closest to `word`, or else lists the known words. */
export function suggest(word: string, known: Iterable<string>): string {
  const words = [...known];
  if (words.length === 0) return 'There are none.';
  const typed = word.toLowerCase();
  const nearest = words.find((other) => other.toLowerCase() === typed) ?? closest(typed, words);
  if (distance(typed, nearest.toLowerCase()) <= Math.max(2, word.length / 3)) {
    return `Did you mean "${nearest}"?`;
  }
  const more = words.length > MOST_LISTED ? ', …' : '';
  return `Known: ${words.slice(0, MOST_LISTED).join(', ')}${more}.`;
}
