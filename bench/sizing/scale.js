// `node scale.js replay FILE` and `node scale.js history COUNT` each print one measurement as JSON.
import { createHost, GB } from 'allot';
import learn from 'allot/plugins/learn';
import { replay } from '../../dist/src/analysis/replay/replay.js';
import { loadTrace } from '../../dist/src/load/traces.js';
import { generated, traceOf, withoutInputs } from './workloads.js';

const TASKS = 5000;

const measures = {
  async replay(file) {
    const trace = await loadTrace(file, console.error);
    await replay(trace, { policies: [{ name: 'learn', plugins: [learn()] }] });
    return { seconds: performance.now() / 1000, bytes: process.resourceUsage().maxRSS * 1024 };
  },

  async history(count) {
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

console.log(JSON.stringify(await measures[process.argv[2]](process.argv[3])));
