import { spawnSync } from 'node:child_process';
import { maskSecrets, readJobspec } from 'allot';
import { afterEach, expect, test, vi } from 'vitest';
import { SecretSet } from '../../src/model/secret-set.ts';
import { plugin, testHost } from '../support/hosts.ts';

afterEach(() => vi.unstubAllEnvs());

const isMasked = (name) => maskSecrets('a value', { [name]: 'a value' }) === '[secure]';

test('a name is secret by its words', () => {
  const secret =
    'GITHUB_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD DB_PASS api_key apiKey APIKEY SECRET_KEY_BASE TOKEN2 GPG_PASSPHRASE DB_CREDENTIALS GITHUB_PAT NPM_CONFIG__AUTH';
  const plain =
    'PWD OLDPWD PATH KEYBOARD MONKEY TOKENIZERS_PARALLELISM TOKEN_FILE N_PASSES pat SSH_AUTH_SOCK';
  expect(`${secret} ${plain}`.split(' ').filter(isMasked).join(' ')).toBe(secret);
});

test.each([
  [{ A_KEY: 'p$&.*(w)' }, 'x p$&.*(w) p$&.*(w)', 'x [secure] [secure]'],
  [{ A_KEY: 'abcdef', B_KEY: 'abcdef-ghi' }, 'abcdef-ghi', '[secure]'],
  [{ A_KEY: 'first line\r\nsecond line\n' }, '> second line', '> [secure]'],
  [{ MAX_TOKENS: '4096', A_KEY: '' }, '4096 bytes', '4096 bytes'],
  [{ DATABASE_URL: 'postgres://u:p@ssword@db/x' }, 'bad p@ssword for db', 'bad [secure] for db'],
  [{}, 'no ftp://me:pw@host:21/a@b', 'no ftp://me:[secure]@host:21/a@b'],
  [{}, 'http://host:80/a@b', 'http://host:80/a@b'],
  [{}, "-H 'Authorization: Bearer abc.def-ghi'", "-H 'Authorization: Bearer [secure]'"],
  [{ HEADER: 'Bearer abc123def' }, 'bad abc123def', 'bad [secure]'],
  [
    {},
    '/a?X-Amz-Date=20270101&X-Amz-Signature=abc%2Fdef',
    '/a?X-Amz-Date=20270101&X-Amz-Signature=[secure]',
  ],
  [{ URL: 'https://h/a?sv=1&sig=abcdef12' }, 'bad abcdef12', 'bad [secure]'],
  [{}, 'curl "https://h/a?token=$MY_TOKEN"', 'curl "https://h/a?token=$MY_TOKEN"'],
  [{}, 'Bearer authentication failed', 'Bearer authentication failed'],
  [{ A_KEY: 'a/b+c "d"' }, 'a%2Fb%2Bc%20%22d%22 a/b+c \\"d\\"', '[secure] [secure]'],
])('with %j, %j becomes %j', (env, text, masked) => {
  expect(maskSecrets({ list: [text, 1, null] }, env)).toEqual({ list: [masked, 1, null] });
});

test.each(["hush'hush", 'hush é\\hush', "hush 'é' hush", 'hush $*hush'])(
  '%j is masked as bash quotes it',
  (A_KEY) => {
    const { stderr } = spawnSync('bash', ['-c', 'set -x; printf %q "$A_KEY" >&2'], {
      env: { PATH: process.env.PATH, LC_ALL: 'C', A_KEY },
      encoding: 'utf8',
    });
    expect(stderr).toContain('hush');
    expect(maskSecrets(stderr, { A_KEY })).not.toContain('hush');
  },
);

test("records, progress, failures, errors and warnings hide the task's, a plugin's and the process's", async () => {
  vi.stubEnv('DRIVER_TOKEN', 'hush-driver');
  const all = 'hush-task hush-plugin hush-driver';
  const talker = plugin('talker', {
    beforeSubmit: () => ({ env: { ADDED_SECRET: 'hush-plugin' }, priority: 1, reason: all }),
    beforeStart: ({ task }) => (task.name === 'rejected' ? { reject: all } : undefined),
    onFailure({ attempt }) {
      if (attempt.task.name === 'broken') throw new Error(all);
      return { action: 'ignore', reason: all };
    },
  });
  const { host, records, events, warnings } = await testHost({ plugins: [talker] });
  const task = { tag: 'hush-task', env: { MY_PASSWORD: 'hush-task' } };
  const outcome = { exitCode: 1, message: all };

  const results = [];
  for (const name of ['ignored', 'broken', 'rejected'])
    results.push(await host.run({ ...task, name }, () => outcome));
  const { failures } = await host.report(await host.prepare({ ...task, name: 'a' }), outcome);

  const said = JSON.stringify([
    results,
    records,
    events.map((one) => one.record),
    warnings,
    failures,
  ]);
  expect(said).not.toContain('hush');
  expect([failures[0].message, records[0].name, results[2].error.problem]).toEqual([
    '[secure] [secure] [secure]',
    'ignored ([secure])',
    'rejected "rejected": [secure] [secure] [secure]',
  ]);
});

test("a verdict's reason, and an id that a jobspec derives from a tag, hide a secret", async () => {
  const [task] = readJobspec(
    'tasks: [{ tag: hunter2, env: { MY_TOKEN: hunter2 }, command: x }]',
  ).tasks;
  const onFailure = () => ({ action: 'ignore', reason: 'for hunter2' });
  const { host, records } = await testHost({ plugins: [plugin('p', { onFailure })] });
  const verdict = await host.report(await host.prepare(task), { exitCode: 1 });
  expect(verdict.reason).toBe('for [secure]');
  expect(JSON.stringify([verdict, records])).not.toContain('hunter2');
});

test('in JSON, text beneath a secret key is secret, unless the key only names a thing', () => {
  const secret = ['apiKey', 'x-api-key', 'registryPassword', 'auth', 'credentials'];
  const plain = ['key', 'cacheKey', 'secretName', 'tokenEnv', 'passwordFile', 'author'];
  const isSecret = (key) => maskSecrets({ [key]: { any: ['a value'] } })[key].any[0] === '[secure]';
  expect([...secret, ...plain].filter(isSecret)).toEqual(secret);
  const selectors = { withName: { FETCH_TOKEN: { queue: 'highmem' } } };
  expect(maskSecrets(selectors)).toBe(selectors);
});

test('a set finds each of many secrets, and so does one that is made from its marks', () => {
  const [set, copy] = [new SecretSet(), new SecretSet()];
  for (let i = 0; i < 5000; i++) set.add(`token-${i}!`);
  for (const mark of [...set.marks, '', 'torn 1']) copy.addMark(mark);
  expect(set.marks.join()).not.toContain('token');
  for (const one of [set, copy]) {
    expect([...one.foundIn('token-7! token-5000! xtoken-4999!')]).toEqual([
      'token-7!',
      'token-4999!',
    ]);
    expect(one.foundIn('token-7')).toBeUndefined();
  }
});

test('a task keeps the id that a release gave it, though more of its tag is now masked', () => {
  const url = 'https://h/a?sig=abcdef12';
  const { tasks } = readJobspec(
    JSON.stringify({ tasks: [{ name: 'a', tag: url, env: { URL: url }, command: 'x' }] }),
  );
  expect(tasks[0].id).toBe(`a (${url})`);
});
