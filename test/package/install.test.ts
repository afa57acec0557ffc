// Installs the package as a user would, in an empty folder, with the Node that is first on the PATH.
import { spawnSync } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { build } from 'rolldown';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { describeOnNextflow, needing, processOf, ROOMY, scriptOf } from '../services/nextflow.ts';
import { folderWith, ROOT } from '../support/cli.ts';

const scratch = mkdtempSync(join(tmpdir(), 'allot-package-'));
/** Without what `npm run` adds, so that nothing of this checkout is found. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^npm_(config_local_prefix|package|lifecycle)/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
};

const call = (cwd, program, ...args) => spawnSync(program, args, { cwd, env, encoding: 'utf8' });

function succeed(cwd, program, ...args) {
  const { status, stdout, stderr } = call(cwd, program, ...args);
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

const tool = (name) => join(ROOT, 'node_modules/.bin', name);
const tarball = () =>
  join(
    scratch,
    readdirSync(scratch).find((file) => file.endsWith('.tgz')),
  );

beforeAll(() => {
  const repository = join(scratch, 'allot');
  cpSync(ROOT, repository, {
    recursive: true,
    filter: (path) => !['.git', 'node_modules', 'build', 'dist'].includes(relative(ROOT, path)),
  });
  succeed(repository, 'git', 'init');
  succeed(repository, 'git', 'add', '.');
  succeed(
    repository,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.org',
    'commit',
    '-m',
    'All',
  );
  // Packing builds, which must leave this checkout's own build alone.
  symlinkSync(join(ROOT, 'node_modules'), join(repository, 'node_modules'));
  succeed(repository, 'npm', 'pack', '--pack-destination', scratch);
  succeed(
    scratch,
    'npm',
    'install',
    '--prefix',
    'tools',
    '--no-audit',
    '--no-fund',
    'esbuild@0.28',
  );
});
afterAll(() => rmSync(scratch, { recursive: true }));

test('publint and attw find nothing', () => {
  expect(
    succeed(ROOT, tool('publint'), 'run', tarball(), '--strict', '--level', 'warning'),
  ).toContain('All good');
  const entries = ['.', 'node', 'testing', 'bullmq', 'plugins/tower'];
  expect(
    succeed(ROOT, tool('attw'), tarball(), '--profile', 'esm-only', '--entrypoints', ...entries),
  ).toContain('allot/plugins/tower');
});

const ONE_ZOD = expect.stringContaining('copies of zod: 1\n');
const COUNT_ZODS = ['--require', join(ROOT, 'test/support/count-zods.cjs')];

test('the example package is packed, installed in another project, and loaded by name', () => {
  const [source, project] = ['plugin-', 'user-'].map((name) => mkdtempSync(join(scratch, name)));
  const install = (dir, ...more) =>
    succeed(dir, 'npm', 'install', '--no-audit', '--no-fund', '--ignore-scripts', ...more);
  cpSync(join(ROOT, 'examples/allot-plugin-big-queue'), source, { recursive: true });
  install(source, '--no-save', tarball());
  expect(succeed(source, 'npm', 'test')).toContain('pass 2');
  const packed = join(source, succeed(source, 'npm', 'pack', '--silent').trim());

  const plugin = { name: 'allot-plugin-big-queue', options: { above: '6 GB' } };
  writeFileSync(join(project, 'package.json'), '{}');
  writeFileSync(join(project, 'allot.config.json'), JSON.stringify({ plugins: ['tower', plugin] }));
  install(project, tarball(), packed);
  const allot = (...args) =>
    call(project, 'node', ...COUNT_ZODS, 'node_modules/.bin/allot', ...args);
  expect(allot('preview', '--fail', '137')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('big-queue: it has more than 6 GB'),
    stderr: ONE_ZOD,
  });
  expect(allot('preview', '--plugin', 'scale')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('must come after scale'),
  });
});

const BUNDLERS = {
  'esbuild, as CommonJS': [
    'main.cjs',
    (input, file) =>
      succeed(
        scratch,
        'tools/node_modules/.bin/esbuild',
        input,
        '--bundle',
        '--platform=node',
        '--minify',
        '--keep-names',
        `--outfile=${file}`,
      ),
  ],
  'rolldown, as a module': [
    'main.mjs',
    (input, file) =>
      build({
        input,
        platform: 'node',
        logLevel: 'silent',
        output: { file, codeSplitting: false },
      }),
  ],
};

describe.each([
  ['the tarball, with no build', () => ['--ignore-scripts', tarball()]],
  ['a git URL', () => [`git+file://${scratch}/allot`]],
])('installed from %s', (_, source) => {
  const dir = mkdtempSync(join(scratch, 'project-'));
  const command = join(dir, 'node_modules/.bin/allot');
  const allot = (...args) => call(dir, 'node', ...COUNT_ZODS, command, ...args);

  beforeAll(() => {
    cpSync(join(import.meta.dirname, 'project'), dir, { recursive: true });
    cpSync(join(ROOT, 'examples/plugins/double-on-oom.ts'), join(dir, 'double.ts'));
    succeed(dir, 'npm', 'install', '--no-audit', '--no-fund', ...source());
  });

  test('it needs no peer, and says what to install for a plugin that does', () => {
    const absent = [
      'typescript',
      'assemblyscript',
      'bullmq',
      'prom-client',
      '@opentelemetry',
      '@kubernetes',
    ];
    expect(absent.filter((name) => existsSync(join(dir, 'node_modules', name)))).toEqual([]);
    expect(allot('run', 'jobspec.yaml', '--plugin', 'otel')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('npm install @opentelemetry/api'),
    });
  });

  test('every link in its pages leads to a file that it has', () => {
    const root = join(dir, 'node_modules/allot');
    const links = readdirSync(root, { recursive: true })
      .filter((name) => name.endsWith('.md') && !name.startsWith('node_modules'))
      .flatMap((page) => {
        const prose = readFileSync(join(root, page), 'utf8').replace(/^```.*?^```$/gms, '');
        const found = prose.matchAll(/(?:\]\(|src=")(?!https:)([^)#"]+)/g);
        return [...found].map(([, path]) => join(page, '..', path));
      });
    expect(links).toContain('docs/guides/tutorial.md');
    expect(links.filter((path) => !existsSync(join(root, path)))).toEqual([]);
  });

  test('its types take a right plugin, and refuse a wrong one', () => {
    const { stdout } = call(
      dir,
      tool('tsc'),
      '--noEmit',
      '--strict',
      '--module',
      'nodenext',
      'double.ts',
      'wrong.ts',
    );
    expect(stdout.match(/^\S+(?=\(\d)/gm)).toEqual(['wrong.ts']);
    expect(stdout).toContain('"again"');
  });

  test('a task outgrows its memory and is retried with more, and the run has a report', () => {
    // As its user would copy it, into a project that `npm init` made.
    cpSync(join(dir, 'node_modules/allot/examples/primes'), join(dir, 'own/primes'), {
      recursive: true,
    });
    writeFileSync(join(dir, 'own/package.json'), '{ "type": "commonjs" }');
    const jobspec = 'own/primes/jobspec.yaml';
    const npx = (...args) => succeed(dir, 'npx', '--no-install', 'allot', ...args);
    expect(
      npx('run', jobspec, '--plugin', 'retry', '--plugin', 'scale', '--dir', 'primes'),
    ).toMatch(/100 MB: out-of-memory/);
    expect(readFileSync(join(dir, 'primes/primes-4e8.txt'), 'utf8')).toContain('21336326 primes');
    expect(npx('report', 'primes')).toMatch(/^<!doctype html>/i);
  });

  test("a user's plugins and executor run, with one zod", () => {
    const flags = [
      '--plugin',
      './double.ts',
      '--plugin',
      './note.js={"text":"mine"}',
      '--executor',
      './pretend.js={"needs":"200 MB"}',
    ];
    const { stdout, ...ended } = allot('run', 'jobspec.yaml', ...flags, '--json');
    expect(ended).toMatchObject({ status: 0, stderr: ONE_ZOD });
    expect(JSON.parse(stdout).tasks[0].attempts).toMatchObject([
      { cause: 'out-of-memory', annotations: { text: 'mine', isAllotError: true } },
      { status: 'COMPLETED', memory: 240 * 2 ** 20 },
    ]);
  });

  const PRINTED = { status: 0, stdout: '1 GB, 2 GB\ncompleted mine 240 MB\n', stderr: ONE_ZOD };

  test('a program runs, with one zod', () => {
    expect(call(dir, 'node', ...COUNT_ZODS, 'program.js')).toMatchObject(PRINTED);
  });

  test.each(Object.keys(BUNDLERS))(
    'bundled by %s, it runs with nothing installed',
    async (name) => {
      const [file, bundle] = BUNDLERS[name];
      const { dir: away } = folderWith();
      for (const kept of ['jobspec.yaml', 'policy.yaml', 'ran.mjs'])
        cpSync(join(dir, kept), join(away, kept));
      await bundle(join(dir, 'program.js'), join(away, file));
      expect(call(away, 'node', ...COUNT_ZODS, file)).toMatchObject(PRINTED);
    },
  );

  describeOnNextflow((pipelineWith) => {
    test('allot nextflow installs its plugin, and grows a task', () => {
      const pipeline = pipelineWith({
        'main.nf': scriptOf(processOf('GROW', 'memory 2.GB', needing(4))),
        'nextflow.config': ROOMY,
      });
      const args = ['nextflow', '--plugin', join(dir, 'double.ts'), '--', 'run', 'main.nf'];
      const { status, stdout, stderr } = spawnSync(command, args, {
        cwd: pipeline.dir,
        env: { ...env, ...pipeline.env, NXF_HOME: join(dir, 'nextflow-home') },
        encoding: 'utf8',
      });
      expect([status, pipeline.lines('GROW.seen')], stdout + stderr).toEqual([0, ['2 GB', '4 GB']]);
    });
  });
});
