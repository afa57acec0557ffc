import { appendFileSync, existsSync, readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createHost, GB, MB } from 'allot';
import { loadConfig } from 'allot/node';
import { expect, test } from 'vitest';
import { MOST_OF_A_PROCESS, recall, rememberIn } from '../../src/history/remember.ts';
import { folderWith, holding } from '../support/cli.ts';

const hostIn = (dir, options = {}) => createHost({ plugins: [rememberIn(dir)], ...options });
const record = (host, name) => host.run({ name }, () => ({ usage: { peakRss: MB } }));
const namesIn = (dir) => recall(dir, expect.unreachable).map(({ process }) => process);

test('hosts that overlap lose no record, and leave one file', async () => {
  const { dir } = folderWith();
  const [a, b] = [await hostIn(dir), await hostIn(dir)];
  await record(a, 'a1');
  await record(b, 'b1');
  await a.close();
  await record(b, 'b2');
  expect(namesIn(dir).sort()).toEqual(['a1', 'b1', 'b2']);
  await b.close();
  expect(namesIn(dir).sort()).toEqual(['a1', 'b1', 'b2']);
  expect(readdirSync(dir)).toHaveLength(1);
});

test('a busy process is bounded, and does not push out a rare one', async () => {
  const { dir, read } = folderWith();
  const host = await hostIn(dir);
  await record(host, 'rare');
  for (let i = 0; i < MOST_OF_A_PROCESS + 50; i++) await record(host, 'busy');
  await host.close();
  expect(read(readdirSync(dir)[0]).trim().split('\n')).toHaveLength(MOST_OF_A_PROCESS + 1);
  expect(namesIn(dir)).toContain('rare');
});

test("a crashed run's records are read past its torn line, and merged once idle", async () => {
  const { dir } = folderWith();
  await record(await hostIn(dir), 'crashed');
  const file = join(dir, readdirSync(dir)[0]);
  appendFileSync(file, '{"id":"to');
  expect(namesIn(dir)).toEqual(['crashed']);
  utimesSync(file, 1, 1);
  await (await hostIn(dir)).close();
  expect([existsSync(file), namesIn(dir)]).toEqual([false, ['crashed']]);
});

test('damaged lines and later versions are warned of, and other files are left alone', async () => {
  const { dir } = folderWith({ 'v1-a.jsonl': '{"id":1}\n', 'v2-a.jsonl': '?', 'notes.txt': '' });
  const warnings = [];
  expect(recall(dir, (message) => warnings.push(message))).toEqual([]);
  expect(warnings.join()).toMatch(/later release.*v1-a.jsonl:1: this is not a record/);
  await (await hostIn(dir, { warn() {} })).close();
  expect(readdirSync(dir)).toEqual(['notes.txt', 'v2-a.jsonl']);
});

test('a file in place of the folder is refused by name', () => {
  const { dir } = folderWith({ taken: '' });
  expect(() => namesIn(join(dir, 'taken'))).toThrow(/taken: cannot be used to remember/);
});

test('a loaded config remembers beside itself, but not when simulated', async () => {
  const { dir } = folderWith({ 'c.yaml': 'remember: kept' });
  for (const simulated of [true, false]) {
    expect(existsSync(join(dir, 'kept'))).toBe(false);
    const host = await createHost({ ...(await loadConfig(join(dir, 'c.yaml'))), simulated });
    await record(host, 'a');
    await host.close();
  }
  expect((await loadConfig(join(dir, 'c.yaml'))).history).toMatchObject([{ process: 'a' }]);
});

test('runs at once all add to the folder, from which preview then learns', async () => {
  const { dir, allot } = folderWith();
  const tasks = ['x', 'y'].map((tag) => ({
    name: 'a',
    tag,
    command: holding(20),
    inputSize: '1 GB',
  }));
  writeFileSync(join(dir, 'j.json'), JSON.stringify({ tasks }));
  const runs = [1, 2, 3].map((n) => allot('run', 'j.json', '--dir', `r${n}`, '--remember', 'kept'));
  expect((await Promise.all(runs)).map(({ code }) => code)).toEqual([0, 0, 0]);
  const flags = ['--plugin', 'learn', '--remember', 'kept', '--memory', '8GB', '--json'];
  expect((await allot('preview', '--name', 'a', ...flags)).json[0].memory).toBeLessThan(4 * GB);
  expect(namesIn(join(dir, 'kept'))).toHaveLength(6);
});
