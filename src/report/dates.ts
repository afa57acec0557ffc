/** Writes a date with its zone, the same in the page's text and in its script. */
export function dateFormat(timeZone: string, seconds?: '2-digit'): Intl.DateTimeFormat {
  return new Intl.DateTimeFormat('en-GB', {
    day: 'numeric',
    month: 'short',
    year: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
    second: seconds,
    timeZone,
    timeZoneName: 'short',
  });
}
