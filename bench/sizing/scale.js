// `node scale.js replay FILE` and `node scale.js history COUNT` each print one measurement as JSON.

const TASKS = 5000;

const measures = {
  async replay(file) {
    const { default: learn } = await import('../../dist/plugins/learn.js');
    const { replay } = await import('../../dist/src/analysis/replay/replay.js');
    const { loadTraces } = await import('../../dist/src/history/traces.js');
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
