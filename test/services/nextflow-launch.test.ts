// How allot gets into a real Nextflow, and how a run ends when it cannot stay there.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { describeOnNextflow, processOf, ROOMY, scriptOf } from './nextflow.ts';

const ONE_TASK = { 'main.nf': scriptOf(processOf('A', "label 'process_low'; memory 1.GB")) };

async function envOf({ allot }, ...flags) {
  const { stdout } = await allot('nextflow', '--print-env', ...flags);
  return Object.fromEntries(
    [...stdout.matchAll(/^export (\w+)='(.*)'$/gm)].map((one) => one.slice(1)),
  );
}

/** A copy of the installed plugin, in a folder to which a test may add. */
function ownPlugins({ dir }, env) {
  const name = env.NXF_PLUGINS_DEFAULT.replace('@', '-');
  cpSync(join(env.NXF_PLUGINS_DIR, name), join(dir, 'plugins', name), { recursive: true });
  return { NXF_PLUGINS_DIR: join(dir, 'plugins'), plugin: join(dir, 'plugins', name) };
}

describeOnNextflow((pipelineWith) => {
  test("a plain nextflow run is sized, and keeps the pipeline's own plugins", async () => {
    const pipeline = pipelineWith({
      ...ONE_TASK,
      'nextflow.config': "plugins { id 'nf-own@1.0.0' }",
      'cloud.config': "process.executor = 'awsbatch'",
      'plugins/nf-own-1.0.0/classes/META-INF/MANIFEST.MF':
        'Plugin-Id: nf-own\nPlugin-Version: 1.0.0\n',
    });
    const printed = await envOf(pipeline, '--plugin', 'tower');
    const env = { ...printed, NXF_PLUGINS_DIR: ownPlugins(pipeline, printed).NXF_PLUGINS_DIR };
    const { code, output } = await pipeline.nextflow(['run', 'main.nf'], env);
    expect([code, pipeline.lines('A.seen')]).toEqual([0, ['2 GB']]);
    expect(output).toContain('allot: 1 attempt, 0 failed.');
    expect(pipeline.read('.nextflow.log')).toContain("Start plugin 'nf-own@1.0.0'");

    // Nextflow is offline, so the proof that it infers nf-amazon is that it cannot find it.
    const cloud = await pipeline.nextflow(['run', 'main.nf', '-c', 'cloud.config'], env);
    expect([cloud.code, cloud.output]).toEqual([1, expect.stringContaining('nf-amazon')]);
  });

  test('a launcher need not set NXF_HOME', async () => {
    const { start, lines, env } = pipelineWith(ONE_TASK);
    const unset = { NXF_HOME: undefined, NXF_PLUGINS_DIR: join(env.NXF_HOME, 'plugins') };
    const { code } = await start('nextflow --plugin tower -- run main.nf'.split(' '), unset).ended;
    expect([code, lines('A.seen')]).toEqual([0, ['2 GB']]);
  });

  test('if allot cannot start, nothing runs', async () => {
    const pipeline = pipelineWith({
      ...ONE_TASK,
      'broken.js': `export default { name: 'broken', setup() { throw new Error('no database') } }`,
    });
    expect(await pipeline.run(['--plugin', './broken.js'])).toMatchObject({
      code: 1,
      output: expect.stringMatching(/plugin "broken" in setup.*no database/),
    });
    const env = { ...(await envOf(pipeline)), ALLOT_SERVE: '["./missing"]' };
    expect(await pipeline.nextflow(['run', 'main.nf'], env)).toMatchObject({
      code: 1,
      output: expect.stringContaining('allot cannot start'),
    });
    expect(pipeline.lines('A.seen')).toEqual([]);
  });

  test('if allot dies, the run stops', async () => {
    const { run, lines } = pipelineWith({
      'main.nf': scriptOf(processOf('A', ''), processOf('B', '', 'sleep 600')),
      'nextflow.config': ROOMY,
      'dies.js': `export default { name: 'dies', setup: () => ({ onTrace: () => process.exit(7) }) }`,
    });
    expect(await run(['--plugin', './dies.js'])).toMatchObject({
      code: 1,
      output: expect.stringContaining('allot has stopped, with exit status 7'),
    });
    expect(lines('A.seen')).toHaveLength(1);
  });

  test('a task that escapes the hook stops the run', async () => {
    const unhook = `A()
      def processor = nextflow.processor.TaskProcessor.currentProcessor()
      def field = processor.getClass().getDeclaredField('currentTask')
      field.setAccessible(true)
      field.set(processor, new ThreadLocal())`;
    const { run, lines } = pipelineWith({ 'main.nf': ONE_TASK['main.nf'].replace('A()', unhook) });
    expect(await run([])).toMatchObject({
      code: 1,
      output: expect.stringContaining('allot could not size a task of A'),
    });
    expect(lines('A.seen')).toEqual([]);
  });

  test('a Nextflow that is too old, or has other internals, is refused', async () => {
    const pipeline = pipelineWith(ONE_TASK);
    const env = await envOf(pipeline);
    const claiming = (version) => {
      const dir = mkdtempSync(join(tmpdir(), 'allot-version-'));
      onTestFinished(() => rmSync(dir, { recursive: true }));
      mkdirSync(join(dir, 'META-INF'));
      const facts = `build=1\nversion=${version}\ntimestamp=1\ncommitId=abc\n`;
      writeFileSync(join(dir, 'META-INF/build-info.properties'), facts);
      return { ...env, NXF_OPTS: `-Xbootclasspath/a:${dir}` };
    };
    expect(await pipeline.nextflow(['run', 'main.nf'], claiming('24.04.4'))).toMatchObject({
      code: 1,
      output: expect.stringContaining('allot cannot run in Nextflow 24.04.4: it is too old'),
    });

    // A member that the plugin lacks stands for one that Nextflow has renamed.
    const { NXF_PLUGINS_DIR, plugin } = ownPlugins(pipeline, env);
    const internals = join(plugin, 'src/Internals.groovy');
    writeFileSync(internals, readFileSync(internals, 'utf8').replace("'currentTask'", "'gone'"));
    const later = { ...claiming('31.04.0'), NXF_PLUGINS_DIR };
    expect(await pipeline.nextflow(['run', 'main.nf'], later)).toMatchObject({
      code: 1,
      output: expect.stringContaining('allot cannot run in Nextflow 31.04.0: its internals'),
    });
    expect(pipeline.lines('A.seen')).toEqual([]);
  });

  test('a SIGKILL of allot nextflow stops the run', async () => {
    const { start, lines, records } = pipelineWith({
      'main.nf': scriptOf(processOf('A', '', 'sleep 600')),
    });
    const { child, ended } = start(['nextflow', '--', 'run', 'main.nf']);
    await vi.waitFor(() => expect(lines('A.seen')).toHaveLength(1), { timeout: 200_000 });
    child.kill('SIGKILL');
    expect((await ended).output).toContain('allot nextflow was killed');
    expect(records()).toMatchObject([{ status: 'ABORTED' }]);
  });

  test('a signal reaches Nextflow, which kills its task, and that is recorded', async () => {
    const { start, lines, records } = pipelineWith({
      'main.nf': scriptOf(processOf('A', '', 'sleep 600')),
    });
    const { child, ended } = start(['nextflow', '--', 'run', 'main.nf']);
    await vi.waitFor(() => expect(lines('A.seen')).toHaveLength(1), { timeout: 200_000 });
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ code: 1, output: expect.stringContaining('1 attempt') });
    expect(records()).toMatchObject([{ status: 'ABORTED', cause: 'cancelled' }]);
  });
});
