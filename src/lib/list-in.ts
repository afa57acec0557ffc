/** The items between commas, without the spaces around them. */
export function listIn(text = ''): string[] {
  return text.split(',').flatMap((item) => item.trim() || []);
}
