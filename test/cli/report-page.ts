import { gunzipSync } from 'node:zlib';

/** The tasks that a report carries for its table and timeline. */
export function rowsIn(page) {
  const [, base64] = /id="rows">([^<]*)</.exec(page);
  return JSON.parse(gunzipSync(Buffer.from(base64, 'base64')).toString());
}
