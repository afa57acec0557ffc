import { appendFileSync, readdirSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { deadEndpoint, listen } from '../plugins/endpoint.ts';
import { otlpServer } from '../plugins/otlp-server.ts';
import { towerServer } from '../plugins/tower-server.ts';
import { CLI, folderWith, ROOT, rowsOf } from '../support/cli.ts';
import { rowsIn } from './report-page.ts';

const JOBSPEC = { name: 'demo', tasks: [{ name: 'a', command: 'true', replicas: 3 }] };
const tower = (endpoint, more = {}) => ({
  name: 'tower-export',
  options: { endpoint, accessToken: 'token-of-the-test', ...more },
});
const flag = ({ name, options }) => ['--plugin', `${name}=${JSON.stringify(options)}`];
const otlpAt = (url) => ({ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${url}/v1/traces` });

test('a run outlives a dead endpoint, and export delivers its records afterwards', async () => {
  const { allot, read } = folderWith({ 'job.json': JOBSPEC });
  const dead = flag(tower((await deadEndpoint()).url, { flushTimeout: 300 }));
  const run = await allot('run', 'job.json', '--dir', 'run', ...dead);
  expect(run).toMatchObject({ code: 0, stderr: expect.stringContaining('3 of 3 records did not') });
  expect(await allot('export', 'run', ...dead)).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^error: .*3 of 3 records did not arrive \(connect ECONNREFUSED/),
  });

  const server = await towerServer();
  const posted = [];
  const webhook = await listen((_, body, response) => {
    posted.push(...JSON.parse(body));
    response.end();
  });
  const plugins = [
    tower(server.endpoint),
    { name: 'trace-file', options: { raw: true } },
    { name: join(ROOT, 'examples/plugins/webhook.ts'), options: { url: webhook.url } },
  ];
  expect(await allot('export', 'run', '--plugin', 'tower', ...plugins.flatMap(flag))).toMatchObject(
    {
      code: 0,
      stdout: ['tower-export', 'trace-file', 'webhook']
        .map((one) => `${one} took 3 records.\n`)
        .join(''),
    },
  );
  expect([server.violations, server.tasks.size, posted.length]).toEqual([[], 3, 3]);
  expect(server.calls.at(-1).body.workflow).toMatchObject({ projectName: 'demo', success: true });
  expect(read('trace.txt')).toBe(read('run/trace.tsv'));
});

test('export sends a resumed run as one, a killed one as cancelled, and one exporter past another', async () => {
  const { endpoint, calls, tasks } = await towerServer();
  const { allot, dir, read } = folderWith({
    'job.json': { tasks: [{ name: 'a', command: 'test -e ready' }] },
    'both.json': { plugins: ['trace-file', tower(endpoint)] },
    'trace.txt': 'precious',
  });
  await allot('run', 'job.json', '--dir', 'run');
  appendFileSync(join(dir, 'ready'), '');
  await allot('run', 'job.json', '--dir', 'run', '--resume');
  const journal = join(dir, 'run/journal.jsonl');
  truncateSync(journal, statSync(journal).size - 5);

  expect(await allot('export', 'run', '--config', 'both.json', '--json')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('this run has not ended'),
    json: {
      records: 2,
      exporters: [
        { plugin: 'trace-file', errors: [expect.stringContaining('already exists')] },
        { plugin: 'tower-export', errors: [] },
      ],
    },
  });
  expect([...tasks.values()].map(({ status }) => status)).toEqual(['FAILED', 'COMPLETED']);
  expect([calls.at(-1).body.workflow.success, read('trace.txt')]).toEqual([false, 'precious']);

  const refusals = await Promise.all([
    allot('export', 'run', '--config', 'both.json', '--only', 'trace-fle'),
    allot('export', 'run', '--plugin', 'tower', '--plugin', 'learn'),
    allot('export', 'nowhere'),
  ]);
  expect(refusals).toMatchObject(
    ['Did you mean "trace-file"?', 'no plugin here is an exporter', 'not a run folder'].map(
      (words) => ({
        code: 2,
        stderr: expect.stringContaining(words),
      }),
    ),
  );
});

test('a secret is in no export, trace, journal, report or message', async () => {
  const [towerEnd, otlp] = [await towerServer(), await otlpServer()];
  const { dir, start, read, allot } = folderWith({
    'job.json': {
      tasks: [
        {
          name: 'leak',
          each: 'keys.csv',
          env: { DB_PASSWORD: 'hush-of-the-task' },
          command: 'echo "with $DB_PASSWORD, $MY_TOKEN and $api_key" >&2; exit 1',
        },
        { name: 'after', command: 'true', depends_on: 'leak' },
      ],
    },
    'keys.csv': 'api_key\nhush-of-the-row\n',
    'allot.config.json': {
      plugins: [
        'otel',
        tower(towerEnd.endpoint, { accessToken: 'hush-of-the-option' }),
        { name: 'prometheus', options: { file: 'm.prom' } },
        { name: 'trace-file', options: { file: 'all.jsonl' } },
      ],
    },
  });
  const env = { MY_TOKEN: 'hush-of-the-driver', ...otlpAt(otlp.url) };
  const { stdout, stderr } = await start(['run', 'job.json', '--dir', 'run', '--json'], env).ended;
  const page = (await allot('report', 'run')).stdout;

  const saying = {
    stdout,
    stderr,
    page,
    rows: JSON.stringify(rowsIn(page)),
    tower: JSON.stringify(towerEnd.calls.map(({ body }) => body)),
    otlp: JSON.stringify(otlp.spans),
    journal: read('run/journal.jsonl'),
    lines: read('all.jsonl'),
  };
  for (const text of Object.values(saying))
    expect(text).toContain('with [secure], [secure] and [secure]');
  const all = { ...saying, trace: read('run/trace.tsv'), metrics: read('m.prom') };
  expect(Object.keys(all).filter((key) => all[key].includes('hush'))).toEqual([]);
  expect(rowsOf(all.trace)).toMatchObject([{ name: 'leak ([secure])' }]);
  expect(statSync(join(dir, 'run/journal.jsonl')).mode & 0o077).toBe(0);
});

test('with every exporter in the config, preview, check, replay and --dry-run send and write nothing', async () => {
  const requests = [];
  const { url, port } = await listen((request, _, response) => {
    requests.push(request.url);
    response.end();
  });
  const { dir, start } = folderWith({
    'job.json': JOBSPEC,
    'old.tsv': 'name\tmemory\tpeak_rss\trealtime\na\t2 GB\t1 GB\t1m\n',
    'allot.config.json': {
      // The port is taken, so an attempt to serve on it would be an error.
      plugins: [
        'trace-file',
        'otel',
        tower(url),
        { name: 'prometheus', options: { file: 'm.prom', port } },
      ],
    },
  });
  const before = readdirSync(dir);
  for (const command of ['preview', 'check', 'replay old.tsv', 'run job.json --dry-run']) {
    const { code, stderr } = await start(command.split(' '), otlpAt(url)).ended;
    expect([command, code, stderr]).toEqual([command, 0, expect.not.stringContaining('plugin')]);
  }
  expect([requests, readdirSync(dir)]).toEqual([[], before]);
});

test('export refuses a run that still goes on, which it would send as cancelled', async () => {
  const command = `"$0" "$1" export run --plugin trace-file 2> said; echo $? >> said`;
  const { allot, read } = folderWith({
    'job.json': { tasks: [{ command: ['sh', '-c', command, process.execPath, CLI] }] },
  });
  await allot('run', 'job.json', '--dir', 'run');
  expect(read('said')).toMatch(
    /^error: run: this run is still being driven by process \d+.*\n2\n$/,
  );
});
