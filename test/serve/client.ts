import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { CLI, folderWith } from '../support/cli.ts';

/** An exporter that writes only when it is flushed, and takes its time. */
const KEEPER = `
  import { writeFile } from 'node:fs/promises';
  const records = [];
  export default { name: 'keeper', setup: () => ({
    onTrace: (record) => records.push(record),
    onClose: (summary) => writeFile('kept.json', JSON.stringify({ records, summary })),
  }) };`;

/** Starts the built `allot serve` with a config. `messages` is all that it has sent. */
export function serving(config = {}, files = {}, ...flags) {
  const { dir, read } = folderWith({ 'allot.config.json': config, 'keeper.mjs': KEEPER, ...files });
  const args = [CLI, 'serve', '--plugin', './keeper.mjs', ...flags];
  const child = spawn(process.execPath, args, { cwd: dir });
  const exited = Promise.all([once(child, 'close'), text(child.stderr)]);
  child.stdin.on('error', () => {});
  onTestFinished(async () => {
    child.stdin.end();
    await exited;
  });

  const [messages, listeners] = [[], new Map()];
  let rest = '';
  child.stdout.setEncoding('utf8').on('data', (chunk) => {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop();
    for (const message of lines.map((line) => JSON.parse(line))) {
      messages.push(message);
      listeners.get(message.id)?.(message);
    }
  });

  let ids = 0;
  const call = async (method, params) => {
    const id = ++ids;
    child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`);
    const { result, error } = await Promise.race([
      new Promise((resolve) => listeners.set(id, resolve)),
      exited.then(([, stderr]) => ({ error: { message: `serve ended. ${stderr}` } })),
    ]);
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  };
  const ended = async () => {
    const [[code], stderr] = await exited;
    expect(rest).toBe('');
    return { code, stderr, ...JSON.parse(read('kept.json')) };
  };
  return {
    dir,
    child,
    messages,
    call,
    prepare: (task) => call('prepare', { task }),
    ended,
    end: (input) => (child.stdin.end(input), ended()),
  };
}
