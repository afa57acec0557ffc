// Calls to the test's own API server.
import { once } from 'node:events';
import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/** Calls `check` until it does not throw. The benchmark uses this too, so it is not vitest's. */
export async function retrying(check, timeout = 120_000) {
  for (const deadline = Date.now() + timeout; ; await sleep(100))
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
}

export function clientFor(server, ca, token) {
  const agent = new Agent({ keepAlive: true, ca });
  async function open(method, path, body, signal) {
    const type = method === 'PATCH' ? 'merge-patch+json' : 'json';
    const text = body ? JSON.stringify(body) : '';
    const headers = {
      authorization: `Bearer ${token}`,
      'content-type': `application/${type}`,
      'content-length': Buffer.byteLength(text),
    };
    const sent = request(server + path, { method, agent, headers, signal }).end(text);
    const [response] = await once(
      sent.on('error', () => {}),
      'response',
    );
    if (response.statusCode < 300) return response;
    const { message } = await json(response);
    throw Object.assign(new Error(`${method} ${path}: ${message}`), { code: response.statusCode });
  }
  return {
    open,
    call: async (method, path, body) => json(await open(method, path, body)),

    /** Tells of every object, and then of each change, until `signal` fires. */
    async watch(path, onChange, signal) {
      while (!signal.aborted)
        try {
          const input = await open('GET', `${path}?watch=true`, undefined, signal);
          for await (const line of createInterface({ input })) {
            const { type, object } = JSON.parse(line);
            if (type !== 'ERROR') onChange(object, type === 'DELETED');
          }
        } catch {
          await sleep(200);
        }
    },
  };
}
