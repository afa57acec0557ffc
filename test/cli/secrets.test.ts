// Plants a made-up secret, each of which has "hush" in it, wherever one can enter. Then searches all that comes out.
import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from '../plugins/endpoint.ts';
import { otlpServer } from '../plugins/otlp-server.ts';
import { towerServer } from '../plugins/tower-server.ts';
import { serving } from '../serve/client.ts';
import { folderWith, ROOT } from '../support/cli.ts';
import { rowsIn } from './report-page.ts';

const SHEET = `sample,api_token,url
liver,hush-cell-1,https://me:hush-url-1@files.example/a?X-Amz-Signature=hush-signed-1
lung,hush-cell-2,https://me:hush-url-2@files.example/b?sv=1&sig=hush-signed-2
`;
const OWN = {
  env: { DB_PASSWORD: 'hush "task" env' },
  annotations: { billing: { apiKey: 'hush-task-annotation' } },
  executorOptions: { cloud: { 'registry-password': 'hush-task-option' } },
};
/** A plain function, which says all that it knows wherever a plugin can say anything. */
const TALKER = `export default (options) => {
  const all = ({ env, annotations, executorOptions, task }) =>
    JSON.stringify([options, env, annotations, executorOptions, task.data, process.env.DRIVER_TOKEN]);
  return [
    { name: 'first', beforeSubmit: () => ({ executorOptions: { cloud: { token: 'hush-replaced' } } }) },
    { name: 'giver', beforeSubmit: () => ({
      env: { ADDED_SECRET: 'hush-plugin-env' },
      annotations: { accessToken: 'hush-plugin-annotation' },
      executorOptions: { cloud: { token: 'hush-plugin-option' } },
    }) },
    { name: 'talker', setup: ({ warn }) => (warn('I have ' + options.password), {
      beforeSubmit(attempt) {
        if (attempt.task.name === 'rejected') return { reject: all(attempt) };
        if (attempt.task.name === 'broken') throw new Error(all(attempt));
        return { priority: 1, reason: all(attempt) };
      },
      onFailure: ({ attempt }) => ({ action: attempt.number > 1 ? 'ignore' : 'retry', reason: all(attempt) }),
    }) },
  ];
};`;
const talker = { name: './talker.mjs', options: { password: 'hush-plugin-setting' } };
const SAY = `env | grep 'hus[h]' | sort | tee /dev/stderr`;

/** Runs commands in a folder, and keeps all that they print. */
function planted(files) {
  const project = folderWith({ 'talker.mjs': TALKER, 's.csv': SHEET, ...files });
  const inputs = readdirSync(project.dir);
  const printed = {};
  const run = async (line, env = {}) => {
    const ended = await project.start(line.split(' '), env).ended;
    printed[line] = ended.stdout + ended.stderr;
    return { ...ended, all: printed[line] };
  };
  const written = () =>
    readdirSync(project.dir, { recursive: true }).filter(
      (path) => !inputs.includes(path) && statSync(join(project.dir, path)).isFile(),
    );
  const leaks = (sent = {}) => {
    const others = written().filter(
      (path) => !/^(stdout|stderr|succeeded\.tsv)$/.test(basename(path)),
    );
    const texts = others.map((path) => [path, `${path} ${project.read(path)}`]);
    return [...Object.entries({ ...printed, ...sent }), ...texts].flatMap(([where, text]) => {
      const found = /.{0,60}hush.{0,30}/.exec(text);
      return found ? [`${where}: ${found[0]}`] : [];
    });
  };
  return { ...project, run, written, leaks };
}

const modeOf = (...path) => statSync(join(...path)).mode & 0o777;

