import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** A loopback server for one test. `answer` gets the request, its body and the response. */
export async function listen(answer) {
  const server = createServer((request, response) => {
    buffer(request).then(
      (body) => answer(request, body, response),
      () => response.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  onTestFinished(stop);
  const { port } = server.address();
  return { url: `http://127.0.0.1:${port}`, port, stop };
}

/** The address of a server that has just stopped. */
export async function deadEndpoint() {
  const { url, port, stop } = await listen(() => {});
  stop();
  return { url, port };
}
