// The examples of the last release, taken from the history and run unchanged on this build.
import { execFile, spawn } from 'node:child_process';
import { readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { build, preview } from 'vite';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from '../plugins/endpoint.ts';
import { ROOT } from '../support/cli.ts';
import { describeRelease, extractReleased, releasedText } from '../support/release.ts';
import { installedIn } from '../support/shell.ts';
import { BROWSERS, watchedPage } from './browsers.ts';
import { startRedis } from './redis.ts';

function released() {
  const project = installedIn();
  const { dir, shell } = project;
  rmSync(join(dir, 'examples'));
  extractReleased(dir, 'examples', 'test/types/cases.ts');
  for (const name of ['@types', 'bullmq', 'vitest'])
    symlinkSync(join(ROOT, 'node_modules', name), join(dir, 'node_modules', name));
  const output = (command) => {
    const { status, stdout, stderr } = shell(`export TMPDIR="$PWD"; ${command}`);
    expect(status, stdout + stderr).toBe(0);
    return stdout;
  };
  return { ...project, output };
}

const tool = (name) => `'${join(ROOT, 'node_modules/.bin', name)}'`;

function testsIn(output, folder) {
  const command = `${tool('vitest')} run examples/${folder} --testTimeout 60000 --reporter json`;
  return JSON.parse(output(command)).testResults.map(({ status }) => status);
}

const GROWN = ['heavy with 128 MB: retry', 'heavy with 256 MB: done', 'light with 128 MB: done'];

/** For each folder of examples/, what it did in the release. */
const EXAMPLES = {
  primes({ output, read }) {
    const printed = output('allot run examples/primes/jobspec.yaml --plugin tower --dir run');
    expect(printed).toMatch(/sieve \(4e8\)\n.*100 MB: out-of-memory/);
    expect(read('run/primes-4e8.txt')).toBe('There are 21336326 primes below 400000000.\n');
  },

  samples({ output, read }) {
    output('allot run examples/samples/jobspec.yaml --plugin tower');
    expect(read('examples/samples/results/gc.tsv')).toMatch(
      /^kidney\t\d+\nliver\t\d+\nlung\t\d+\n$/,
    );
  },

  nextflow({ output }) {
    const flags = '--nextflow-config nextflow.config --profile cluster --label big --fail 137';
    expect(output(`cd examples/nextflow; allot preview ${flags}`).match(/^attempt.*/gm)).toEqual([
      'attempt 1: 2 cpus, 48 GB, 2h: out-of-memory (exit 137)',
      'attempt 2: 2 cpus, 64 GB, 4h: out-of-memory (exit 137)',
    ]);
  },

  trace({ output }) {
    expect(output('TZ=UTC node examples/trace/make.js')).toBe(
      releasedText('examples/trace/trace.txt'),
    );
    expect(output('allot replay examples/trace/trace.txt')).toMatch(/^recorded +48 +1,354 +884 /m);
  },

  pool({ output }) {
    expect(output('node examples/pool/pool.js').match(/.+/g).sort()).toEqual(GROWN);
  },

  python({ output }) {
    const python = `PYTHONPATH='${join(ROOT, 'integrations/python/src')}' python3 -B examples/python`;
    expect(output(`${python}/executor.py`).match(/.+/g).sort()).toEqual(GROWN);
    expect(output(`${python}/run.py`)).toBe('completed 1\n');
  },

  executor({ output }) {
    expect(testsIn(output, 'executor')).toEqual(['passed']);
  },

  variants({ output }) {
    const run = 'cd examples/variants; node make-data.js; allot run jobspec.yaml >&2';
    expect(output(`${run}; bcftools view -H results/all.vcf`).match(/.+/g)).toHaveLength(18);
  },

  async plugins({ output, allot }) {
    const flags = '--noEmit --strict --skipLibCheck --module nodenext --target es2023';
    const files = "$(ls examples/plugins/*.ts | grep -v '.test.ts') test/types/cases.ts";
    expect(output(`${tool('tsc')} ${flags} ${files}`)).toBe('');
    expect(testsIn(output, 'plugins')).toEqual(['passed', 'passed', 'passed']);
    expect(
      output('allot preview --plugin examples/plugins/double-on-oom.ts --memory 1GB --fail 137,0'),
    ).toContain('attempt 2: 1 cpu, 2 GB: completed');

    const bodies = [];
    const { url } = await listen((_, body, response) => {
      bodies.push(JSON.parse(body));
      response.end();
    });
    const webhook = `examples/plugins/webhook.ts=${JSON.stringify({ url })}`;
    output(`echo 'tasks: [{ name: one, command: "true" }]' > jobspec.yaml`);
    await allot('run', 'jobspec.yaml', '--plugin', webhook);
    expect(bodies).toMatchObject([[{ name: 'one', status: 'COMPLETED' }]]);
  },

  async bullmq({ dir }) {
    const redis = await startRedis();
    onTestFinished(redis.stop);
    const env = { ...process.env, REDIS_URL: `redis://127.0.0.1:${redis.port}`, TMPDIR: dir };
    const options = { cwd: join(dir, 'examples/bullmq'), env };
    const workers = ['small', 'large'].map((name) =>
      spawn(process.execPath, ['worker.js', name], options),
    );
    onTestFinished(() => workers.forEach((worker) => worker.kill('SIGKILL')));
    const outputs = Promise.all(workers.map(({ stdout }) => text(stdout)));

    await promisify(execFile)(process.execPath, ['submit.js'], options);
    for (const worker of workers) worker.kill();
    expect((await outputs).join('')).toBe(
      'heavy with 1 cpu, 128 MB: out-of-memory\nheavy with 1 cpu, 256 MB: done\n',
    );
  },

  async browser({ dir }) {
    const settings = { root: join(dir, 'examples/browser'), logLevel: 'silent' };
    await build(settings);
    const server = await preview({ ...settings, preview: { host: '127.0.0.1', port: 0 } });
    onTestFinished(() => server.close());
    const browser = await BROWSERS.Chromium();
    onTestFinished(() => browser.close());
    const { page, texts } = await watchedPage(browser);
    await page.goto(server.resolvedUrls.local[0]);
    await expect
      .poll(() => texts('li'), { timeout: 30_000 })
      .toEqual([
        'Two nodes with a GPU: gpu1, gpu2',
        'Attempt 1 with 2 cpus, 4 GB: out-of-memory',
        'Attempt 2 with 4 cpus, 8 GB: done',
      ]);
  },
};

describeRelease('the examples', () => {
  test('none is left out', () => {
    expect(readdirSync(join(released().dir, 'examples'))).toEqual(Object.keys(EXAMPLES).sort());
  });

  test.each(Object.keys(EXAMPLES))('examples/%s runs unchanged', async (name) => {
    expect.hasAssertions();
    await EXAMPLES[name](released());
  });
});
