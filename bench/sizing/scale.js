// `node scale.js replay FILE [BUILD]` and `node scale.js history COUNT` each print one measurement as JSON.
import { existsSync } from 'node:fs';
import { join } from 'node:path';

const TASKS = 5000;

const measures = {
  /** `build` is the root of a built allot, which is all that gets loaded. */
  async replay(file, build = join(import.meta.dirname, '../..')) {
    const from = (path) => import(join(build, 'dist', path));
    const { default: learn } = await from('plugins/learn.js');
    const { replay } = await from('src/analysis/replay/replay.js');
    const folder = existsSync(join(build, 'dist/src/history')) ? 'history' : 'load';
    const { loadTraces } = await from(`src/${folder}/traces.js`);
    const trace = await loadTraces([file], console.error);
    await replay(trace, { policies: [{ name: 'learn', plugins: [learn()] }] });
    const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
    return { seconds: (userCPUTime + systemCPUTime) / 1e6, bytes: maxRSS * 1024 };
  },

  async history(count) {
    const { createHost, GB } = await import('allot');
    const { default: learn } = await import('allot/plugins/learn');
    const { generated, traceOf, withoutInputs } = await import('./workloads.js');
    const { records } = await traceOf(withoutInputs([...generated(Number(count), 1)].join('')));
    const host = await createHost({ plugins: [learn()], history: records });
    const task = { name: 'step0', resources: { memory: 32 * GB } };
    globalThis.gc();
    const start = performance.now();
    for (let i = 0; i < TASKS; i++) {
      const { peakRss, realtime } = records[i % records.length];
      await host.run(task, () => ({ usage: { peakRss, realtime } }));
    }
    return { micros: (1000 * (performance.now() - start)) / TASKS };
  },
};

console.log(JSON.stringify(await measures[process.argv[2]](...process.argv.slice(3))));