test('no command prints, stores or sends a secret, and tasks still get the real ones', async () => {
  // Each of these takes one run: the live one, and the exported one.
  const towers = [await towerServer(), await towerServer()];
  const [otlp, posted] = [await otlpServer(), []];
  const webhook = await listen((_, body, response) => (posted.push(`${body}`), response.end()));
  const exporters = (tower) => [
    'otel',
    { name: 'tower-export', options: { endpoint: tower.endpoint, accessToken: 'hush-exporter' } },
    { name: 'prometheus', options: { file: 'm.prom' } },
    { name: join(ROOT, 'examples/plugins/webhook.ts'), options: { url: webhook.url } },
  ];
  const traceFile = { name: 'trace-file', options: { file: 'all.jsonl' } };
  const { dir, run, read, written, leaks } = planted({
    'job.json': {
      tasks: [
        {
          name: 'get',
          each: 's.csv',
          tag: '{{sample}} {{api_token}}',
          command: SAY,
          ...OWN,
        },
        { name: 'bad', each: 's.csv', command: `set -x; : "$DB_PASSWORD"; ${SAY}; exit 1`, ...OWN },
        { name: 'words', each: 's.csv', command: ['no-such-program', '{{api_token}}', '{{url}}'] },
        { name: 'gather', depends_on: 'get', command: 'cat "$ALLOT_SUCCEEDED" >&2; exit 1' },
        { name: 'inline', command: 'echo "Authorization: Bearer hush-header" >&2; exit 1' },
        { name: 'skipped', each: 's.csv', depends_on: 'bad', command: 'true' },
      ],
    },
    // Another program's history, in which nothing was masked. The run's own tasks are too short to be measured.
    'other.jsonl': {
      id: 'other',
      process: 'fetch ftp://me:hush-history@files.example',
      status: 'COMPLETED',
      cpus: 1,
      memory: 8e9,
      realtime: 3_600_000,
      peakRss: 1e9,
    },
    'refused.json': {
      tasks: ['rejected', 'broken'].map((name) => ({
        name,
        each: 's.csv',
        command: 'true',
        ...OWN,
      })),
    },
    'allot.config.json': { plugins: [talker], remember: 'history' },
    'all.json': { plugins: [talker, traceFile, ...exporters(towers[0])], remember: 'history' },
    'exporters.json': { plugins: exporters(towers[1]) },
  });
  const otlpAt = { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${otlp.url}/v1/traces` };
  const driver = { DRIVER_TOKEN: 'hush-driver', ...otlpAt };

  const first = await run('run job.json --dir run --config all.json --json', driver);
  expect(first.json.tasks.map(({ status }) => status).join(' ')).toBe(
    'completed completed ignored ignored ignored ignored ignored ignored skipped skipped',
  );
  const [get, , ...rest] = first.json.tasks.flatMap(({ attempts }) => attempts);
  expect(read(get.workdir.slice(dir.length), 'stdout')).toMatch(
    /^ADDED_SECRET=hush-plugin-env\nDB_PASSWORD=hush "task" env\nDRIVER_TOKEN=hush-driver\napi_token=hush-cell-1$/im,
  );
  const gather = rest.find(({ process }) => process === 'gather');
  expect(readFileSync(join(gather.workdir, 'succeeded.tsv'), 'utf8')).toContain('hush-cell-2');

  // Each must mask something, so that none passes by saying nothing.
  const masking = async (lines, env) => {
    for (const [line, { all }] of await Promise.all(
      lines.map(async (one) => [one, await run(one, env)]),
    ))
      expect(all, line).toContain('[secure]');
  };
  await masking(
    ['run job.json --dir run --resume', 'run refused.json --dir refused --keep-going --json'],
    driver,
  );
  await masking(
    [
      'run job.json --dry-run',
      'run job.json --dry-run --json',
      'run refused.json --dry-run',
      'match job.json',
      'match refused.json --json',
      'preview --fail 1',
      'preview --name rejected --json',
      'check',
      'replay run other.jsonl --json',
      'run job.json --dir run --resume --dry-run --rerun x=hush-cell-1',
    ],
    driver,
  );
  // These know neither the jobspec nor the driver's environment.
  await masking([
    'status run',
    'status run --json',
    'logs run',
    'logs run * --all',
    'logs refused *',
  ]);
  for (const line of [
    'advise run other.jsonl',
    'advise all.jsonl other.jsonl --json',
    'report run -o report.html',
    'export run --config exporters.json',
  ])
    expect((await run(line, otlpAt)).code, line).toBe(0);

  const sent = {
    tower: JSON.stringify(towers.flatMap(({ calls }) => calls.map(({ body }) => body))),
    otlp: JSON.stringify(otlp.spans),
    webhook: posted.join(),
    reportRows: JSON.stringify(rowsIn(read('report.html'))),
  };
  for (const text of Object.values(sent)) expect(text).toContain('[secure]');
  expect(leaks(sent)).toEqual([]);

  const holdsOutput = /(std(out|err)|\.tsv|\.jsonl|\.html|run\.sh|masks-\d+)$/;
  const modes = written()
    .filter((path) => holdsOutput.test(path))
    .map((path) => modeOf(dir, path) & 0o077);
  expect(new Set(modes)).toEqual(new Set([0]));
}, 180_000);

test('a secret in a tag is in no id, and a resume knows the task whatever is secret by then', async () => {
  const tasks = ['https://files.example/a?sig=hush-signed', 'hush-driver', 'plain-text'].map(
    (tag) => ({ name: 'get', tag, command: 'echo once >> ran' }),
  );
  const { run, read, leaks } = planted({
    'job.json': { tasks: [...tasks, { depends_on: 'get', command: 'echo once >> ran' }] },
    'allot.config.json': { remember: 'history' },
  });
  await run('run job.json --dry-run --json', { DRIVER_TOKEN: 'hush-driver' });
  await run('match job.json --json', { DRIVER_TOKEN: 'hush-driver' });
  await run('run job.json --dir run --json', { DRIVER_TOKEN: 'hush-driver' });
  const { code } = await run('run job.json --dir run --resume', { OTHER_TOKEN: 'plain-text' });
  expect([code, read('ran')]).toEqual([0, 'once\n'.repeat(4)]);
  expect(leaks()).toEqual([]);
}, 60_000);

test('clean masks a secret in the name of a file', async () => {
  const { run } = planted({
    'job.json': { tasks: [{ each: 's.csv', outputs: '{{api_token}}', command: '> $api_token' }] },
    'hush-cell-1': 'earlier',
  });
  await run('run job.json --dir run');
  expect((await run('clean run')).stdout).toMatch(/\.allot-kept\/.*\/\[secure\] \(7 B\)/);
}, 60_000);

test('cancel masks what it collects, though it has neither the jobspec nor the environment', async () => {
  const { dir, start, run, read, leaks } = planted({
    'job.json': {
      tasks: [
        {
          name: 'a',
          each: 's.csv',
          resources: { cpus: 0.5 },
          command: `${SAY}; touch $sample; sleep 60`,
          ...OWN,
        },
      ],
    },
    'policy.json': { plugins: [talker], remember: 'history' },
  });
  const args = 'run job.json --dir run --config policy.json'.split(' ');
  const { child, ended } = start(args, { DRIVER_TOKEN: 'hush-driver' });
  await expect
    .poll(() => ['liver', 'lung'].every((name) => existsSync(join(dir, name))), { timeout: 30_000 })
    .toBe(true);
  child.kill('SIGKILL');
  const driver = JSON.stringify(await ended);

  expect((await run('logs run a')).stdout).toContain('DRIVER_TOKEN=[secure]');
  await run('status run --json');
  expect((await run('cancel run')).code).toBe(0);
  expect(read('run/journal.jsonl')).toContain('"status":"ABORTED"');
  expect(leaks({ driver })).toEqual([]);
});

test("an executor's options are masked, and it adopts a job with the real ones", async () => {
  const executor = `    import { defineExecutor } from 'allot/node';
    import { z } from 'zod';
    export default defineExecutor({
      name: 'cloud',
      options: z.object({ apiKey: z.string() }),
      taskOptions: z.object({ 'registry-password': z.string(), token: z.string().optional() }),
      setup: ({ apiKey }) => ({
        describe: ({ env }, { options }) => JSON.stringify([apiKey, options, env]),
        start: (_, __, { options, onQueued }) => {
          onQueued(JSON.stringify([apiKey, options]));
          process.kill(process.pid, 'SIGKILL');
        },
        async adopt(_, __, { options }) {
          const isReal = options['registry-password'] === 'hush-task-option' && options.token === 'hush-plugin-option';
          return { exitCode: isReal ? 7 : 1, message: JSON.stringify([apiKey, options]) };
        },
      }),
    });`;
  const { run, leaks } = planted({
    'cloud.ts': executor,
    'job.json': { tasks: [{ name: 'a', command: 'true', ...OWN }] },
    'allot.config.json': {
      plugins: [talker, { name: './stop.mjs' }],
      executor: { name: './cloud.ts', options: { apiKey: 'hush-executor-setting' } },
    },
    'stop.mjs': `export default { name: 'stop', onFailure: () => ({ action: 'finish' }) };`,
  });
  expect((await run('run job.json --dry-run')).stdout).toContain('"token":"[secure]"');
  await run('run job.json --dir run');
  expect((await run('status run')).stdout).toContain('[secure]');
  const { json } = await run('run job.json --dir run --resume --json');
  expect(json.tasks[0].attempts).toMatchObject([{ exit: 7 }]);
  expect(leaks()).toEqual([]);
});

test('errors in what holds a secret do not repeat it', async () => {
  const { run, leaks } = planted({
    'syntax.yaml': 'tasks:\n  - { name: a, env: { MY_TOKEN: hush-syntax: b ] }\n',
    'syntax.json': '{ "tasks": [{ "env": { "MY_TOKEN": hush-json } }] }',
    'type.yaml': 'tasks: [{ command: x, env: { MY_TOKEN: [hush-type] } }]',
    'sheet.yaml': 'tasks: [{ name: a, each: ragged.csv, command: x }]',
    'ragged.csv': 'sample,api_token\nliver,hush-ragged,more\n',
    'quote.yaml': 'tasks: [{ name: a, each: quote.csv, command: x }]',
    'quote.csv': 'sample,api_token\nliver,"hush-quote\n',
    'twice.yaml': 'tasks: [{ name: a, each: twice.csv, command: x, outputs: out }]',
    'twice.csv': 'sample,api_token\nliver,hush-twice-1\nliver,hush-twice-2\n',
    'by.yaml': `tasks: [{ name: a, each: s.csv, command: x },
      { name: b, each: twice.csv, command: x, depends_on: [{ task: a, by: api_token }] }]`,
    'url.yaml':
      'tasks: [{ name: a, each: "https://me:hush-each@files.example/s.csv", command: x }]',
    'thrower.mjs': 'export default (options) => { throw new Error(JSON.stringify(options)); };',
  });
  const lines = [
    ...[
      'syntax.yaml',
      'syntax.json',
      'type.yaml',
      'sheet.yaml',
      'quote.yaml',
      'twice.yaml',
      'by.yaml',
      'url.yaml',
    ].map((file) => `run ${file}`),
    'preview --plugin ./thrower.mjs={"token":"hush-thrown"}',
    'preview --plugin retry={"token":hush-flag}',
  ];
  const ends = await Promise.all(lines.map((line) => run(line)));
  expect(ends.map(({ code }) => code)).toEqual(lines.map(() => 2));
  expect(leaks()).toEqual([]);
});

test('serve gives an attempt its secrets, and puts them nowhere else', async () => {
  const config = { plugins: [talker], remember: 'history' };
  const { call, prepare, messages, ended } = serving(
    config,
    { 'talker.mjs': TALKER },
    '--executor',
    'local',
  );
  const task = { command: `${SAY}; exit 1`, data: { params: { api_token: 'hush-data' } }, ...OWN };

  const attempt = await prepare({ name: 'a', ...task });
  expect(attempt.env.ADDED_SECRET).toBe('hush-plugin-env');
  await call('acquire', { attempt });
  messages.length = 0;
  await call('snapshot', {});
  const outcome = await call('execute', { attempt });
  expect(outcome.message).toContain('ADDED_SECRET=[secure]');
  await call('report', { attempt, outcome });
  await call('run', { task: { name: 'b', ...task } });
  for (const name of ['rejected', 'broken'])
    await expect(prepare({ name, ...task })).rejects.toThrow('[secure]');
  await call('close', {});
  expect(JSON.stringify([messages, await ended()])).not.toContain('hush');
});

test("serve --engine masks a task's failure, in its answers, records and history", async () => {
  const { call, messages, ended, dir } = serving(
    { plugins: [talker] },
    { 'talker.mjs': TALKER },
    '--engine',
  );
  await call('start', { pipeline: 'p' });
  await call('size', { id: '1', task: { name: 'a' }, request: { resources: { cpus: 1 } } });
  await call('submit', { id: '1' });
  const message = 'hush-plugin-setting at https://files.example/a?X-Goog-Signature=hush-signed';
  await call('end', {
    id: '1',
    outcome: { exitCode: 1, message },
    failure: { action: 'terminate' },
  });
  await call('close', { status: 'failed' });
  const said = JSON.stringify([messages, await ended()]);

  const stored = readdirSync(join(dir, '.allot'), { recursive: true })
    .filter((path) => path.endsWith('.jsonl'))
    .map((path) => join(dir, '.allot', path));
  expect(stored.map((file) => modeOf(file))).toEqual([0o600, 0o600]);
  for (const text of [said, ...stored.map((file) => readFileSync(file, 'utf8'))]) {
    expect(text).toContain('Signature=[secure]');
    expect(text).not.toContain('hush');
  }
});

test('a value that only looks secret changes no id, state or path, and a resume runs nothing again', async () => {
  const { run, read } = planted({
    'keys.csv': 'key\nsample_01\nsample_02\n',
    'job.json': {
      tasks: [
        {
          name: 'make',
          each: 'keys.csv',
          outputs: '{{key}}.txt',
          command: 'echo $key | tee $key.txt >> log',
        },
        {
          name: 'use',
          each: 'keys.csv',
          depends_on: 'make',
          inputs: '{{key}}.txt',
          outputs: '{{key}}.out',
          command: 'echo $key | tee $key.out >> log',
        },
      ],
    },
  });
  const env = { A_KEY: 'completed', B_KEY: 'COMPLETED', C_KEY: 'attempts', D_KEY: 'record' };
  const first = await run('run job.json --dir run --json', env);
  const again = await run('run job.json --dir run --resume --json', env);
  expect(new Set(first.json.tasks.map(({ id }) => id)).size).toBe(4);
  expect(again.json.tasks).toMatchObject(
    first.json.tasks.map(({ id }) => ({ id, status: 'completed', cached: true })),
  );
  expect(read('log').match(/sample_0[12]/g)).toHaveLength(4);
});

test('in a folder with the setgid bit, the group can read the files too', async () => {
  const umask = process.umask(0o002);
  onTestFinished(() => void process.umask(umask));
  const { dir, run, written } = planted({
    'job.json': {
      tasks: [
        { name: 'a', each: 's.csv', command: 'true' },
        { depends_on: 'a', command: 'true' },
      ],
    },
  });
  chmodSync(dir, 0o2775);
  await run('run job.json --dir run --remember history');
  await run('report run -o report.html');
  const modes = (pattern) =>
    new Set(
      written()
        .filter((path) => pattern.test(path))
        .map((path) => modeOf(dir, path)),
    );
  expect(modes(/(std(out|err)|\.tsv|\.jsonl|\.html)$/)).toEqual(new Set([0o660]));
  expect(modes(/masks-/)).toEqual(new Set([0o600]));
  expect(modeOf(dir, 'run/attempts')).toBe(0o770);
});
