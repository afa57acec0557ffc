// The ways in which a registry's text gets out. Each gives the function that stops it.
import { once } from 'node:events';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname } from 'node:path';
import type { Registry } from 'prom-client';

type Stop = () => Promise<void>;

const WRITE_EVERY = 5000;

/** Replaces the file in one step, so that a collector never reads half of it. */
export async function keepFile(
  registry: Registry,
  file: string,
  warn: (message: string) => void,
): Promise<Stop> {
  const draft = `${file}.${process.pid}.tmp`;
  const write = async (): Promise<void> => {
    writeFileSync(draft, await registry.metrics());
    renameSync(draft, file);
  };
  mkdirSync(dirname(file), { recursive: true });
  await write();
  const tick = (): void => void write().catch((error: Error) => warn(error.message));
  const timer = setInterval(tick, WRITE_EVERY).unref();
  return () => {
    clearInterval(timer);
    return write();
  };
}

export async function serve(registry: Registry, host: string, port: number): Promise<Stop> {
  const server = createServer(({ url = '' }, response) => {
    if (url.split('?')[0] !== '/metrics')
      return void response.writeHead(404).end('See /metrics.\n');
    registry.metrics().then(
      (text) => response.writeHead(200, { 'content-type': registry.contentType }).end(text),
      () => response.writeHead(500).end(),
    );
  });
  await once(server.unref().listen(port, host), 'listening').catch((error: Error) => {
    throw new Error(`${error.message}. Choose another port or host.`, { cause: error });
  });
  return async () => {
    const closed = once(server.close(), 'close');
    server.closeAllConnections();
    await closed;
  };
}
