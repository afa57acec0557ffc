import { gunzipSync } from 'node:zlib';

/** The tasks that a report carries for its table and timeline. */
export function rowsIn(page) {
  const [, base64] = /id="rows">([^<]*)</.exec(page);
  return JSON.parse(gunzipSync(Buffer.from(base64, 'base64')).toString());
}

/** The text of a report that needs no script. */
export const wordsIn = (page) =>
  /<main>.*<\/main>/s
    .exec(page)[0]
    .replace(/<\/?(b|a|small|code|wbr)\b[^>]*>/g, '')
    .replace(/<[^>]*>|\s+/g, ' ')
    .replace(/ +/g, ' ');
