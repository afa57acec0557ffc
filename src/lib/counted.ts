/** `4 cores`, `1 gpu`. */
export function counted(count: number, noun: string): string {
  if (count === 1 || /[^s]s$|chassis$/.test(noun)) return `${count} ${noun}`;
  return `${count} ${noun}${/(ch|sh|ss|x)$/.test(noun) ? 'es' : 's'}`;
}
