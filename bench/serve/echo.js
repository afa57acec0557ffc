// The least that a server can do: it parses each line, and answers with the attempt that it was given.
import { createInterface } from 'node:readline';

createInterface(process.stdin).on('line', (line) => {
  const { id, params } = JSON.parse(line);
  process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', id, result: params })}\n`);
});
