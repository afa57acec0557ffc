// Runs the code in the manual, so that it cannot rot.
import { spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import Ajv from 'ajv';
import { createCluster, readJobspec } from 'allot';
import { loadConfig } from 'allot/node';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { BUNDLED_PLUGINS } from '../src/load/modules.ts';
import { ERROR_CODES } from '../src/model/errors.ts';
import { CLI, folderWith, ROOT } from './support/cli.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const pages = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const blocksOf = (page) =>
  [...read(page).matchAll(/^```(\w+)\n(.*?)^```$/gms)].map(([, language, code], index) => ({
    page,
    index,
    language,
    code,
  }));
const blocks = (wanted) =>
  pages
    .filter((page) => !page.endsWith('tutorial.md'))
    .flatMap(blocksOf)
    .filter(({ language }) => language === wanted);

/** An empty folder, as it would be after installing allot and zod. */
function project(files = {}) {
  const folder = folderWith({
    'package.json': { type: 'module' },
    'bin/allot': `#!/bin/sh\nexec node '${CLI}' "$@"`,
    ...files,
  });
  mkdirSync(join(folder.dir, 'node_modules'));
  symlinkSync(ROOT, join(folder.dir, 'node_modules/allot'));
  symlinkSync(join(ROOT, 'examples'), join(folder.dir, 'examples'));
  symlinkSync(join(ROOT, 'node_modules/zod'), join(folder.dir, 'node_modules/zod'));
  const env = { ...process.env, PATH: `${folder.dir}/bin:${process.env.PATH}` };
  return {
    ...folder,
    shell: (command) =>
      spawnSync('sh', ['-ec', command.replace(/^npx /, '')], {
        cwd: folder.dir,
        env,
        encoding: 'utf8',
      }),
  };
}

/** `$ command` lines, each followed by all that it prints. */
function expectSession(code, shell) {
  for (const [, command, output] of code.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm))
    expect(shell(command).stdout).toBe(output);
}

test.each(blocks('js'))('$page: program $index prints what its comments say', ({ code }) => {
  const said = [...code.matchAll(/console\.log\(.*\); \/\/ (.*\n)/g)]
    .map(([, line]) => line)
    .join('');
  expect(project({ 'main.js': code }).shell('node main.js')).toMatchObject({
    status: 0,
    stderr: '',
    stdout: said,
  });
});

test.each(blocks('console'))('$page: session $index prints what it shows', ({ code }) => {
  expect(code).toMatch(/^\$ /);
  expectSession(code, project().shell);
});

test.each(blocks('sh').filter(({ code }) => code.startsWith('allot ')))(
  '$page: command $index succeeds',
  ({ page, code }) => {
    const shown =
      page === 'README.md' ? blocksOf(page).find(({ language }) => language === 'yaml') : undefined;
    const { shell } = project({ 'jobspec.yaml': shown?.code ?? 'tasks: [{ command: "true" }]' });
    expect(shell(code).status).toBe(0);
  },
);

test('every other block is one that a test elsewhere covers, or a drawing', () => {
  const others = pages
    .filter((page) => !/tutorial|reference/.test(page))
    .flatMap(blocksOf)
    .filter(
      ({ language, code }) =>
        !['js', 'console', 'yaml'].includes(language) &&
        !(language === 'sh' && code.startsWith('allot ')),
    );
  expect(others.map(({ page, language }) => `${page} ${language}`).sort()).toEqual([
    'README.md sh', // .ci/run, and the primes example in test/cli/run.test.ts
    'README.md text', // test/services/nextflow-sizing.test.ts
    'docs/benchmarks.md sh', // the benchmark itself
    'docs/bullmq.md javascript', // test/adapters/examples.test.ts
    'docs/embedding.md text', // a drawing
    'docs/histories.md text', // test/cli/histories.test.ts and test/services/sacct.test.ts
    ...Array(2).fill('docs/nextflow.md text'), // test/services/nextflow-*.test.ts
    'docs/plugins/otel.md text', // the same packages are this project's dev dependencies
    'docs/serve.md python', // test/adapters/examples.test.ts
  ]);
});

test.each(pages)('the links of %s lead somewhere', (page) => {
  const anchorsIn = (file) =>
    [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [
    ...read(page)
      .replace(/^```.*?^```$/gms, '')
      .matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g),
  ].filter(([, path, anchor]) => {
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, file)) || (anchor && !anchorsIn(file).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

describe('YAML', () => {
  const validators = Object.fromEntries(
    ['jobspec', 'cluster', 'config'].map((name) => [
      name,
      new Ajv({ strict: false }).compile(JSON.parse(read(`dist/schemas/${name}.json`))),
    ]),
  );
  const errorsOf = (kind, code) => (validators[kind](parse(code)) ? [] : validators[kind].errors);

  test.each(blocks('yaml'))(
    '$page: file $index is read, and is valid by its JSON Schema',
    async ({ code }) => {
      const kind = /^(tasks|groups):/m.test(code)
        ? 'jobspec'
        : /^(plugins|sched|slurm):/m.test(code)
          ? 'config'
          : 'cluster';
      const readers = {
        jobspec: readJobspec,
        cluster: createCluster,
        config: () => loadConfig(join(project({ 'c.yaml': code }).dir, 'c.yaml')),
      };
      await readers[kind](code);
      expect(errorsOf(kind, code)).toEqual([]);
    },
  );

  test.each([
    ['jobspec', 'tasks: { }', false],
    ['jobspec', 'tasks: [{ comand: x }]', false],
    [
      'jobspec',
      'tasks: [{ command: x, labels: a, resources: { type: node, with: { type: core, count: 2-4 }, accelerator: 1 } }]',
      true,
    ],
    [
      'cluster',
      'resources: { type: rack, with: { type: node, names: a, with: [{ type: core }] } }',
      true,
    ],
    ['cluster', 'resources: [{ type: rack, with: [{ type: node, cuont: 2 }] }]', false],
    ['config', 'plugins: [tower, ./mine.ts, { name: other, options: 1 }]', true],
    ['config', 'plugins: [{ name: limits, options: { memroy: 1 GB } }]', false],
  ])('the %s schema on %j: %s', (kind, code, valid) => {
    expect(errorsOf(kind, code).length === 0).toBe(valid);
  });
});

test('the tutorial works step by step, and its plugin is at most 15 lines', () => {
  const { dir, shell, read: saved } = project();
  const [, ...steps] = blocksOf('docs/tutorial.md');
  for (const { language, code } of steps) {
    if (language === 'console') expectSession(code, shell);
    else if (language === 'sh') expect(shell(code).status).toBe(0);
    else writeFileSync(join(dir, /^(?:\/\/|#) (\S+)/.exec(code)[1]), code);
  }
  expect(saved('by-input.js').trim().split('\n').length).toBeLessThanOrEqual(15);
});

test('the manual lists exactly the error codes that there are', () => {
  const table = read('docs/embedding.md').split('## Errors')[1];
  expect([...table.matchAll(/^\| `([\w-]+)`/gm)].map(([, code]) => code)).toEqual(ERROR_CODES);
});

test.each(BUNDLED_PLUGINS)('the page of %s names every option', async (name) => {
  expect(read('docs/plugins/README.md')).toContain(`(${name}.md)`);
  const { shape = {} } = (await import(`../plugins/${name}.ts`)).default.options;
  expect(
    Object.keys(shape).filter(
      (option) => !read(`docs/plugins/${name}.md`).includes(`\`${option}\``),
    ),
  ).toEqual([]);
});
