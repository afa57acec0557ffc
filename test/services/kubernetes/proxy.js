// Stands between allot and the test's API server, to count requests and to spoil them.
import { once } from 'node:events';
import { Agent, createServer, request as send } from 'node:https';
import { pipeline } from 'node:stream';

/** A request in the words of a role, such as `watch pods`. */
function rightFor({ method, url }) {
  const { pathname, searchParams } = new URL(url, 'https://127.0.0.1');
  const [resource, name, part] = pathname.replace(/^.*\/v1\/(namespaces\/[^/]+\/)?/, '').split('/');
  const reading = name ? 'get' : searchParams.has('watch') ? 'watch' : 'list';
  const verb = { POST: 'create', GET: reading }[method] ?? method.toLowerCase();
  return `${verb} ${resource}${part ? `/${part}` : ''}`;
}

/** Set `intercept(right, response, request)` to answer a request in the server's place, or to have its answer lost. */
export async function startProxy({ server: target, tls }) {
  const agent = new Agent({ keepAlive: true, ca: tls.cert });
  const server = createServer(tls, (request, response) => {
    const { method, url, headers } = request;
    const right = rightFor(request);
    proxy.requests.push(right);
    const verdict = proxy.intercept?.(right, response, request);
    if (response.writableEnded) return;
    const sent = send(target + url, { method, headers, agent }, (answer) => {
      if (verdict === 'lose the answer') return void response.destroy();
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, response, () => {});
    });
    request.pipe(sent.on('error', () => response.destroy()));
    response.on('close', () => response.writableFinished || sent.destroy());
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const proxy = {
    url: `https://127.0.0.1:${server.address().port}`,
    requests: [],
    cut: () => server.closeAllConnections(),
    close() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
  return proxy;
}
