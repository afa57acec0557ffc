import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { freePorts } from '../support/ports.js';

/** A real Redis on loopback, which keeps what it was told across `kill` and `start`. */
export async function startRedis() {
  const dir = mkdtempSync(join(tmpdir(), 'allot-redis-'));
  const [port] = await freePorts(1);
  let server;
  const start = async () => {
    const args = ['--bind', '127.0.0.1', '--port', port, '--dir', dir, '--appendonly', 'yes'];
    server = spawn('redis-server', args.map(String), { stdio: ['ignore', 'pipe', 'inherit'] });
    await once(server, 'spawn');
    for await (const line of createInterface(server.stdout))
      if (line.includes('Ready to accept connections')) return void server.stdout.resume();
    throw new Error('redis-server did not start.');
  };
  const kill = async () => {
    server.kill('SIGKILL');
    await once(server, 'exit');
  };
  await start();
  return {
    port,
    connection: { host: '127.0.0.1', port, retryStrategy: () => 100 },
    start,
    kill,
    stop: () => kill().then(() => rmSync(dir, { recursive: true })),
  };
}
